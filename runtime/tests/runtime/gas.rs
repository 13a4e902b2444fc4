//! Gas, traps and the logical stack. Each figure is counted by hand from the operators.

use quorate_runtime::{
    Outcome,
    engine::{self, Program, frame_costs},
};

use crate::guests::{CALL_GAS, GAS, ending, guest, outcome, run, source, try_run};

/// Seven operators a turn.
const LOOP_1000: &str =
    "(local $i i32) (loop (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 1000))))";

#[test]
fn only_a_call_with_input_pays_for_the_allocator() {
    let wasm = guest("", "(i64.const 0)");
    assert_eq!(ending(&run(&wasm, b"")), (Outcome::Ok, CALL_GAS + 1));
    assert_eq!(ending(&run(&wasm, b"x")), (Outcome::Ok, 2 * (CALL_GAS + 1)));
}

#[test]
fn every_way_out_of_a_function_refunds_its_frame_once() {
    let callees = "(type $t (func)) (table funcref (elem $plain)) (func $plain)";
    for (exit, operators) in [
        ("", 0),
        ("return", 0),
        ("br 0", 1),
        ("(block (block (br_table 0 2 (i32.const 1))))", 2),
        ("(if (i32.const 1) (then return))", 2),
        ("return_call $plain", 1 + CALL_GAS),
        ("(return_call_indirect (type $t) (i32.const 0))", 2 + CALL_GAS),
    ] {
        // A frame that leaked 4 units or more would run the stack out long before the last turn.
        let body = "(local $i i32) (loop (call $leave)
            (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 20000)))) (i64.const 0)";
        let report = run(&guest(&format!("{callees} (func $leave {exit})"), body), b"");
        assert_eq!(ending(&report), (Outcome::Ok, CALL_GAS + 1 + 20_000 * (8 + CALL_GAS + operators)), "{exit}");
    }
}

#[test]
fn a_call_may_overspend_between_checks_and_still_succeed() {
    let wasm = guest("", "(drop (i32.const 0)) (i64.const 0)");
    assert_eq!(ending(&try_run(&wasm, b"", 2).unwrap()), (Outcome::Ok, 2));
    assert_eq!(ending(&try_run(&wasm, b"", 1).unwrap()), (Outcome::OutOfGas, 1));
}

#[test]
fn an_endless_loop_uses_all_its_gas() {
    let report = try_run(&guest("", "(loop (br 0)) (i64.const 0)"), b"", 12_345).unwrap();
    assert_eq!(ending(&report), (Outcome::OutOfGas, 12_345));
}

#[test]
fn a_trap_forgets_the_gas_since_the_engine_last_saved_it() {
    let after_loop = |trap| ending(&run(&guest("", &format!("{LOOP_1000} {trap}")), b""));
    assert_eq!(after_loop("unreachable"), (Outcome::Trap, 7009));
    assert_eq!(after_loop("(i64.div_u (i64.const 1) (i64.const 0))"), (Outcome::Trap, 0));
    assert_eq!(after_loop("(i64.load (i32.const -8))"), (Outcome::Trap, 0));
}

#[test]
fn the_stack_holds_exactly_its_units() {
    let down = "(func $down (param i32) (if (local.get 0) (then (call $down (i32.sub (local.get 0) (i32.const 1))))))";
    let descend = |frames: u32| guest(down, &format!("(call $down (i32.const {})) (i64.const 0)", frames - 1));
    assert_eq!(frame_costs(&descend(1)), Some(vec![7, 6, 8]));
    let most = (65_536 - 8) / 7;
    assert_eq!(run(&descend(most), b"").outcome, Outcome::Ok);
    assert_eq!(run(&descend(most + 1), b"").outcome, Outcome::StackLimit);
}

#[test]
fn a_frame_larger_than_the_stack_fails_only_when_entered() {
    let huge = format!("(func $huge (local {}) {} unreachable)", "i32 ".repeat(50_000), "i32.const 0 ".repeat(20_000));
    assert_eq!(frame_costs(&guest(&huge, "(i64.const 0)")).unwrap()[0], 65_537);
    assert_eq!(outcome(&huge, "(i64.const 0)"), Outcome::Ok);
    assert_eq!(outcome(&huge, "(call $huge) (i64.const 0)"), Outcome::StackLimit);
}

#[test]
fn recursion_through_the_host_meets_the_logical_stack_before_the_native_one() {
    let hashing = "(drop (call $hash (i32.const 0) (i32.const 0))) (i32.const 1024)";
    let text = source(r#"(import "crypto" "hash" (func $hash (param i32 i32) (result i64)))"#, "(i64.const 0)");
    let wasm = wat::parse_str(text.replace("(i32.const 1024)", hashing)).unwrap();
    assert_eq!(run(&wasm, b"x").outcome, Outcome::StackLimit);
}

#[test]
fn functions_with_several_or_reference_results_keep_them() {
    let items = "(global $g (mut i32) (i32.const 5))
        (func $two (result i32 i64) (global.get $g) (i64.const 0)) (func $same (result i32 i64) (call $two))
        (func $other (result funcref externref v128) (ref.null func) (ref.null extern) (v128.const i64x2 0 0))
        (func $lone (result externref) (ref.null extern))";
    let body = "(call $other) drop drop drop (drop (call $lone)) (call $same) drop i64.extend_i32_u";
    assert_eq!(run(&guest(items, body), b"").effects.output, "\0".repeat(5));
}

#[test]
fn the_start_function_is_metered_and_may_fail() {
    assert_eq!(ending(&run(&guest("(func $s) (start $s)", "(i64.const 0)"), b"")), (Outcome::Ok, 2 * CALL_GAS + 1));
    assert_eq!(ending(&run(&guest("(func $s unreachable) (start $s)", "(i64.const 0)"), b"")), (Outcome::Trap, 9));
}

#[test]
fn every_nan_has_one_form() {
    let check = "(i64.reinterpret_f64 (f64.div (f64.load (i32.const 0)) (f64.load (i32.const 8))))";
    assert_eq!(outcome("", &format!("(i64.xor {check} (i64.const 0x7ff8000000000000))")), Outcome::Ok);
}

#[test]
fn a_call_sees_nothing_of_the_one_before() {
    let counting = "(global.set $g (i32.add (global.get $g) (i32.const 1)))
        (i32.store8 (i32.const 0) (i32.add (i32.load8_u (i32.const 0)) (global.get $g))) (i64.const 1)";
    let program = Program::compile(&guest(r#"(global $g (mut i32) (i32.const 0)) (data (i32.const 0) "0")"#, counting));
    let twice = move || [(); 2].map(|()| program.as_ref().unwrap().run(0, b"", GAS).unwrap().effects.output);
    assert_eq!(engine::spawn(twice).unwrap().join().unwrap(), ["1", "1"]);
}
