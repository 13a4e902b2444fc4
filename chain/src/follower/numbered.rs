//! Fetches the logs of a contract that numbers its events, and orders them by those numbers.

use alloy_primitives::Address;

use super::logs::{Filter, InBlock, LogReply, Logs, Query};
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
    let filter = Filter { addresses: vec![address], signatures: decode::signatures(stream) };
    query.fetch(&rpc, filter, move |logs| arrange(stream, logs)).await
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
