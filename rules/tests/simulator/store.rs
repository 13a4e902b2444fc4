//! What a validator keeps besides its signing log. Each write is synced only where the node's is.

use std::{cell::Cell, collections::BTreeMap, rc::Rc};

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{CertifiedBatch, ClaimKey, Kind, sealed::Submission};
use quorate_rules::{
    duties::{Intake, Notice, ProjectEpoch, Resume, Watch},
    quorum::Derived,
};

use crate::{closes::SealedClose, disk::Disk, project::of_epoch};

/// A certified batch with its bodies.
pub struct Entry {
    pub certified: CertifiedBatch,
    pub bodies: Vec<Bytes>,
    /// Spares the referee a check of each copy.
    pub is_judged: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Counter {
    JournalLength,
    Newest,
    Horizon,
}

#[derive(Default)]
pub struct Store {
    pub journal: BTreeMap<u64, Rc<Entry>>,
    pub roots: BTreeMap<B256, ()>,
    pub certified: BTreeMap<ClaimKey, Derived>,
    /// How far each peer's journal has been read.
    pub read_to: BTreeMap<u32, u64>,
    pub submissions: BTreeMap<u64, Rc<Submission>>,
    taken: BTreeMap<(u64, u32), ()>,
    pub open: BTreeMap<u64, Intake>,
    pub closes: BTreeMap<u64, Rc<SealedClose>>,
    /// The cursor of each epoch's first close.
    pub first_closes: BTreeMap<u64, u64>,
    pub open_closes: BTreeMap<u64, Notice>,
    pub watches: BTreeMap<ProjectEpoch, Watch>,
    pub rulings: BTreeMap<B256, ()>,
    counters: BTreeMap<Counter, u64>,
}

impl Entry {
    pub fn new(certified: CertifiedBatch, bodies: Vec<Bytes>) -> Rc<Self> {
        Rc::new(Self { certified, bodies, is_judged: false.into() })
    }

    /// Tables, handovers and Interfold's committees are needed for longer.
    pub fn is_pruned_at(&self, horizon: u64) -> bool {
        self.certified.batch.claims().iter().all(|claim| claim.at < horizon && claim.kind <= Kind::Rewards)
    }
}

impl Store {
    pub fn resume(&self) -> Resume {
        Resume {
            next_cursor: self.submissions.len() as u64,
            open: self.open.values().cloned().collect(),
            next_close: self.closes.len() as u64,
            open_closes: self.open_closes.values().cloned().collect(),
            watches: self.watches.values().copied().collect(),
        }
    }

    pub fn holds(&self, key: ClaimKey) -> bool {
        self.certified.contains_key(&key)
    }

    /// The latest `at` that is certified, handovers aside.
    pub fn newest(&self) -> u64 {
        self.counter(Counter::Newest)
    }

    pub fn horizon(&self) -> u64 {
        self.counter(Counter::Horizon)
    }

    fn counter(&self, counter: Counter) -> u64 {
        self.counters.get(&counter).copied().unwrap_or(0)
    }
}

impl Disk<Store> {
    pub fn store(&mut self, entry: &Rc<Entry>) {
        let (batch, place) = (&entry.certified.batch, self.counter(Counter::JournalLength));
        if self.roots.contains_key(&batch.root()) {
            return;
        }
        let times = batch.claims().iter().filter(|claim| claim.kind != Kind::Validators).map(|claim| claim.at);
        let newest = times.fold(self.newest(), u64::max);
        self.write().put(|store| &mut store.roots, batch.root(), ());
        for (&claim, body) in batch.claims().iter().zip(&entry.bodies) {
            self.put(|store| &mut store.certified, claim.key(), Derived { claim, body: body.clone() });
        }
        self.put(|store| &mut store.counters, Counter::Newest, newest);
        self.put(|store| &mut store.counters, Counter::JournalLength, place + 1);
        self.put(|store| &mut store.journal, place, entry.clone()).sync();
    }

    /// Says whether there was a certificate to delete.
    pub fn prune(&mut self, horizon: u64) -> bool {
        let old = self.journal.iter().filter(|(_, entry)| entry.is_pruned_at(horizon));
        let old: Vec<_> = old.map(|(&place, entry)| (place, entry.certified.batch.clone())).collect();
        self.write().put(|store| &mut store.counters, Counter::Horizon, horizon);
        for (place, batch) in &old {
            self.delete(|store| &mut store.journal, *place).delete(|store| &mut store.roots, batch.root());
            batch.claims().iter().for_each(|claim| _ = self.delete(|store| &mut store.certified, claim.key()));
        }
        !old.is_empty()
    }

    pub fn take_in(&mut self, submission: Rc<Submission>) -> Intake {
        let Submission { cursor, epoch, ref rounds, .. } = *submission;
        assert_eq!(cursor, self.submissions.len() as u64, "submissions are pulled once each, in order");
        let is_free = |&seq: &u32| !self.taken.contains_key(&(epoch, seq));
        let seqs = rounds.iter().map(|round| round.seq).filter(is_free).collect();
        let bytes = rounds.iter().map(|round| round.input.len()).sum();
        let intake = Intake { cursor, epoch: of_epoch(epoch), seqs, bytes };
        self.write().put(|store| &mut store.submissions, cursor, submission);
        intake.seqs.iter().for_each(|&seq| _ = self.put(|store| &mut store.taken, (epoch, seq), ()));
        self.put(|store| &mut store.open, cursor, intake.clone());
        intake
    }

    pub fn take_in_close(&mut self, sealed: Rc<SealedClose>) -> Notice {
        let (cursor, epoch, next_submission) = (sealed.close.cursor, sealed.close.epoch, sealed.close.next_submission);
        assert_eq!(cursor, self.closes.len() as u64, "closes are pulled once each, in order");
        let first = self.first_closes.get(&epoch).copied().unwrap_or(cursor);
        let unpaid = if first == cursor { sealed.close.unpaid.clone() } else { Vec::new() };
        let notice = Notice { cursor, epoch: of_epoch(epoch), next_submission, unpaid };
        self.write().put(|store| &mut store.closes, cursor, sealed).put(|store| &mut store.first_closes, epoch, first);
        self.put(|store| &mut store.open_closes, cursor, notice.clone());
        notice
    }
}
