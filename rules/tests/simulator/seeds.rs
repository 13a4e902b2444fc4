//! Runs a test once for each seed, and says how to replay the one that fails.

use std::{env, ops::Range, panic, thread};

const VARIABLE: &str = "QUORATE_SIM_SEEDS";

pub fn for_each_seed(usual: impl Iterator<Item = u64>, test: impl Fn(u64) + panic::RefUnwindSafe) {
    for seed in chosen().map_or(usual.collect(), Vec::from_iter) {
        if let Err(failure) = panic::catch_unwind(|| test(seed)) {
            let thread = thread::current();
            let name = thread.name().unwrap_or_default();
            eprintln!("seed {seed} failed; replay it with");
            eprintln!("  {VARIABLE}={seed} cargo test --release --workspace --test simulator -- --exact {name}");
            panic::resume_unwind(failure);
        }
    }
}

pub fn chosen() -> Option<Range<u64>> {
    env::var(VARIABLE).ok().map(|text| parse(&text).unwrap_or_else(|| panic!("{VARIABLE} is N or N..M")))
}

fn parse(text: &str) -> Option<Range<u64>> {
    match text.split_once("..") {
        Some((from, to)) => Some(from.parse().ok()?..to.parse().ok()?),
        None => text.parse().ok().map(|seed| seed..seed + 1),
    }
}
