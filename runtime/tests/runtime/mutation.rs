//! Damages good modules at random. Nothing may panic, and no damage may be blamed on the host.

use quorate_runtime::{Module, Outcome, engine::Fault};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::guests::{guest, manifest, try_run};

fn sample() -> Vec<u8> {
    let items = r#"(import "hive" "emit" (func $emit (param i32 i32 i32 i32)))
        (import "crypto" "hash" (func $hash (param i32 i32) (result i64)))
        (global $g (mut i32) (i32.const 3)) (table funcref (elem $start)) (data (i32.const 0) "name")
        (func $start (loop (global.set $g (i32.sub (global.get $g) (i32.const 1))) (br_if 0 (global.get $g))))
        (func $pair (result i32 i32) (return (i32.const 0) (i32.const 4))) (start $start)"#;
    guest(items, "(call $emit (call $pair) (local.get $at) (local.get $len)) (call $hash (call $pair))")
}

fn mutate(bytes: &[u8], seed: u64) -> Vec<u8> {
    let (mut rng, mut bytes) = (StdRng::seed_from_u64(seed), bytes.to_vec());
    for _ in 0..rng.random_range(1..3) {
        let at = rng.random_range(0..bytes.len());
        match rng.random_range(0..8) {
            0 => drop(bytes.remove(at)),
            1 => bytes.insert(at, rng.random()),
            2..5 => bytes[at] = rng.random(),
            _ => bytes[at] ^= 1 << rng.random_range(0..8),
        }
    }
    bytes
}

#[test]
fn damaged_wasm_always_has_a_receipt_and_the_same_one() {
    let (wasm, mut outcomes) = (sample(), Vec::new());
    for seed in 0..1500 {
        let run = || try_run(&mutate(&wasm, seed), b"[1]", 20_000);
        let report = run().unwrap_or_else(|fault: Fault| panic!("seed {seed}: {fault:?}"));
        assert_eq!(run().as_ref(), Ok(&report), "seed {seed}");
        outcomes.push(report.outcome);
    }
    for reached in [Outcome::Ok, Outcome::InvalidModule, Outcome::HostCheck, Outcome::OutOfGas] {
        assert!(outcomes.contains(&reached), "no mutation ended in {reached:?}");
    }
}

#[test]
fn a_damaged_archive_is_refused_or_holds_the_same_module() {
    let module = Module::from_parts(manifest().to_string().as_bytes(), sample()).unwrap();
    let file = module.to_hbc();
    for seed in 0..20_000 {
        assert!(Module::from_hbc(&mutate(&file, seed)).ok().is_none_or(|read| read == module), "seed {seed}");
    }
}
