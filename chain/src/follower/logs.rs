//! Fetches the logs of one range of blocks, and trusts nothing about them.

use alloy_primitives::{Address, B256, Bytes, LogData, U64};
use futures::{StreamExt, TryStreamExt, stream};
use quorate_rules::blocks::Block;
use serde::Deserialize;
use serde_json::json;

use super::blocking;
use super::record::{BlockId, Record};
use crate::{ChainError, Rpc};

/// Backends of one provider may be on different forks this far below the head. Finality comes sooner.
pub(crate) const RECENT_BLOCKS: u64 = 128;
/// For requests that are made once for each block or account.
pub(crate) const LOOKUPS_IN_FLIGHT: usize = 8;

/// The events with one of these first topics, from one of these contracts.
#[derive(Debug, Clone)]
pub(crate) struct Filter {
    pub addresses: Vec<Address>,
    pub signatures: Vec<B256>,
}

/// The blocks `from..=to`, which are not above `head`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Query {
    pub from: u64,
    pub to: u64,
    pub head: Block,
}

/// Events on the chain of the query's head, in order, each once. Some may be missing.
pub(crate) struct Logs<E> {
    pub events: Vec<E>,
    /// How many were foreign, repeated or removed.
    pub dropped: u64,
}

pub(crate) trait InBlock: Send + 'static {
    fn block(&self) -> BlockId;
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LogReply {
    pub address: Address,
    pub topics: Vec<B256>,
    pub data: Bytes,
    block_number: U64,
    block_hash: B256,
    pub block_timestamp: Option<U64>,
    pub transaction_hash: Option<B256>,
    pub log_index: Option<U64>,
    #[serde(default)]
    removed: bool,
}

impl LogReply {
    pub fn block(&self) -> BlockId {
        BlockId { number: self.block_number.to(), hash: self.block_hash }
    }

    pub fn into_record(self) -> Record {
        Record { block: self.block(), log: LogData::new_unchecked(self.topics, self.data) }
    }
}

impl Filter {
    pub fn admits(&self, log: &LogReply) -> bool {
        !log.removed
            && self.addresses.contains(&log.address)
            && log.topics.first().is_some_and(|topic| self.signatures.contains(topic))
    }
}

impl Query {
    pub fn blocks(&self) -> u64 {
        (self.to - self.from).saturating_add(1)
    }

    /// `arrange` gets the logs that were asked for. It sorts them and drops repeats, or says how they clash.
    pub async fn fetch<E: InBlock>(
        self,
        rpc: &Rpc,
        filter: Filter,
        arrange: impl FnOnce(Vec<LogReply>) -> Result<Vec<E>, String> + Send + 'static,
    ) -> Result<Logs<E>, ChainError> {
        let request = json!({
            "address": filter.addresses,
            "topics": [filter.signatures],
            "fromBlock": U64::from(self.from),
            "toBlock": U64::from(self.to),
        });
        let mut logs: Vec<LogReply> = rpc.request_bulk("eth_getLogs", json!([request])).await?;
        let sift = move || -> Result<Logs<E>, String> {
            let received = logs.len();
            logs.retain(|log| filter.admits(log) && (self.from..=self.to).contains(&log.block_number.to()));
            let events = arrange(logs)?;
            Ok(Logs { dropped: (received - events.len()) as u64, events })
        };
        let logs = blocking(sift).await.map_err(|reason| rpc.malformed(reason))?;
        self.check_hashes(rpc, logs.events.iter().map(E::block).collect()).await?;
        Ok(logs)
    }

    /// Checks each recent block and the last one, then that the head still stands: only then are they all its
    /// ancestors, and no reorg during a sync can leave events of two forks in the store.
    async fn check_hashes(&self, rpc: &Rpc, mut blocks: Vec<BlockId>) -> Result<(), ChainError> {
        let Some(last) = blocks.last() else { return Ok(()) };
        let oldest = self.head.number.saturating_sub(RECENT_BLOCKS).min(last.number);
        blocks.retain(|block| block.number >= oldest);
        blocks.dedup();
        let stale = stream::iter(blocks)
            .map(|block| async move { rpc.is_canonical(block).await.map(|canonical| (!canonical).then_some(block)) })
            .buffered(LOOKUPS_IN_FLIGHT)
            .try_fold(None, |first, stale| async move { Ok(first.or(stale)) })
            .await?;
        rpc.confirm_head(self.head).await?;
        stale.map_or(Ok(()), |block| Err(rpc.another_fork(block.number)))
    }
}

impl Rpc {
    pub(crate) fn another_fork(&self, number: u64) -> ChainError {
        self.malformed(format_args!("logs of block {number} are from another fork"))
    }
}
