//! Which modules are invalid, which cannot be instantiated, and which a committee may not run.

use quorate_runtime::{Outcome, engine::Fault};

use crate::guests::{GAS, ending, guest, outcome, run, source, try_run};

const EMPTY: &str = "(i64.const 0)";

fn edited(from: &str, to: &str) -> Vec<u8> {
    wat::parse_str(source("", EMPTY).replace(from, to)).unwrap()
}

#[test]
fn a_bad_import_export_or_proposal_gives_a_failed_receipt_with_no_gas() {
    let with_items = [
        r#"(import "wasi_snapshot_preview1" "proc_exit" (func (param i32)))"#,
        r#"(import "hive" "emit" (func (param i32 i32)))"#,
        r#"(import "crypto" "hash" (func (param i32 i32) (result i32)))"#,
        r#"(import "storage" "get" (func (param i32 i32)))"#,
        r#"(import "hive" "abort" (global i32))"#,
        r#"(import "env" "table" (table 1 funcref))"#,
        r#"(func (export "__ndsr_anything"))"#,
        "(memory 1)",
        "(table i64 1 funcref)",
        "(type (struct))",
        "(type $t (func)) (func (param (ref $t)))",
        "(tag)",
        "(func (drop (i32.atomic.load (i32.const 0))))",
        "(func (param v128) (drop (i32x4.relaxed_trunc_f32x4_s (local.get 0))))",
        "(func (param i64) (i64.mul_wide_u (local.get 0) (local.get 0)) drop drop)",
        "(func (result i32))",
    ];
    let with_edits = [
        (r#"(export "memory")"#, ""),
        (r#"(export "__alloc")"#, ""),
        (r#"(export "__hive_entry")"#, ""),
        ("(param $len i32)", ""),
        ("(param i32) (result i32)", "(param i64) (result i32)"),
        (" 20)", " 20 20 shared)"),
        (" 20)", " i64 20)"),
        (" 20)", " 20 (pagesize 1))"),
    ];
    let not_modules = [vec![], b"\0asm".to_vec(), b"\0asm\x0d\0\x01\0".to_vec(), source("", EMPTY).into_bytes()];
    let modules = with_items.map(|items| guest(items, EMPTY)).into_iter();
    for (index, wasm) in modules.chain(with_edits.map(|(from, to)| edited(from, to))).chain(not_modules).enumerate() {
        assert_eq!(ending(&run(&wasm, b"x")), (Outcome::InvalidModule, 0), "module {index}");
    }
}

#[test]
fn the_allowed_proposals_run() {
    let items = "(global i32 (i32.add (i32.const 1) (i32.const 2))) (table $refs 2 externref) (data $d \"a\")";
    let body = "(table.set $refs (i32.const 0) (table.get $refs (i32.const 1)))
        (memory.init $d (i32.const 0) (i32.const 0) (i32.const 1))
        (drop (i32.extend8_s (i32.trunc_sat_f32_s (f32.const nan))))
        (i64x2.extract_lane 0 (v128.const i64x2 1 0))";
    assert_eq!(run(&guest(items, body), b"").effects.output, "a");
}

#[test]
fn a_stateful_import_gives_no_receipt_even_if_never_called() {
    for (module, name, signature) in [
        ("storage", "get", "(param i32 i32) (result i64)"),
        ("storage", "set", "(param i32 i32 i32 i32)"),
        ("storage", "del", "(param i32 i32)"),
        ("hive", "call", "(param i32 i32 i32 i32 i32 i32) (result i64)"),
    ] {
        let wasm = guest(&format!(r#"(import "{module}" "{name}" (func {signature}))"#), EMPTY);
        assert_eq!(try_run(&wasm, b"", GAS), Err(Fault::Stateful(format!("{module}.{name}"))));
    }
}

#[test]
fn instantiation_fails_just_past_each_limit() {
    let tables = |count| guest(&"(table 1 funcref)".repeat(count), EMPTY);
    let table_of = |elements| guest(&format!("(table {elements} funcref)"), EMPTY);
    let data_at = |at| guest(&format!(r#"(data (i32.const {at}) "x")"#), EMPTY);
    let element_at = |at| guest(&format!("(table 1 funcref) (func $f) (elem (i32.const {at}) $f)"), EMPTY);
    for (fits, over) in [
        (edited(" 20)", " 1024)"), edited(" 20)", " 1025)")),
        (tables(4), tables(5)),
        (table_of(100_000), table_of(100_001)),
        (data_at((20 << 16) - 1), data_at(20 << 16)),
        (element_at(0), element_at(1)),
    ] {
        assert_eq!(run(&fits, b"").outcome, Outcome::Ok);
        assert_eq!(ending(&run(&over, b"x")), (Outcome::Instantiation, 0));
    }
}

#[test]
fn growing_past_a_limit_gives_the_guest_minus_one() {
    let grow = |items: &str, growth: String| outcome(items, &format!("(i64.extend_i32_s {growth})"));
    let memory = |pages| grow("", format!("(memory.grow (i32.const {pages}))"));
    assert_eq!([memory(1004), memory(1005), memory(-1)], [Outcome::Ok, Outcome::ErrorCode, Outcome::ErrorCode]);
    let table = |by| grow("(table 1 funcref)", format!("(table.grow (ref.null func) (i32.const {by}))"));
    assert_eq!([table(99_999), table(100_000)], [Outcome::Ok, Outcome::ErrorCode]);
    let declared = source("", "(i64.extend_i32_s (memory.grow (i32.const 2)))").replace(" 20)", " 20 21)");
    assert_eq!(run(&wat::parse_str(declared).unwrap(), b"").outcome, Outcome::ErrorCode);
}
