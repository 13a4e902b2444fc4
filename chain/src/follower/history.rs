//! The stored events of one contract.
//!
//! They are numbered from 0 without gaps and all lie on one chain. So if one event's block is canonical, every event
//! before it is too, and a block hash stands for the whole prefix that ends there.

use std::io;
use std::sync::Arc;

use alloy_primitives::Address;
use prost::Message;

use super::record::{BlockId, Record};
use crate::endpoints::Landmark;
use crate::{ChainError, Deployment, EventStore, Stream};

/// While no event arrives, the cursor is written once in this many blocks.
pub(crate) const QUIET_BLOCKS_PER_WRITE: u64 = 256;

#[derive(Clone)]
pub(super) struct History {
    pub stream: Stream,
    pub address: Address,
    first_block: u64,
    store: Arc<dyn EventStore>,
    cursor: Cursor,
    /// The cursor's `next_block`, or further on.
    next_block: u64,
}

#[derive(Clone, Message)]
struct Cursor {
    #[prost(uint64, tag = "1")]
    chain_id: u64,
    #[prost(bytes, tag = "2")]
    contract: Vec<u8>,
    #[prost(uint64, tag = "3")]
    len: u64,
    #[prost(uint64, tag = "4")]
    next_block: u64,
}

/// Names the first `len` events of one chain.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Prefix {
    pub len: u64,
    pub last_block: Option<BlockId>,
}

impl History {
    pub fn open(stream: Stream, deployment: &Deployment, store: Arc<dyn EventStore>) -> Result<Self, ChainError> {
        let Deployment { chain_id, first_block, .. } = *deployment;
        let address = deployment.address(stream);
        let cursor = match store.cursor(stream.into())? {
            Some(bytes) => Cursor::decode(bytes.as_slice()).map_err(io::Error::from)?,
            None => Cursor { chain_id, contract: address.to_vec(), len: 0, next_block: first_block },
        };
        if cursor.chain_id != chain_id || cursor.contract != address.as_slice() {
            return Err(ChainError::ForeignStore { stream });
        }
        Ok(Self { stream, address, first_block, store, next_block: cursor.next_block, cursor })
    }

    pub fn len(&self) -> u64 {
        self.cursor.len
    }

    /// Where the search for logs stopped. Only a hint: a reorg or a lost log may have put events before it.
    pub fn next_block(&self) -> u64 {
        self.next_block
    }

    /// No event that is still to be stored lies before this block.
    pub fn earliest_next_block(&self) -> io::Result<u64> {
        Ok(self.prefix(self.len())?.last_block.map_or(self.first_block, |block| block.number))
    }

    /// The first event, once there is one.
    pub fn landmark(&self) -> io::Result<Option<Landmark>> {
        let first = self.read(0, self.len().min(1) as usize)?.pop();
        Ok(first.and_then(|Record { block, log }| {
            Some(Landmark { block: block.number, emitter: self.address, signature: *log.topics().first()? })
        }))
    }

    /// Exactly `count` events, from `from_seq` on.
    pub fn read(&self, from_seq: u64, count: usize) -> io::Result<Vec<Record>> {
        let events = self.store.events(self.stream.into(), from_seq, count)?;
        if events.len() != count {
            let reason = format!("{} events from {from_seq} on are counted but not stored", self.stream);
            return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
        }
        events.iter().map(|bytes| Record::decode(bytes)).collect()
    }

    pub fn prefix(&self, len: u64) -> io::Result<Prefix> {
        let Some(last) = len.checked_sub(1) else { return Ok(Prefix::default()) };
        Ok(Prefix { len, last_block: self.read(last, 1)?.pop().map(|record| record.block) })
    }

    pub fn starts_with(&self, prefix: Prefix) -> io::Result<bool> {
        Ok(prefix.len <= self.len() && self.prefix(prefix.len)? == prefix)
    }

    /// Those of the first `len` events that are in blocks up to `number`.
    pub fn up_to_block(&self, mut len: u64, number: u64) -> io::Result<Prefix> {
        // Usually that is all of them, so the search starts there.
        let (mut within, mut beyond) = (Prefix::default(), len + 1);
        while len > within.len {
            let prefix = self.prefix(len)?;
            if prefix.last_block.is_some_and(|block| block.number > number) {
                beyond = len;
            } else {
                within = prefix;
            }
            len = within.len.midpoint(beyond);
        }
        Ok(within)
    }

    pub fn append(&mut self, events: &[Vec<u8>], next_block: u64) -> io::Result<()> {
        if events.is_empty() && next_block.abs_diff(self.cursor.next_block) < QUIET_BLOCKS_PER_WRITE {
            self.next_block = next_block;
            return Ok(());
        }
        self.write(self.len(), events, next_block)
    }

    /// Keeps the first `len` events.
    pub fn rewind(&mut self, len: u64) -> io::Result<()> {
        if len >= self.len() {
            return Ok(());
        }
        let first_dropped = self.prefix(len + 1)?.last_block.map_or(self.first_block, |block| block.number);
        self.write(len, &[], first_dropped)
    }

    fn write(&mut self, from_seq: u64, events: &[Vec<u8>], next_block: u64) -> io::Result<()> {
        let cursor = Cursor { len: from_seq + events.len() as u64, next_block, ..self.cursor.clone() };
        self.store.write(self.stream.into(), from_seq, events, &cursor.encode_to_vec())?;
        (self.cursor, self.next_block) = (cursor, next_block);
        Ok(())
    }
}
