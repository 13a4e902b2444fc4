//! What a validator keeps across a crash.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{
    Batch, CertifiedBatch, Claim, ClaimKey,
    sealed::{Close, Document, Submission},
};
use quorate_rules::{
    duties::{Intake, Notice, ProjectEpoch, Resume, Watch},
    necter::roster::Roster,
    sealed::examine::CertifiedEpoch,
};

use crate::{
    hub,
    project::{CONSENSUS, of_epoch},
};

#[derive(Default)]
pub struct Disk {
    signing_log: BTreeMap<ClaimKey, Claim>,
    pub journal: Vec<(CertifiedBatch, Vec<Bytes>)>,
    pub certified: BTreeMap<ClaimKey, (Claim, Bytes)>,
    /// How far each peer's journal has been read.
    pub read_to: BTreeMap<u32, usize>,
    submissions: Vec<Bytes>,
    taken: BTreeSet<ClaimKey>,
    pub open: BTreeMap<u64, Intake>,
    pub closes: Vec<Bytes>,
    pub open_closes: BTreeMap<u64, Notice>,
    pub watches: BTreeMap<ProjectEpoch, Watch>,
    pub rulings: BTreeSet<B256>,
}

impl Disk {
    pub fn resume(&self) -> Resume {
        Resume {
            next_cursor: self.submissions.len() as u64,
            open: self.open.values().cloned().collect(),
            next_close: self.closes.len() as u64,
            open_closes: self.open_closes.values().cloned().collect(),
            watches: self.watches.values().copied().collect(),
        }
    }

    /// Records what it can, and returns the keys that the log holds with another digest.
    pub fn record(&mut self, batch: &Batch) -> Vec<ClaimKey> {
        let conflicts = |claim: &&Claim| self.signing_log.entry(claim.key()).or_insert(**claim) != *claim;
        batch.claims().iter().filter(conflicts).map(Claim::key).collect()
    }

    pub fn has_root(&self, root: B256) -> bool {
        self.journal.iter().any(|(certified, _)| certified.batch.root() == root)
    }

    pub fn store(&mut self, certified: &CertifiedBatch, bodies: &[Bytes]) {
        if !self.has_root(certified.batch.root()) {
            for (claim, body) in certified.batch.claims().iter().zip(bodies) {
                self.certified.entry(claim.key()).or_insert((*claim, body.clone()));
            }
            self.journal.push((certified.clone(), bodies.to_vec()));
        }
    }

    pub fn take_in(&mut self, sealed: &Bytes) -> Intake {
        let Submission { cursor, epoch, rounds, .. } = hub::open(sealed);
        assert_eq!(cursor, self.submissions.len() as u64, "submissions are pulled once each, in order");
        let epoch = of_epoch(epoch);
        let seqs = rounds.iter().map(|round| round.seq).filter(|&seq| self.taken.insert(epoch.slot(seq).key()));
        let intake = Intake { cursor, epoch, seqs: seqs.collect(), bytes: sealed.len() };
        self.submissions.push(sealed.clone());
        self.open.insert(cursor, intake.clone());
        intake
    }

    pub fn take_in_close(&mut self, sealed: &Bytes) -> Notice {
        let Close { cursor, epoch, next_submission, unpaid, .. } = hub::open(sealed);
        assert_eq!(cursor, self.closes.len() as u64, "closes are pulled once each, in order");
        self.closes.push(sealed.clone());
        self.open_closes
            .entry(cursor)
            .or_insert(Notice { cursor, epoch: of_epoch(epoch), next_submission, unpaid })
            .clone()
    }

    pub fn certified_epoch(&self, epoch: u64) -> Option<CertifiedEpoch> {
        let (_, body) = self.certified.get(&of_epoch(epoch).snapshot_key())?;
        let roster = Roster::new(serde_json::from_slice(body).unwrap(), CONSENSUS.shape()).unwrap();
        Some(CertifiedEpoch { roster, consensus: CONSENSUS.clone() })
    }

    pub fn submission(&self, cursor: u64) -> Submission {
        Submission::reopen(&self.submissions[cursor as usize]).unwrap()
    }
}
