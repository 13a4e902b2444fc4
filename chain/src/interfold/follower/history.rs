//! The logs of a deployment in order, and their replay.
//!
//! All of them lie on one chain, that of `tip`. Those before `next_block` are finalized and stored; the rest are only
//! in memory. An endpoint can lose a log at any place, so one that turns up late is merged in, and never left out.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use alloy_primitives::{Address, B256, keccak256};
use alloy_sol_types::{SolEvent, SolValue};
use prost::Message;
use quorate_rules::blocks::Block;
use quorate_rules::interfold::Replay;

use super::checked::Checked;
use super::log::Log;
use super::seeds::Seeds;
use crate::endpoints::Landmark;
use crate::follower::history::QUIET_BLOCKS_PER_WRITE;
use crate::follower::logs::Filter;
use crate::interfold::calls::Bonding::CommitteeObligationUpdated;
use crate::interfold::decode::abi::Registry::CommitteeRandomnessRequested;
use crate::interfold::decode::{self, Deployment};
use crate::{EventStore, Journal};

pub(super) struct History {
    pub deployment: Deployment,
    /// The head under which the unfinalized logs were fetched.
    pub tip: Option<Block>,
    /// The highest finalized block seen. Every stored log is in it or before it.
    pub finalized: Option<Block>,
    /// Forgotten when a stored log changes.
    pub checked: Checked,
    store: Arc<dyn EventStore>,
    cursor: Cursor,
    next_block: u64,
    logs: Vec<Log>,
    providers: BTreeSet<Address>,
    seeds: Seeds,
    replay: Arc<Replay>,
    replayed: usize,
    /// This many logs are the same in the store.
    stored: usize,
}

#[derive(Clone, Message)]
struct Cursor {
    /// Covers the deployment and the events asked for.
    #[prost(bytes, tag = "1")]
    stamp: Vec<u8>,
    #[prost(uint64, tag = "2")]
    len: u64,
    #[prost(uint64, tag = "3")]
    next_block: u64,
    /// JSON.
    #[prost(bytes, tag = "4")]
    finalized: Vec<u8>,
    /// JSON.
    #[prost(bytes, tag = "5")]
    checked: Vec<u8>,
}

fn signatures() -> Vec<B256> {
    [decode::signatures(), vec![CommitteeObligationUpdated::SIGNATURE_HASH]].concat()
}

