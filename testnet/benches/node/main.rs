//! The benchmarks that need a database, sockets or whole processes. They print one JSON row a line, for `bench/`.
//!
//! Arguments name the groups to run; with none, all run. `SEED` repeats the inputs of an earlier run.

mod audit;
mod pages;
mod restart;
mod row;
mod sync;

use anyhow::Result;
use rand::{SeedableRng, rngs::StdRng};

use crate::row::Row;

type Group = fn(&mut StdRng) -> Result<Vec<Row>>;

fn main() -> Result<()> {
    if let Ok(job) = std::env::var(sync::JOB) {
        return sync::work(&job);
    }
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let seed = std::env::var("SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or_else(rand::random);
    for (name, measure) in [
        ("audit", audit::measure as Group),
        ("pages", pages::measure),
        ("restart", restart::measure),
        ("sync", sync::measure),
    ] {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            eprintln!("measuring {name} with seed {seed}");
            for row in measure(&mut StdRng::seed_from_u64(seed))? {
                println!("{}", serde_json::to_string(&row)?);
            }
        }
    }
    Ok(())
}
