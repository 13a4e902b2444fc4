//! Many seeds' storms: the quick batches of every test run, and the long one that is asked for.

use std::{
    collections::BTreeMap,
    panic,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use crate::{
    hazards::{Hazard, Hazards},
    seeds::{chosen, for_each_seed},
    signatures::Signatures::{Modelled, Real},
    storms::{size_of, weather},
};

#[test]
fn quick_batch_meets_every_fault_and_duty() {
    let totals = Mutex::new(Totals::default());
    for_each_seed(0..3000, |seed| add_run(&totals, seed));
    let runs = totals.into_inner().unwrap().runs_by_hazard;
    let rare: Vec<_> = Hazard::ALL.iter().filter(|&&hazard| runs.count(hazard) < 3).collect();
    assert!(rare.is_empty() || chosen().is_some(), "fewer than three runs met {rare:?}");
}

#[test]
fn sets_of_every_size_weather_storms() {
    for_each_seed((1..=34).chain([48, 64, 67, 83, 100]), |seed| drop(weather(seed, seed as u32, Modelled)));
}

/// So the model of signatures changes nothing that a validator does.
#[test]
fn real_signatures_give_the_same_runs_as_modelled_ones() {
    for_each_seed(0..44, |seed| {
        let [real, modelled] = [Real, Modelled].map(|signatures| weather(seed, size_of(seed), signatures));
        assert_eq!(real.trace, modelled.trace);
        assert!(real.referee.history == modelled.referee.history);
    });
}

#[test]
fn a_seed_replays_exactly() {
    for_each_seed(0..50, |seed| {
        let run = move |seed| {
            let sim = weather(seed, size_of(seed), Modelled);
            (sim.trace, sim.steps, sim.now, sim.hazards, sim.referee.history)
        };
        // A new thread has other hash keys and addresses.
        assert!(run(seed) == thread::spawn(move || run(seed)).join().unwrap(), "one seed gave two runs");
        assert_ne!(run(seed).0, run(seed + 11).0, "two seeds gave one run");
    });
}

#[test]
#[ignore = "it runs for as long as its seeds take"]
fn long_batch() {
    let seeds = chosen().unwrap_or(0..1_000_000);
    let (next, totals, failed) = (AtomicU64::new(seeds.start), Mutex::new(Totals::default()), Mutex::new(Vec::new()));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Relaxed)).filter(|seed| seeds.contains(seed)) {
            if panic::catch_unwind(|| add_run(&totals, seed)).is_err() {
                eprintln!("seed {seed} failed");
                failed.lock().unwrap().push(seed);
            }
            if seed % 50_000 == 49_999 {
                eprintln!("at seed {seed}");
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    let (Totals { steps, runs_by_size, runs_by_hazard }, failed) =
        (totals.into_inner().unwrap(), failed.into_inner().unwrap());
    println!("seeds {seeds:?}: {} failed, {steps} steps\nruns by validators: {runs_by_size:?}", failed.len());
    Hazard::ALL.iter().for_each(|&hazard| println!("{:>9} runs met {hazard:?}", runs_by_hazard.count(hazard)));
    assert_eq!(failed, [0; 0], "to replay one, give it as the only seed");
}

#[derive(Default)]
struct Totals {
    steps: u64,
    runs_by_size: BTreeMap<u32, u64>,
    runs_by_hazard: Hazards,
}

fn add_run(totals: &Mutex<Totals>, seed: u64) {
    let sim = weather(seed, size_of(seed), Modelled);
    let mut totals = totals.lock().unwrap();
    totals.steps += sim.steps;
    *totals.runs_by_size.entry(size_of(seed)).or_default() += 1;
    totals.runs_by_hazard.add_run(&sim.hazards);
}
