//! A cold sync into RocksDB against a plain alloy loop that only fetches and decodes the same logs.
//!
//! Each runs in a process of its own, so that its peak memory is not the endpoint's.

mod endpoint;

use std::{
    env, fs,
    hint::black_box,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use alloy_primitives::{Log, U64, U256};
use alloy_sol_types::SolEventInterface;
use anyhow::{Context, Result, ensure};
use quorate::{config::DEFAULT_LOG_RANGE, events::StoredEvents};
use quorate_chain::{Follower, Rpc, contracts::Staking::StakingEvents};
use quorate_storage::{Db, tables};
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::endpoint::{Chain, DEPLOYMENT, EVENTS};
use crate::row::Row;

/// Holds a [`Job`] for this program to do in place of the benchmarks.
pub const JOB: &str = "QUORATE_SYNC_JOB";
const RUNS: usize = 3;
const MAX_MEGABYTES: f64 = 512.0;

#[derive(Serialize, Deserialize)]
enum Job {
    Ours {
        url: String,
        collateral: U256,
    },
    /// It is told the widest ranges, so it wastes no request on finding the cap.
    Baseline {
        url: String,
        last_blocks: Vec<u64>,
    },
}

#[derive(Serialize, Deserialize)]
struct Cost {
    time: Duration,
    megabytes: f64,
}

pub fn measure(rng: &mut StdRng) -> Result<Vec<Row>> {
    let (chain, runtime) = (Arc::new(Chain::new(rng)?), tokio::runtime::Runtime::new()?);
    let url = runtime.block_on(chain.clone().serve())?;
    let jobs = [
        Job::Ours { url: url.clone(), collateral: chain.collateral },
        Job::Baseline { url, last_blocks: chain.widest_ranges() },
    ];
    let (mut times, mut peak) = ([Duration::MAX; 2], 0f64);
    // In turns, so that a busy spell slows both.
    for turn in 0..2 * RUNS {
        let mut child = Command::new(env::current_exe()?);
        let output = child.env(JOB, serde_json::to_string(&jobs[turn % 2])?).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "a sync failed");
        let cost: Cost = serde_json::from_slice(&output.stdout)?;
        times[turn % 2] = times[turn % 2].min(cost.time);
        peak = if turn % 2 == 0 { peak.max(cost.megabytes) } else { peak };
    }
    ensure!(peak < MAX_MEGABYTES, "the sync took {peak:.0} MB");
    Ok(vec![
        Row::millis("sync", times.into(), "A plain alloy loop that only fetches and decodes"),
        Row::megabytes("sync-memory", (peak, MAX_MEGABYTES), "The limit"),
    ])
}

pub fn work(job: &str) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let time = match serde_json::from_str(job)? {
        Job::Ours { url, collateral } => runtime.block_on(sync(&url, collateral))?,
        Job::Baseline { url, last_blocks } => runtime.block_on(plain_loop(&url, &last_blocks))?,
    };
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    let megabytes = peak.context("no peak memory in /proc/self/status")?.parse::<f64>()? * 1024.0 / 1e6;
    println!("{}", serde_json::to_string(&Cost { time, megabytes })?);
    Ok(())
}

/// With the node's own store and settings. What was stored is then read back by a second start.
async fn sync(url: &str, collateral: U256) -> Result<Duration> {
    let (dir, urls) = (tempfile::tempdir()?, [url.parse()?]);
    let start = async || {
        let (started, db) = (Instant::now(), Db::open_or_create(dir.path(), tables::FORMAT)?);
        let mut follower = Follower::new(&urls, DEPLOYMENT, DEFAULT_LOG_RANGE, Arc::new(StoredEvents(db.into())))?;
        let head = follower.sync().await?;
        anyhow::Ok((started.elapsed(), follower, head))
    };
    let cold = start().await?.0;
    let (warm, mut follower, head) = start().await?;
    let (started, ledger) = (Instant::now(), follower.ledger_at(head).await?);
    eprintln!("synced in {cold:.2?}; a restart is ready in {warm:.2?}, and replays in {:.2?}", started.elapsed());
    let replayed: U256 = ledger.iter().map(|(_, bond)| bond.collateral).sum();
    ensure!((ledger.applied(), replayed) == (EVENTS as u64, collateral), "the ledger is wrong");
    Ok(cold)
}

/// [`Rpc::request`] is alloy's client over reqwest. alloy's bare `Log` skips the block and the transaction, so this
/// parses less than its provider would.
async fn plain_loop(url: &str, last_blocks: &[u64]) -> Result<Duration> {
    let (started, rpc, mut first, mut count) = (Instant::now(), Rpc::new(&url.parse()?)?, 0, 0);
    for &last in last_blocks {
        let filter = json!({"address": DEPLOYMENT.staking, "fromBlock": U64::from(first), "toBlock": U64::from(last)});
        for log in rpc.request::<_, Vec<Log>>("eth_getLogs", [filter]).await? {
            black_box(StakingEvents::decode_log(&log)?);
            count += 1;
        }
        first = last + 1;
    }
    ensure!(count == EVENTS, "the loop decoded {count} events");
    eprintln!("the plain loop took {:.2?}", started.elapsed());
    Ok(started.elapsed())
}
