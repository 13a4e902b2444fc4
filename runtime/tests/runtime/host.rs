//! The host functions, and the checks on what a guest hands over.

use alloy_primitives::keccak256;
use quorate_runtime::{Outcome, Report};
use serde_json::json;

use crate::guests::{CALL_GAS, GAS, ending, guest, outcome, run, source, try_run};

const EMIT: &str = r#"(import "hive" "emit" (func $emit (param i32 i32 i32 i32)))"#;
const HASH: &str = r#"(import "crypto" "hash" (func $hash (param i32 i32) (result i64)))"#;
const LOG: &str = r#"(import "console" "log" (func $log (param i32 i32)))"#;
const MEMORY_END: u64 = 20 << 16;

/// Emits its input as data, `times` over.
fn emitter(name: &str, times: usize, then: &str) -> Vec<u8> {
    let emit = format!("(call $emit (i32.const 0) (i32.const {}) (local.get $at) (local.get $len))", name.len());
    guest(&format!(r#"{EMIT} (data (i32.const 0) "{name}")"#), &(emit.repeat(times) + then))
}

fn emit(name: &str, data: impl AsRef<[u8]>) -> Report {
    run(&emitter(name, 1, "(i64.const 0)"), data.as_ref())
}

#[test]
fn an_event_is_charged_by_its_raw_bytes_and_kept_canonical() {
    let data = r#"{ "b": 1, "a": "\u00e9" }"#;
    let report = emit("a.B_9:-", data);
    assert_eq!(json!(report.effects.events).to_string(), r#"[{"data":{"a":"é","b":1},"name":"a.B_9:-"}]"#);
    assert_eq!(report.effects.gas_used, 2 * CALL_GAS + 7 + 500 + 2 * (7 + data.len() as u64));
}

#[test]
fn event_names_and_data_are_held_to_their_limits() {
    let string_of = |len: usize| format!("\"{}\"", "x".repeat(len - 2));
    let nested = |depth: usize| "[".repeat(depth) + "0" + &"]".repeat(depth);
    assert_eq!(emit(&"n".repeat(64), string_of(16 << 10)).outcome, Outcome::Ok);
    assert_eq!(emit("n", nested(64)).outcome, Outcome::Ok);
    for name in ["", "two words", "é", &"n".repeat(65)] {
        assert_eq!(emit(name, "1").outcome, Outcome::HostCheck, "{name}");
    }
    let refused = ["", "1.0", "1e3", "-0", "9007199254740992", r#"{"a":1,"a":1}"#, r#""\ud800""#, "1 1"];
    for data in refused.map(String::from).into_iter().chain([string_of((16 << 10) + 1), nested(65)]) {
        assert_eq!(emit("n", &data).outcome, Outcome::HostCheck, "{data}");
    }
    assert_eq!(emit("n", b"\"\xff\"").outcome, Outcome::HostCheck);
}

#[test]
fn a_call_has_at_most_64_events_and_none_if_it_fails() {
    assert_eq!(run(&emitter("n", 64, "(i64.const 0)"), b"1").effects.events.len(), 64);
    for (wasm, outcome) in [
        (emitter("n", 65, "(i64.const 0)"), Outcome::HostCheck),
        (emitter("n", 1, "(i64.const -1)"), Outcome::ErrorCode),
    ] {
        let report = run(&wasm, b"1");
        assert_eq!((report.outcome, report.effects.success, report.effects.events), (outcome, false, vec![]));
    }
}

#[test]
fn a_host_function_charges_before_it_checks() {
    let log = |at: u64, len: u64| guest(LOG, &format!("(call $log (i32.const {at}) (i32.const {len})) (i64.const 0)"));
    // The entry's 9, two constants and the call.
    let before = 12;
    assert_eq!(ending(&run(&log(0, 4096), b"")), (Outcome::Ok, before + 100 + 4096 + 5));
    assert_eq!(ending(&run(&log(0, 4097), b"")), (Outcome::HostCheck, before + 100 + 4097));
    assert_eq!(ending(&run(&log(MEMORY_END - 1, 2), b"")), (Outcome::HostCheck, before + 102));
    assert_eq!(ending(&run(&log(u32::MAX.into(), u32::MAX.into()), b"")), (Outcome::OutOfGas, GAS));
    assert_eq!(ending(&try_run(&log(0, 0), b"", before + 100).unwrap()), (Outcome::Ok, before + 100));
    assert_eq!(ending(&try_run(&log(0, 0), b"", before + 99).unwrap()), (Outcome::OutOfGas, before + 99));
}

#[test]
fn a_hash_comes_back_through_the_guests_allocator() {
    let report = run(&guest(HASH, "(call $hash (local.get $at) (local.get $len))"), b"abc");
    assert_eq!(report.effects.output, keccak256("abc").to_string());
    assert_eq!(report.effects.gas_used, 2 * (CALL_GAS + 1) + CALL_GAS + 3 + 200 + 3);
    assert_eq!(outcome(HASH, &format!("(call $hash (i32.const {MEMORY_END}) (i32.const 1))")), Outcome::HostCheck);
}

#[test]
fn an_allocator_that_points_outside_memory_fails_the_call() {
    let allocating_at = |at: u64| {
        let text = source(HASH, "(call $hash (i32.const 0) (i32.const 0))").replace("1024", &at.to_string());
        wat::parse_str(text).unwrap()
    };
    assert_eq!(run(&allocating_at(MEMORY_END - 66), &[0; 66]).outcome, Outcome::Ok);
    assert_eq!(run(&allocating_at(MEMORY_END - 66), &[0; 67]).outcome, Outcome::HostCheck);
    assert_eq!(run(&allocating_at(MEMORY_END - 65), b"").outcome, Outcome::HostCheck);
    assert_eq!(run(&allocating_at(u32::MAX.into()), b"xx").outcome, Outcome::HostCheck);
}

#[test]
fn both_aborts_are_free_and_keep_a_short_printable_message() {
    let import = r#"(import "hive" "abort" (func $abort (param i32 i32)))"#;
    let hive = guest(import, "(call $abort (local.get $at) (local.get $len)) (i64.const 0)");
    let report = run(&hive, b"no\nway");
    assert_eq!((ending(&report), report.error.as_deref()), ((Outcome::Abort, 26), Some("aborted: no way")));
    assert_eq!(run(&hive, &[b'x'; 5000]).error.unwrap().len(), 1024);

    let import =
        r#"(import "env" "abort" (func $abort (param i32 i32 i32 i32))) (data (i32.const 0) "\04\00\00\00h\00i\00")"#;
    for (at, message) in [(4, "aborted at 7:9: hi"), (-1, "aborted at 7:9: "), (0, "aborted at 7:9: ")] {
        let body = format!("(call $abort (i32.const {at}) (i32.const 0) (i32.const 7) (i32.const 9)) (i64.const 0)");
        let report = run(&guest(import, &body), b"");
        assert_eq!((ending(&report), report.error.as_deref()), ((Outcome::Abort, 14), Some(message)));
    }
}

#[test]
fn output_is_utf8_inside_memory_and_at_most_a_mebibyte() {
    let returning =
        |at: u64, len: u64| outcome(r#"(data (i32.const 0) "\ff")"#, &format!("(i64.const {})", at << 32 | len));
    assert_eq!(returning(1, 1 << 20), Outcome::Ok);
    assert_eq!(returning(MEMORY_END - 1, 1), Outcome::Ok);
    assert_eq!(returning(1, (1 << 20) + 1), Outcome::HostCheck);
    assert_eq!(returning(MEMORY_END - 1, 2), Outcome::HostCheck);
    assert_eq!(returning(0, 1), Outcome::HostCheck);
    assert_eq!(returning(1 << 31, 0), Outcome::ErrorCode);
}
