//! Look-ups on the chain for requests. They go round the follower, whose lock the duties need.

use alloy_primitives::{Address, B256, U64};
use alloy_sol_types::SolEvent;
use anyhow::{Context, Result, anyhow, ensure};
use quorate_chain::{ChainError, Refusal, Rpc, contracts::ProjectRegistry::VersionPublished};
use quorate_rules::{
    blocks::{Block, Boundary},
    necter::{params::PARAMS, registry::ProjectVersion},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{Mutex, MutexGuard};

use super::explorer::Explorer;

/// Halved while the endpoint refuses it.
const LOG_RANGE: u64 = 500;

/// An endpoint that is on the chain of the proven head.
pub struct Blocks {
    rpc: Rpc,
    head: Block,
    /// One at a time, so that requests cannot use up the endpoint's rate limit.
    _turn: MutexGuard<'static, ()>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Publication {
    pub time: u64,
    pub transaction: Option<B256>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Log {
    topics: Vec<B256>,
    data: alloy_primitives::Bytes,
    block_number: U64,
    transaction_hash: Option<B256>,
}

impl Blocks {
    pub async fn open(explorer: &impl Explorer) -> Result<Self> {
        static TURN: Mutex<()> = Mutex::const_new(());
        let _turn = TURN.lock().await;
        let head = explorer.head().context("the chain has not been read yet")?;
        for rpc in explorer.endpoints()? {
            if rpc.block(head.number).await.is_ok_and(|block| block == Some(head)) {
                return Ok(Self { rpc, head, _turn });
            }
        }
        Err(anyhow!("no endpoint has block {}", head.number))
    }

    /// `None` unless there are blocks on both sides of `time`.
    pub async fn around(&self, time: u64) -> Result<Option<Boundary>> {
        match self.rpc.boundary(self.head.number, time).await {
            Err(ChainError::BeforeGenesis { .. }) => Ok(None),
            found => Ok(found?),
        }
    }

    /// A version takes effect with the first epoch after the activation delay, which says where to look for its log.
    pub async fn publication(&self, registry: Address, version: &ProjectVersion) -> Result<Publication> {
        let latest =
            version.effective_epoch.saturating_mul(version.epoch_secs).saturating_sub(PARAMS.activation_delay_secs);
        let first = self.around(latest.saturating_sub(version.epoch_secs)).await?.map_or(0, |found| found.after.number);
        let last = self.around(latest.saturating_add(1)).await?.map_or(self.head.number, |found| found.before.number);
        let is_it = |log: &Log| {
            VersionPublished::decode_raw_log(&log.topics, &log.data).is_ok_and(|event| event.seq == version.seq)
        };
        let (mut from, mut range) = (first, LOG_RANGE);
        while from <= last {
            let filter = json!({
                "address": registry,
                "topics": [VersionPublished::SIGNATURE_HASH, version.project_id],
                "fromBlock": U64::from(from),
                "toBlock": U64::from(last.min(from + range - 1)),
            });
            let logs = match self.rpc.request::<_, Vec<Log>>("eth_getLogs", [filter]).await {
                Err(ChainError::Refused { kind: Refusal::Other, .. }) if range > 1 => {
                    range /= 2;
                    continue;
                }
                logs => logs?,
            };
            from += range;
            if let Some(log) = logs.into_iter().find(is_it) {
                let time = self.block(log.block_number.to()).await?.timestamp;
                return Ok(Publication { time, transaction: log.transaction_hash });
            }
        }
        Err(anyhow!("the endpoint does not have the log of version {} of {}", version.version, version.project_id))
    }

    async fn block(&self, number: u64) -> Result<Block> {
        let block = self.rpc.block(number).await?.with_context(|| format!("the endpoint has no block {number}"))?;
        ensure!(block.number == number, "the endpoint gave block {} for {number}", block.number);
        Ok(block)
    }
}
