;; The sample worker. `count_primes` sieves the primes up to its input, a decimal of at most 10,000,000.
;; `stall` and `trap` are for fault drills.
(module
  (import "hive" "emit" (func $emit (param i32 i32 i32 i32)))
  (import "hive" "abort" (func $abort (param i32 i32)))

  ;; Texts lie below 128, the output ends at 256, the input starts at 1024, and the sieve follows these pages.
  (memory (export "memory") 17)
  (data (i32.const 0) "counted")
  (data (i32.const 16) "the input must be a decimal of at most 10000000")
  (global $sieve i32 (i32.const 0x110000))

  (func (export "__alloc") (param i32) (result i32) (i32.const 1024))

  (func (export "__hive_entry") (param $function i32) (param $at i32) (param $length i32) (result i64)
    (if (i32.eq (local.get $function) (i32.const 1))
      (then
        ;; Filling memory costs 1 gas whatever its size, so only a deadline ends this.
        (loop $again (memory.fill (i32.const 0) (i32.const 0) (global.get $sieve)) (br $again))))
    (if (i32.eq (local.get $function) (i32.const 2)) (then unreachable))
    (call $answer (call $count_primes (call $parse (local.get $at) (local.get $length)))))

  (func $require (param $holds i32)
    (if (i32.eqz (local.get $holds)) (then (call $abort (i32.const 16) (i32.const 47)))))

  (func $parse (param $at i32) (param $left i32) (result i32) (local $value i32) (local $digit i32)
    (call $require (local.get $left))
    (loop $digits
      (local.set $digit (i32.sub (i32.load8_u (local.get $at)) (i32.const 48)))
      (local.set $value (i32.add (i32.mul (local.get $value) (i32.const 10)) (local.get $digit)))
      (call $require
        (i32.and (i32.le_u (local.get $digit) (i32.const 9)) (i32.le_u (local.get $value) (i32.const 10000000))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $digits (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (local.get $value))

  (func $count_primes (param $limit i32) (result i32) (local $n i32) (local $multiple i32) (local $count i32)
    (drop (memory.grow (i32.add (i32.shr_u (local.get $limit) (i32.const 16)) (i32.const 1))))
    (local.set $n (i32.const 1))
    (loop $numbers
      (if (i32.le_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (local.get $limit))
        (then
          (br_if $numbers (i32.load8_u (i32.add (global.get $sieve) (local.get $n))))
          (local.set $count (i32.add (local.get $count) (i32.const 1)))
          (local.set $multiple (local.get $n))
          (loop $multiples
            (i32.store8 (i32.add (global.get $sieve) (local.get $multiple)) (i32.const 1))
            (br_if $multiples
              (i32.le_u (local.tee $multiple (i32.add (local.get $multiple) (local.get $n))) (local.get $limit))))
          (br $numbers))))
    (local.get $count))

  ;; Writes the count in decimal, emits it and returns it.
  (func $answer (param $count i32) (result i64) (local $at i32) (local $length i32)
    (loop $digits
      (local.set $length (i32.add (local.get $length) (i32.const 1)))
      (local.set $at (i32.sub (i32.const 256) (local.get $length)))
      (i32.store8 (local.get $at) (i32.add (i32.rem_u (local.get $count) (i32.const 10)) (i32.const 48)))
      (br_if $digits (local.tee $count (i32.div_u (local.get $count) (i32.const 10)))))
    (call $emit (i32.const 0) (i32.const 7) (local.get $at) (local.get $length))
    (i64.or (i64.shl (i64.extend_i32_u (local.get $at)) (i64.const 32)) (i64.extend_i32_u (local.get $length)))))
