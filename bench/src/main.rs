//! Times Quorate's libraries, each beside a baseline on the same inputs. `docs/performance.md` explains the rows.

mod draw;
mod miners;
mod primitives;
mod quorum;
mod replay;
mod rounds;
mod row;
mod snapshot;
mod timing;

use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use rand::{SeedableRng, rngs::StdRng};

use crate::{miners::Miners, row::Row};

/// Times Quorate's libraries, each beside its baseline.
#[derive(Parser)]
struct Options {
    /// Also write the rows to this file, as [{"name", "ours", "baseline", "unit"}].
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Repeat the inputs of an earlier run.
    #[arg(long)]
    seed: Option<u64>,
}

fn main() -> Result<()> {
    let Options { json, seed } = Options::parse();
    // Opened first, so that a bad path does not cost a whole run.
    let create = |path: PathBuf| File::create(&path).with_context(|| format!("cannot write {}", path.display()));
    let json = json.map(create).transpose()?;
    let seed = seed.unwrap_or_else(rand::random);
    let rng = &mut StdRng::seed_from_u64(seed);
    println!("seed {seed}, {} cores\n", rayon::current_num_threads());

    primitives::print(rng);
    Row::print_heading();
    let mut rows = Vec::new();
    let mut show = |measured: Vec<Row>| rows.extend(measured.into_iter().inspect(Row::print));
    for members in [4, 16, 100] {
        show(quorum::measure(rng, members));
    }
    show(vec![replay::measure(rng)]);
    let miners = Miners::new(rng);
    let (snapshot_rows, epoch) = snapshot::measure(rng, &miners);
    show(snapshot_rows);
    show(vec![draw::measure(rng, &epoch.roster.snapshot)]);
    show(vec![rounds::measure(rng, &miners, &epoch)]);

    if let Some(file) = json {
        serde_json::to_writer_pretty(file, &rows).context("cannot write the JSON file")?;
    }
    Ok(())
}
