//! Mines a block every second while no command drives the chain, and never lets it reach the next beacon time.

use std::{fs::File, path::Path, time::Duration};

use anyhow::Result;
use quorate_rules::necter::{epoch::EpochLength, params::PARAMS};
use tokio::time::timeout;

use crate::{
    Testnet,
    processes::{Processes, is_locked, open_lock},
    testnet::OWNER_LOCK,
};

pub const BLOCK_SECS: u64 = 12;
/// Chain time that an idle testnet leaves unused, for tasks that someone submits by hand.
const RESERVE_SECS: u64 = 1800;
const PATIENCE: Duration = Duration::from_millis(500);

/// The first beacon time after `time`. Every allowed epoch starts on the hour.
pub fn next_beacon_time(time: u64) -> u64 {
    let offset = PARAMS.beacon_offset_secs;
    EpochLength::HOUR.beacon_time(EpochLength::HOUR.epoch_at(time + offset) + 1, offset)
}

impl Testnet {
    /// Chain time stands still until the result is dropped.
    pub fn hold_clock(&self) -> Result<File> {
        let lock = self.clock_lock()?;
        tokio::task::block_in_place(|| lock.lock())?;
        Ok(lock)
    }

    fn clock_lock(&self) -> Result<File> {
        open_lock(&self.processes.run_file("time.lock"))
    }

    async fn tick(&self) -> Result<()> {
        let lock = self.clock_lock()?;
        if lock.try_lock().is_err() {
            return Ok(());
        }
        let (hub, ciphernodes) =
            tokio::join!(timeout(PATIENCE, self.hub_activity()), timeout(PATIENCE, self.ciphernode_activity()));
        let now = self.chain.rpc().head().await?.timestamp;
        let ceiling = next_beacon_time(now) - 1;
        let step = match (hub, ciphernodes) {
            (Ok(Ok(hub)), _) if hub.busy => 0,
            (Ok(Ok(hub)), _) if now <= hub.last_deadline => BLOCK_SECS,
            (_, Ok(Ok(ciphernodes))) if now <= ciphernodes.last_deadline => BLOCK_SECS,
            _ => u64::from(now + RESERVE_SECS < ceiling),
        };
        Ok(self.chain.mine_at(ceiling.min(now + step)).await?)
    }
}

/// Also stops the whole testnet if the process that owns it dies.
pub async fn run(dir: &Path) -> Result<()> {
    let processes = Processes::new(dir);
    let owner = processes.run_file(OWNER_LOCK);
    let mut testnet = None;
    // An owner that detaches removes the file before it lets go of the lock.
    while is_locked(&owner) || !owner.exists() {
        testnet = testnet.or_else(|| Testnet::open(dir).ok());
        if let Some(testnet) = &testnet
            && let Err(error) = testnet.tick().await
        {
            tracing::warn!("no block mined: {error:#}");
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    processes.stop_all(Some("clock"))
}
