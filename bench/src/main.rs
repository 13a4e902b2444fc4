//! Times Quorate's libraries, each beside a baseline on the same inputs. `docs/performance.md` explains the rows.

mod close;
mod draw;
mod interfold;
mod miners;
mod primitives;
mod quorum;
mod replay;
mod rounds;
mod row;
mod snapshot;
mod timing;

use std::{
    fs::File,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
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
    /// Run only these rows.
    #[arg(value_name = "ROWS")]
    groups: Vec<Group>,
    /// How the close rows start their own process.
    #[arg(long, hide = true, num_args = 2)]
    close: Vec<String>,
}

/// Rows that are measured together.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    Primitives,
    Quorum,
    Replay,
    /// The snapshot, and what is drawn from it.
    Epoch,
    BestTicket,
    /// Those that need a database, sockets or whole processes.
    Node,
}

fn main() -> Result<()> {
    let Options { json, seed, groups, close } = Options::parse();
    if let [dir, submissions] = &close[..] {
        return close::child(dir.as_ref(), submissions.parse()?);
    }
    // Opened first, so that a bad path does not cost a whole run.
    let create = |path: PathBuf| File::create(&path).with_context(|| format!("cannot write {}", path.display()));
    let json = json.map(create).transpose()?;
    let seed = seed.unwrap_or_else(rand::random);
    println!("seed {seed}, {} cores\n", rayon::current_num_threads());
    let wanted = |group: &Group| groups.is_empty() || groups.contains(group);
    // Each group has its own inputs, so a seed repeats them whichever groups run.
    let rng = |group: Group| StdRng::seed_from_u64(seed.wrapping_add(group as u64));

    if wanted(&Group::Primitives) {
        primitives::print(&mut rng(Group::Primitives));
    }
    Row::print_heading();
    let mut rows = Vec::new();
    for group in Group::value_variants().iter().copied().filter(wanted) {
        let rng = &mut rng(group);
        let measured = match group {
            Group::Primitives => vec![],
            Group::Quorum => [4, 16, 100].into_iter().flat_map(|members| quorum::measure(rng, members)).collect(),
            Group::Replay => vec![replay::measure(rng)],
            Group::Epoch => epoch_rows(rng)?,
            Group::Node => node_rows(seed)?,
            Group::BestTicket => interfold::measure(rng),
        };
        rows.extend(measured.into_iter().inspect(Row::print));
    }

    if let Some(file) = json {
        serde_json::to_writer_pretty(file, &rows).context("cannot write the JSON file")?;
    }
    Ok(())
}

/// They are built in the workspace, which has RocksDB and wasmtime compiled already.
fn node_rows(seed: u64) -> Result<Vec<Row>> {
    let mut cargo = Command::new("cargo");
    cargo.args(["test", "--quiet", "--release", "--locked", "--workspace", "--bench", "node"]);
    let output = cargo.env("SEED", seed.to_string()).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the node's benchmarks failed");
    Ok(serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?)
}

fn epoch_rows(rng: &mut StdRng) -> Result<Vec<Row>> {
    let miners = Miners::new(rng);
    let (mut rows, epoch) = snapshot::measure(rng, &miners);
    rows.push(draw::measure(rng, &epoch.roster.snapshot));
    rows.push(rounds::measure(rng, &miners, &epoch));
    rows.extend(close::measure(rng, &miners, &epoch)?);
    Ok(rows)
}
