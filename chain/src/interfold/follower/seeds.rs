//! The hashes of the blocks that seed requests. Finalized ones are stored, so that a restart asks for none again.

use std::collections::BTreeMap;
use std::io;

use alloy_primitives::B256;

use crate::{EventStore, Journal};

#[derive(Default)]
pub(super) struct Seeds {
    hashes: BTreeMap<u64, B256>,
    /// This many of the lowest are the same in the store.
    stored: usize,
    /// The store holds this many.
    written: usize,
}

impl Seeds {
    /// `stamp` names the deployment. What was stored for another is written over.
    pub fn open(store: &dyn EventStore, stamp: &[u8]) -> io::Result<Self> {
        if store.cursor(Journal::Seeds)?.is_none_or(|stored| stored != stamp) {
            return Ok(Self::default());
        }
        let decode = |bytes: &Vec<u8>| {
            let (number, hash) = bytes.split_first_chunk()?;
            Some((u64::from_be_bytes(*number), B256::try_from(hash).ok()?))
        };
        let hashes: Option<BTreeMap<_, _>> = store.events(Journal::Seeds, 0, usize::MAX)?.iter().map(decode).collect();
        let hashes = hashes.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "a stored seed is damaged"))?;
        Ok(Self { stored: hashes.len(), written: hashes.len(), hashes })
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, B256)> {
        self.hashes.iter().map(|(&number, &hash)| (number, hash))
    }

    pub fn insert(&mut self, number: u64, hash: B256) {
        self.stored = self.stored.min(self.hashes.len() - self.hashes.range(number..).count());
        self.hashes.insert(number, hash);
    }

    pub fn keep_before(&mut self, block: u64) {
        self.hashes.split_off(&block);
        self.stored = self.stored.min(self.hashes.len());
    }

    pub fn store_before(&mut self, block: u64, store: &dyn EventStore, stamp: &[u8]) -> io::Result<()> {
        let len = self.hashes.len() - self.hashes.range(block..).count();
        let kept = self.stored.min(len);
        if (kept, self.written) != (len, len) {
            let encode = |(number, hash): (u64, B256)| [&number.to_be_bytes(), hash.as_slice()].concat();
            let new: Vec<_> = self.iter().take(len).skip(kept).map(encode).collect();
            store.write(Journal::Seeds, kept as u64, &new, stamp)?;
            (self.stored, self.written) = (len, len);
        }
        Ok(())
    }
}
