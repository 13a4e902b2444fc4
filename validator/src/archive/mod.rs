//! Sealed submissions and closes, indexed by round and epoch. The testnet's Hub keeps its own alike.

mod pruning;

use std::{collections::BTreeSet, sync::Arc};

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{
    MAX_BATCH_CLAIMS, Malformed,
    evidence::DocumentKind,
    field,
    sealed::{Document, Submission},
};
use quorate_rules::{
    duties::{Intake, ProjectEpoch},
    necter::round_id::RoundId,
    sealed::round::{Form, SealedRound, Slot},
};
use quorate_storage::{
    Changes, Db, Order, StoreError, Table,
    tables::{EPOCH_CLOSES, ROUND_IDS, ROUND_ORDER, ROUNDS},
};
use serde::{Deserialize, Serialize};

use crate::{
    records::{from_json, get_json, json},
    seals::{Place, Seals},
};

/// Enough of a round to list it, and where to find the rest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoundEntry {
    pub round_id: RoundId,
    pub slot: Slot,
    pub cursor: u64,
    pub index: u32,
    pub module_address: B256,
    pub function: String,
    pub issued_at: u64,
    pub votes: usize,
}

impl RoundEntry {
    pub fn new(round: &SealedRound, cursor: u64, index: u32) -> Self {
        let SealedRound { slot, round_id, issued_at, ref job, ref form } = *round;
        let votes = if let Form::Committee { transcript, .. } = form { transcript.votes.len() } else { 0 };
        let (module_address, function) = (job.module_address, job.function.clone());
        Self { round_id, slot, cursor, index, module_address, function, issued_at, votes }
    }

    /// Its place among all rounds, by submission.
    fn position(&self) -> Vec<u8> {
        [&self.cursor.to_be_bytes()[..], &self.index.to_be_bytes()].concat()
    }

    pub fn is_fallback(&self) -> bool {
        matches!(self.round_id, RoundId::Exec(_))
    }
}

/// A submission made ready to store.
pub struct Indexed {
    pub changes: Changes,
    pub hash: B256,
    pub intake: Intake,
    /// Why each round that was left out was.
    pub dropped: Vec<Malformed>,
    /// The cursor of an earlier submission that has one of its slots.
    pub rival: Option<u64>,
}

pub struct Archive(pub Arc<Db>);

impl Archive {
    pub fn seals(&self) -> Seals {
        Seals(self.0.clone())
    }

    pub fn next_cursor(&self) -> Result<u64, StoreError> {
        self.seals().next_cursor(DocumentKind::Submission)
    }

    /// A slot keeps the first round that the Hub sealed for it. A pruned epoch takes none.
    pub fn index(&self, sealed: &Bytes, submission: &Submission, epoch: ProjectEpoch) -> Result<Indexed, StoreError> {
        let cursor = submission.cursor;
        let (mut changes, mut seqs, mut dropped) = (Changes::default(), BTreeSet::new(), Vec::new());
        let hash = Seals::put(&mut changes, Some(&Place::numbered(DocumentKind::Submission, cursor)), sealed)?;
        let (mut rival, rounds) = (None, if self.is_pruned(epoch)? { &[] } else { &submission.rounds[..] });
        for (round, index) in rounds.iter().zip(0_u32..) {
            let key = slot_key(epoch.slot(round.seq));
            let earlier: Option<RoundEntry> = get_json(&self.0, ROUNDS, &key)?;
            let taken = seqs.contains(&round.seq) || earlier.is_some();
            rival = rival.or(earlier.map(|earlier| earlier.cursor));
            let entry = match SealedRound::read(epoch.project_id, epoch.epoch, round) {
                Ok(read) if !taken => RoundEntry::new(&read, cursor, index),
                read => {
                    dropped.push(read.err().unwrap_or(Malformed(format!("a second round {} for {epoch}", round.seq))));
                    continue;
                }
            };
            changes.put(ROUNDS, &key, json(&entry)).put(ROUND_IDS, entry.round_id.to_string(), &key);
            changes.put(ROUND_ORDER, entry.position(), &key);
            seqs.insert(round.seq);
        }
        Ok(Indexed {
            changes,
            intake: Intake { cursor, epoch, seqs: seqs.into_iter().collect(), bytes: sealed.len() },
            hash,
            dropped,
            rival,
        })
    }

