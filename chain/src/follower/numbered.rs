//! Fetches the logs of a contract that numbers its events, and orders them by those numbers.

use alloy_primitives::Address;
use futures::{StreamExt, TryStreamExt, stream};

use super::logs::{Filter, InBlock, LOOKUPS_IN_FLIGHT, LogReply, Logs, Query};
use super::receipts::Outline;
use super::record::BlockId;
use crate::{ChainError, Rpc, Stream, decode};

pub(super) struct Event {
    pub seq: u64,
    pub block: BlockId,
    /// An encoded record.
    pub bytes: Vec<u8>,
}

impl InBlock for Event {
    fn block(&self) -> BlockId {
        self.block
    }
}

pub(super) async fn fetch(rpc: Rpc, query: Query, stream: Stream, address: Address) -> Result<Logs<Event>, ChainError> {
    query.fetch(&rpc, filter(stream, address), move |logs| arrange(stream, logs)).await
}

/// The same events, from the receipts of each block whose bloom has the contract.
pub(super) async fn from_receipts(
    rpc: &Rpc,
    query: Query,
    stream: Stream,
    address: Address,
) -> Result<Vec<Event>, ChainError> {
    let filter = &filter(stream, address);
    let read = |number| async move {
        let block = Outline::read(rpc, number).await?;
        if block.may_hold(filter) { block.logs(rpc, filter).await } else { Ok(Vec::new()) }
    };
    let logs = stream::iter(query.from..=query.to).map(read).buffered(LOOKUPS_IN_FLIGHT).try_concat().await?;
    rpc.confirm_head(query.head).await?;
    arrange(stream, logs).map_err(|reason| rpc.malformed(reason))
}

fn filter(stream: Stream, address: Address) -> Filter {
    Filter { addresses: vec![address], signatures: decode::signatures(stream) }
}

fn arrange(stream: Stream, logs: Vec<LogReply>) -> Result<Vec<Event>, String> {
    let mut events = logs.into_iter().map(|log| event(stream, log)).collect::<Result<Vec<_>, _>>()?;
    events.sort_by_key(|event| event.seq);
    events.dedup_by(|a, b| a.bytes == b.bytes);
    for [before, event] in events.array_windows() {
        if event.seq == before.seq {
            return Err(format!("two different {stream} events are numbered {}", event.seq));
        }
        if event.block != before.block && event.block.number <= before.block.number {
            return Err(format!("{stream} event {} is not in or after the block of the one before", event.seq));
        }
    }
    Ok(events)
}

fn event(stream: Stream, reply: LogReply) -> Result<Event, String> {
    let record = reply.into_record();
    let seq = decode::seq(stream, &record.log)
        .map_err(|error| format!("a {stream} log in block {}: {error}", record.block.number))?;
    Ok(Event { seq, block: record.block, bytes: record.encode() })
}
