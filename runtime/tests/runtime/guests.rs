//! Builds small guests from WAT, and runs them.

use quorate_runtime::{
    Outcome, Report,
    engine::{self, Fault, Program},
};
use serde_json::{Value, json};

pub const GAS: u64 = 100_000_000;
/// Entering a function costs 1, and the stack count 12 more once it returns.
pub const CALL_GAS: u64 = 13;

/// A guest whose input lands at 1024. `items` come first, so they may be imports; `body` gives the entry's result.
pub fn guest(items: &str, body: &str) -> Vec<u8> {
    wat::parse_str(source(items, body)).unwrap()
}

pub fn source(items: &str, body: &str) -> String {
    format!(
        r#"(module {items}
            (memory (export "memory") 20)
            (func (export "__alloc") (param i32) (result i32) (i32.const 1024))
            (func (export "__hive_entry") (param $id i32) (param $at i32) (param $len i32) (result i64) {body}))"#
    )
}

pub fn try_run(wasm: &[u8], input: &[u8], gas_limit: u64) -> Result<Report, Fault> {
    let (wasm, input) = (wasm.to_vec(), input.to_vec());
    engine::spawn(move || Program::compile(&wasm)?.run(0, &input, gas_limit)).unwrap().join().unwrap()
}

pub fn run(wasm: &[u8], input: &[u8]) -> Report {
    try_run(wasm, input, GAS).unwrap()
}

pub fn outcome(items: &str, body: &str) -> Outcome {
    run(&guest(items, body), b"").outcome
}

pub fn ending(report: &Report) -> (Outcome, u64) {
    (report.outcome, report.effects.gas_used)
}

pub fn manifest() -> Value {
    json!({"name": "sample", "compiler": "wat", "language": "wat", "runtime": "hive-wasm-v1", "functions": ["a", "b"]})
}
