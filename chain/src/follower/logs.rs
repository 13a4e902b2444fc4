//! Fetches the logs of one range of blocks, and trusts nothing about them.

use alloy_primitives::{Address, B256, Bytes, LogData, U64};
use futures::{StreamExt, TryStreamExt, stream};
use quorate_rules::blocks::Block;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::blocking;
use super::record::{BlockId, Record};
use crate::{ChainError, Rpc, Stream, decode};

/// Backends of one provider may be on different forks this far below the head. Finality comes sooner.
pub(super) const RECENT_BLOCKS: u64 = 128;
const HASH_CHECKS_IN_FLIGHT: usize = 8;

/// The blocks `from..=to`, which are not above `head`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Query {
    pub stream: Stream,
    pub address: Address,
    pub from: u64,
    pub to: u64,
    pub head: Block,
}

/// Events on the chain of the query's head, ascending by `seq`, each once. Some may be missing.
pub(super) struct Logs {
    pub events: Vec<Event>,
    /// How many were foreign, repeated or removed.
    pub dropped: u64,
}

pub(super) struct Event {
    pub seq: u64,
    pub block: BlockId,
    /// An encoded [`Record`].
    pub bytes: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogReply {
    address: Address,
    topics: Vec<B256>,
    data: Bytes,
    block_number: U64,
    block_hash: B256,
    #[serde(default)]
    removed: bool,
}

impl Query {
    pub fn blocks(&self) -> u64 {
        (self.to - self.from).saturating_add(1)
    }

    pub async fn fetch(self, rpc: &Rpc) -> Result<Logs, ChainError> {
        let filter = json!({
            "address": self.address,
            "topics": [decode::signatures(self.stream)],
            "fromBlock": U64::from(self.from),
            "toBlock": U64::from(self.to),
        });
        let reply: Box<RawValue> = rpc.request("eth_getLogs", [filter]).await?;
        let logs = blocking(move || self.parse(&reply)).await.map_err(|reason| rpc.malformed(reason))?;
        self.check_hashes(rpc, &logs.events).await?;
        Ok(logs)
    }

    fn parse(&self, reply: &RawValue) -> Result<Logs, String> {
        let logs: Vec<LogReply> = serde_json::from_str(reply.get()).map_err(|error| format!("eth_getLogs: {error}"))?;
        let received = logs.len();
        let signatures = decode::signatures(self.stream);
        let asked_for = |log: &LogReply| {
            !log.removed
                && log.address == self.address
                && (self.from..=self.to).contains(&log.block_number.to())
                && log.topics.first().is_some_and(|topic| signatures.contains(topic))
        };
        let mut events =
            logs.into_iter().filter(asked_for).map(|log| self.event(log)).collect::<Result<Vec<_>, _>>()?;
        events.sort_by_key(|event| event.seq);
        events.dedup_by(|a, b| a.bytes == b.bytes);
        for [before, event] in events.array_windows() {
            if event.seq == before.seq {
                return Err(format!("two different {} events are numbered {}", self.stream, event.seq));
            }
            if event.block != before.block && event.block.number <= before.block.number {
                return Err(format!(
                    "{} event {} is not in or after the block of the one before",
                    self.stream, event.seq
                ));
            }
        }
        Ok(Logs { dropped: (received - events.len()) as u64, events })
    }

    fn event(&self, reply: LogReply) -> Result<Event, String> {
        let block = BlockId { number: reply.block_number.to(), hash: reply.block_hash };
        let log = LogData::new_unchecked(reply.topics, reply.data);
        let seq = decode::seq(self.stream, &log)
            .map_err(|error| format!("a {} log in block {}: {error}", self.stream, block.number))?;
        Ok(Event { seq, block, bytes: Record { block, log }.encode() })
    }

    /// Checks each recent block and the last one, then that the head still stands: only then are they all its
    /// ancestors, and no reorg during a sync can leave events of two forks in the store.
    async fn check_hashes(&self, rpc: &Rpc, events: &[Event]) -> Result<(), ChainError> {
        let Some(last) = events.last() else { return Ok(()) };
        let oldest = self.head.number.saturating_sub(RECENT_BLOCKS).min(last.block.number);
        let mut blocks: Vec<BlockId> = events.iter().map(|event| event.block).filter(|b| b.number >= oldest).collect();
        blocks.dedup();
        let stale = stream::iter(blocks)
            .map(|block| async move { rpc.is_canonical(block).await.map(|canonical| (!canonical).then_some(block)) })
            .buffered(HASH_CHECKS_IN_FLIGHT)
            .try_fold(None, |first, stale| async move { Ok(first.or(stale)) })
            .await?;
        rpc.confirm_head(self.head).await?;
        match stale {
            Some(block) => Err(rpc.malformed(format_args!("logs of block {} are from another fork", block.number))),
            None => Ok(()),
        }
    }
}
