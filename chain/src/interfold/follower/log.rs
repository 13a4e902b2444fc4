//! One of Interfold's logs with its place in the chain, and its stored form.

use std::io;

use alloy_primitives::{Address, B256};
use alloy_sol_types::SolEvent;
use prost::Message;
use quorate_rules::interfold::{Event, Moment};

use crate::follower::logs::{InBlock, LogReply};
use crate::follower::record::{BlockId, Record};
use crate::interfold::decode::{self, Deployment};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Log {
    pub record: Record,
    pub emitter: Address,
    pub index: u64,
    /// Of its block; 0 until that is known.
    pub timestamp: u64,
    pub transaction: B256,
}

#[derive(Message)]
struct Stored {
    #[prost(bytes, tag = "1")]
    record: Vec<u8>,
    #[prost(bytes, tag = "2")]
    emitter: Vec<u8>,
    #[prost(uint64, tag = "3")]
    index: u64,
    #[prost(uint64, tag = "4")]
    timestamp: u64,
    #[prost(bytes, tag = "5")]
    transaction: Vec<u8>,
}

impl InBlock for Log {
    fn block(&self) -> BlockId {
        self.record.block
    }
}

impl Log {
    /// Sorts the logs, drops repeats, and decodes each, so that none is kept that a replay could not read.
    pub fn arrange(deployment: &Deployment, replies: Vec<LogReply>) -> Result<Vec<Self>, String> {
        let mut logs = replies.into_iter().map(Self::from_reply).collect::<Result<Vec<_>, _>>()?;
        logs.sort_by_key(Self::position);
        logs.dedup();
        for [before, log] in logs.array_windows() {
            let (number, index) = log.position();
            if before.position() == log.position() {
                return Err(format!("two different logs are number {index} of block {number}"));
            }
            if before.block().number == number && before.block() != log.block() {
                return Err(format!("the logs of block {number} are from two forks"));
            }
        }
        logs.iter().try_for_each(|log| log.event(deployment).map(drop))?;
        Ok(logs)
    }

    fn from_reply(reply: LogReply) -> Result<Self, String> {
        let (Some(index), Some(transaction)) = (reply.log_index, reply.transaction_hash) else {
            return Err("a log lacks its logIndex or transactionHash".into());
        };
        let (emitter, timestamp) = (reply.address, reply.block_timestamp.unwrap_or_default().to());
        Ok(Self { record: reply.into_record(), emitter, index: index.to(), timestamp, transaction })
    }

    pub fn position(&self) -> (u64, u64) {
        (self.record.block.number, self.index)
    }

    pub fn topic(&self, index: usize) -> Option<B256> {
        self.record.log.topics().get(index).copied()
    }

    pub fn is<E: SolEvent>(&self, emitter: Address) -> bool {
        self.emitter == emitter && self.topic(0) == Some(E::SIGNATURE_HASH)
    }

    /// `None` for a log that the rules do not read.
    pub fn event(&self, deployment: &Deployment) -> Result<Option<Event>, String> {
        let Self { emitter, index, timestamp, transaction, ref record } = *self;
        let at = Moment { block: record.block.number, log_index: index, timestamp };
        let change = decode::change(deployment, emitter, &record.log)
            .map_err(|error| format!("log {index} of block {}: {error}", at.block))?;
        Ok(change.map(|change| Event { at, transaction, emitter, change }))
    }

    pub fn encode(&self) -> Vec<u8> {
        let (emitter, transaction) = (self.emitter.to_vec(), self.transaction.to_vec());
        Stored { record: self.record.encode(), emitter, index: self.index, timestamp: self.timestamp, transaction }
            .encode_to_vec()
    }

    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        let Stored { record, emitter, index, timestamp, transaction } = Stored::decode(bytes)?;
        Ok(Self {
            record: Record::decode(&record)?,
            emitter: emitter.as_slice().try_into().map_err(io::Error::other)?,
            index,
            timestamp,
            transaction: transaction.as_slice().try_into().map_err(io::Error::other)?,
        })
    }
}
