//! Sealed submissions, stored as served and indexed by round. The testnet's Hub keeps its own the same way.

use std::{collections::BTreeSet, sync::Arc};

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{
    MAX_BATCH_CLAIMS, Malformed, field,
    sealed::{Document, Submission},
};
use quorate_rules::{
    duties::{Intake, ProjectEpoch},
    necter::round_id::RoundId,
    sealed::round::{Form, SealedRound, Slot},
};
use quorate_storage::{
    Changes, Db, Order, StoreError,
    tables::{ROUND_IDS, ROUND_ORDER, ROUNDS, SUBMISSIONS},
};
use serde::{Deserialize, Serialize};

use crate::records::{from_json, get_json, json};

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
}

/// A submission made ready to store.
pub struct Indexed {
    pub changes: Changes,
    pub intake: Intake,
    /// Why each round that was left out was.
    pub dropped: Vec<Malformed>,
}

pub struct Archive(pub Arc<Db>);

impl Archive {
    pub fn next_cursor(&self) -> Result<u64, StoreError> {
        self.0.next_counter(SUBMISSIONS)
    }

    /// A slot keeps the first round that the Hub sealed for it.
    pub fn index(&self, sealed: &Bytes, submission: &Submission, epoch: ProjectEpoch) -> Result<Indexed, StoreError> {
        let cursor = submission.cursor;
        let (mut changes, mut seqs, mut dropped) = (Changes::default(), BTreeSet::new(), Vec::new());
        changes.put(SUBMISSIONS, cursor.to_be_bytes(), sealed);
        for (round, index) in submission.rounds.iter().zip(0_u32..) {
            let key = slot_key(epoch.slot(round.seq));
            let taken = seqs.contains(&round.seq) || self.0.get(ROUNDS, &key)?.is_some();
            let entry = match SealedRound::read(epoch.project_id, epoch.epoch, round) {
                Ok(read) if !taken => RoundEntry::new(&read, cursor, index),
                read => {
                    dropped.push(read.err().unwrap_or(Malformed(format!("a second round {} for {epoch}", round.seq))));
                    continue;
                }
            };
            changes.put(ROUNDS, &key, json(&entry)).put(ROUND_IDS, entry.round_id.to_string(), &key);
            changes.put(ROUND_ORDER, [&cursor.to_be_bytes()[..], &index.to_be_bytes()].concat(), &key);
            seqs.insert(round.seq);
        }
        Ok(Indexed {
            changes,
            intake: Intake { cursor, epoch, seqs: seqs.into_iter().collect(), bytes: sealed.len() },
            dropped,
        })
    }

    pub fn sealed(&self, cursor: u64) -> Result<Option<Bytes>, StoreError> {
        Ok(self.0.get(SUBMISSIONS, cursor.to_be_bytes())?.map(Bytes::from))
    }

    pub fn submission(&self, cursor: u64) -> Result<(ProjectEpoch, Submission), StoreError> {
        let sealed =
            self.sealed(cursor)?.ok_or_else(|| StoreError::Damaged(format!("submission {cursor} is missing")))?;
        let submission = Submission::reopen(&sealed)?;
        Ok((epoch_of(&submission)?, submission))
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
        self.0.scan(table, &prefix, from, Order::Descending).map(move |row| {
            let (position, value) = row?;
            let entry = if table == ROUNDS { value } else { self.0.get(ROUNDS, value)?.unwrap_or_default() };
            Ok((position, from_json(&entry)?))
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