impl History {
    /// Logs that were stored for another deployment, or by a version that read other events, are fetched anew.
    pub fn open(deployment: Deployment, store: Arc<dyn EventStore>) -> io::Result<Self> {
        let Deployment { chain_id, interfold, registry, bonding, first_block } = deployment;
        let stamp =
            keccak256((chain_id, interfold, registry, bonding, first_block, signatures()).abi_encode()).to_vec();
        let cursor = store.cursor(Journal::Interfold)?.map(|bytes| Cursor::decode(bytes.as_slice())).transpose()?;
        let fresh = Cursor { stamp, len: 0, next_block: first_block, finalized: b"null".into(), checked: vec![] };
        let cursor = cursor.filter(|cursor| cursor.stamp == fresh.stamp).unwrap_or(fresh);
        let len = usize::try_from(cursor.len).map_err(io::Error::other)?;
        let logs = store.events(Journal::Interfold, 0, len)?;
        if logs.len() != len {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "some Interfold logs are counted but not stored"));
        }
        let mut history = Self {
            deployment,
            tip: None,
            finalized: serde_json::from_slice(&cursor.finalized)?,
            checked: serde_json::from_slice(&cursor.checked).unwrap_or_default(),
            seeds: Seeds::open(&*store, &cursor.stamp)?,
            store,
            next_block: cursor.next_block,
            cursor,
            logs: Vec::new(),
            providers: BTreeSet::new(),
            replay: Arc::new(Replay::new(chain_id)),
            replayed: 0,
            stored: 0,
        };
        history.merge(logs.iter().map(|bytes| Log::decode(bytes)).collect::<io::Result<_>>()?);
        history.stored = history.logs.len();
        history.drop_unfinalized();
        Ok(history)
    }

    pub fn logs(&self) -> &[Log] {
        &self.logs
    }

    pub fn landmark(&self) -> Option<Landmark> {
        let first = self.logs.first()?;
        Some(Landmark { block: first.record.block.number, emitter: first.emitter, signature: first.topic(0)? })
    }

    /// The first block that has not been searched since it was finalized.
    pub fn next_block(&self) -> u64 {
        self.next_block
    }

    /// It grows when a request names a new randomness provider.
    pub fn filter(&self) -> Filter {
        let Deployment { interfold, registry, bonding, .. } = self.deployment;
        let addresses = [interfold, registry, bonding].into_iter().chain(self.providers.iter().copied()).collect();
        Filter { addresses, signatures: signatures() }
    }

    /// How many there would be once `logs` are merged.
    pub fn len_with(&self, logs: &[Log]) -> usize {
        let is_new = |log: &&Log| self.logs.binary_search_by_key(&log.position(), Log::position).is_err();
        self.logs.len() + logs.iter().filter(is_new).count()
    }

    /// Says whether any of `logs` was new.
    pub fn merge(&mut self, logs: Vec<Log>) -> bool {
        let mut first_changed = None;
        for log in logs {
            if log.is::<CommitteeRandomnessRequested>(self.deployment.registry) {
                self.providers.extend(log.topic(3).map(Address::from_word));
            }
            let place = self.logs.binary_search_by_key(&log.position(), Log::position);
            match place {
                Ok(index) if self.logs[index] == log => continue,
                Ok(index) => self.logs[index] = log,
                Err(index) => self.logs.insert(index, log),
            }
            let (Ok(index) | Err(index)) = place;
            first_changed = Some(index.min(first_changed.unwrap_or(index)));
        }
        first_changed.inspect(|&index| self.changed_from(index)).is_some()
    }

    /// Every block before `next_block` has been searched. Stores the logs of those that are finalized.
    pub fn store_before(&mut self, next_block: u64) -> io::Result<()> {
        let first_unfinalized = self.finalized.map_or(0, |block| block.number.saturating_add(1));
        self.next_block = self.next_block.max(next_block.min(first_unfinalized));
        // First, so that after a crash the seeds of a replaced chain are not left beside the logs of the new one.
        self.seeds.store_before(self.next_block, &*self.store, &self.cursor.stamp)?;
        let (len, checked) = (self.finalized_len(), serde_json::to_vec(&self.checked)?);
        let is_quiet = self.stored == len && self.cursor.len == len as u64 && self.cursor.checked == checked;
        let advance = self.next_block.checked_sub(self.cursor.next_block);
        if is_quiet && advance.is_some_and(|blocks| blocks < QUIET_BLOCKS_PER_WRITE) {
            return Ok(());
        }
        let finalized = serde_json::to_vec(&self.finalized)?;
        let stamp = self.cursor.stamp.clone();
        let cursor = Cursor { stamp, len: len as u64, next_block: self.next_block, finalized, checked };
        let logs: Vec<_> = self.logs[self.stored..len].iter().map(Log::encode).collect();
        self.store.write(Journal::Interfold, self.stored as u64, &logs, &cursor.encode_to_vec())?;
        (self.cursor, self.stored) = (cursor, len);
        Ok(())
    }

    pub fn drop_unfinalized(&mut self) {
        self.logs.truncate(self.finalized_len());
        self.seeds.keep_before(self.next_block);
        self.tip = None;
        self.stored = self.stored.min(self.logs.len());
        self.restart_replay();
    }

    /// Forgets all that came after `finalized`, or everything.
    pub fn rewind(&mut self, finalized: Option<Block>) -> io::Result<()> {
        let next_block = finalized.map_or(0, |block| self.next_block.min(block.number + 1));
        (self.next_block, self.finalized) = (next_block.max(self.deployment.first_block), finalized);
        self.checked = Checked::default();
        self.drop_unfinalized();
        self.store_before(0)
    }

    pub fn learn_block_hash(&mut self, number: u64, hash: B256) {
        self.seeds.insert(number, hash);
        Arc::make_mut(&mut self.replay).learn_block_hash(number, hash);
    }

    /// Fails if the logs cannot be of one chain.
    pub fn apply_new_logs(&mut self) -> Result<(), String> {
        for log in &self.logs[self.replayed..] {
            if let Some(event) = log.event(&self.deployment)? {
                Arc::make_mut(&mut self.replay).apply(event).map_err(|error| error.to_string())?;
            }
            self.replayed += 1;
        }
        Ok(())
    }

    pub fn replay(&self) -> &Arc<Replay> {
        &self.replay
    }

    fn finalized_len(&self) -> usize {
        self.logs.partition_point(|log| log.record.block.number < self.next_block)
    }

    fn changed_from(&mut self, index: usize) {
        if index < self.stored {
            (self.stored, self.checked) = (index, Checked::default());
        }
        if index < self.replayed {
            self.restart_replay();
        }
    }

    fn restart_replay(&mut self) {
        let mut replay = Replay::new(self.deployment.chain_id);
        self.seeds.iter().for_each(|(number, hash)| replay.learn_block_hash(number, hash));
        (self.replay, self.replayed) = (Arc::new(replay), 0);
    }
}