    pub fn submission(&self, cursor: u64) -> Result<(ProjectEpoch, Submission), StoreError> {
        let submission = Submission::reopen(&self.seals().numbered(DocumentKind::Submission, cursor)?)?;
        Ok((epoch_of(&submission)?, submission))
    }

    pub fn with_round<T>(&self, entry: &RoundEntry, read: impl FnOnce(SealedRound) -> T) -> Result<T, StoreError> {
        let (epoch, submission) = self.submission(entry.cursor)?;
        let round = submission.rounds.get(entry.index as usize);
        let round = round.ok_or_else(|| StoreError::Damaged("a round is missing from its submission".into()))?;
        Ok(read(SealedRound::read(epoch.project_id, epoch.epoch, round)?))
    }

    /// The cursor of the epoch's close.
    pub fn first_close(&self, epoch: ProjectEpoch) -> Result<Option<u64>, StoreError> {
        get_json(&self.0, EPOCH_CLOSES, epoch.rewards_key().subject)
    }

    /// An epoch keeps the first close that the Hub sealed for it.
    pub fn index_close(&self, sealed: &Bytes, cursor: u64, epoch: ProjectEpoch) -> Result<Changes, StoreError> {
        let mut changes = Changes::default();
        Seals::put(&mut changes, Some(&Place::numbered(DocumentKind::Close, cursor)), sealed)?;
        if self.first_close(epoch)?.is_none() {
            changes.put(EPOCH_CLOSES, epoch.rewards_key().subject, json(&cursor));
        }
        Ok(changes)
    }

    pub fn by_id(&self, round_id: &RoundId) -> Result<Option<RoundEntry>, StoreError> {
        self.0.get(ROUND_IDS, round_id.to_string())?.map_or(Ok(None), |key| get_json(&self.0, ROUNDS, key))
    }

    /// One project's rounds by slot, or all rounds by submission. Each comes with a position that `from` accepts.
    pub fn newest_first(
        &self,
        project_id: Option<B256>,
        from: Option<&[u8]>,
    ) -> impl Iterator<Item = Result<(Vec<u8>, RoundEntry), StoreError>> {
        let (table, prefix) = project_id.map_or((ROUND_ORDER, Vec::new()), |id| (ROUNDS, id.to_vec()));
        self.entries(table, &prefix, from, Order::Descending)
    }

    /// The positions of all rounds by submission, each with the key that [`Archive::entry`] takes.
    pub fn keys_newest_first(
        &self,
        from: Option<&[u8]>,
    ) -> impl Iterator<Item = Result<(Vec<u8>, Vec<u8>), StoreError>> {
        self.0.scan(ROUND_ORDER, &[], from, Order::Descending)
    }

    pub fn entry(&self, key: &[u8]) -> Result<RoundEntry, StoreError> {
        get_json(&self.0, ROUNDS, key)?.ok_or_else(|| StoreError::Missing("a round".into()))
    }

    /// All rounds by submission, from a position on.
    pub fn oldest_first(&self, from: &[u8]) -> impl Iterator<Item = Result<(Vec<u8>, RoundEntry), StoreError>> {
        self.entries(ROUND_ORDER, &[], Some(from), Order::Ascending)
    }

    fn entries<'a>(
        &'a self,
        table: Table,
        prefix: &[u8],
        from: Option<&[u8]>,
        order: Order,
    ) -> impl Iterator<Item = Result<(Vec<u8>, RoundEntry), StoreError>> + use<'a> {
        self.0.scan(table, prefix, from, order).map(move |row| {
            let (position, value) = row?;
            Ok((position, if table == ROUNDS { from_json(&value)? } else { self.entry(&value)? }))
        })
    }
}

/// Also refuses a submission of more rounds than one root can hold.
pub fn epoch_of(submission: &Submission) -> Result<ProjectEpoch, Malformed> {
    if submission.rounds.len() > MAX_BATCH_CLAIMS {
        return Err(Malformed(format!("a submission of over {MAX_BATCH_CLAIMS} rounds")));
    }
    Ok(ProjectEpoch { project_id: field("project_id", &submission.project_id)?, epoch: submission.epoch })
}

pub fn slot_key(slot: Slot) -> Vec<u8> {
    [slot.project_id.as_slice(), &slot.epoch.to_be_bytes(), &slot.seq.to_be_bytes()].concat()
}
