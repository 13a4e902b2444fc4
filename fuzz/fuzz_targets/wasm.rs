//! A module's wasm, through our analysis, our rewrite and our host functions.
#![no_main]

use libfuzzer_sys::fuzz_target;
use quorate_fuzz::{SAMPLE, seed};
use quorate_runtime::{
    Outcome,
    engine::{self, Fault, Program},
};

/// Low, since gas does not bound time.
const GAS: u64 = 3000;

/// Uses what the sample does not: the other imports, tables, a start function and tail calls.
const BROAD: &str = r#"(module
    (import "crypto" "hash" (func $hash (param i32 i32) (result i64)))
    (import "console" "log" (func $log (param i32 i32)))
    (type $pair (func (result i32 i32)))
    (memory (export "memory") 1) (global $g (mut i32) (i32.const 3)) (table funcref (elem $pair $again))
    (func $start (loop (global.set $g (i32.sub (global.get $g) (i32.const 1))) (br_if 0 (global.get $g))))
    (func $pair (result i32 i32) (local v128 f64) (br_table 0 0 (i32.const 0) (i32.const 4) (global.get $g)))
    (func $again (result i32 i32) (return_call_indirect (type $pair) (i32.const 0)))
    (start $start)
    (func (export "__alloc") (param i32) (result i32) (i32.const 1024))
    (func (export "__hive_entry") (param i32 i32 i32) (result i64) (call $log (call $again)) (call $hash (call $pair))))"#;

fuzz_target!(init: seed("wasm", [SAMPLE.module.wasm().to_vec(), wat::parse_str(BROAD).unwrap()]), |wasm: &[u8]| {
    let wasm = wasm.to_vec();
    engine::spawn(move || check(&wasm)).unwrap().join().unwrap();
});

fn check(wasm: &[u8]) {
    let program = match Program::compile(wasm) {
        Err(Fault::Stateful(_)) => return,
        compiled => compiled.expect("no module can be blamed on the host"),
    };
    let report = program.run(0, b"20", GAS).expect("every call has a receipt");
    assert_eq!(program.run(0, b"20", GAS).as_ref(), Ok(&report));
    assert!(report.effects.gas_used <= GAS && report.effects.success == (report.outcome == Outcome::Ok));
    assert!(engine::frame_costs(wasm).is_some() || report.outcome == Outcome::InvalidModule);
}
