//! Forgets the rounds and sealed documents of old epochs.

use alloy_primitives::B256;
use quorate_proto::{
    evidence::DocumentKind,
    field,
    sealed::{Close, Document, Submission},
};
use quorate_rules::{duties::ProjectEpoch, necter::registry::Projects};
use quorate_storage::{
    Changes, Order, StoreError,
    tables::{EPOCH_CLOSES, HORIZONS, OPEN_CLOSES, OPEN_SUBMISSIONS, PLACES, ROUND_IDS, ROUND_ORDER, ROUNDS, SEALED},
};

use super::{Archive, epoch_of, slot_key};
use crate::{
    records::{get_json, json},
    seals::Place,
};

impl Archive {
    /// Epochs that start before this time have been pruned.
    pub fn horizon(&self) -> Result<u64, StoreError> {
        Ok(get_json(&self.0, HORIZONS, [])?.unwrap_or(0))
    }

    /// Once all that is from before it has gone.
    pub fn set_horizon(&self, horizon: u64) -> Result<(), StoreError> {
        self.0.put(HORIZONS, [], json(&horizon))
    }

    pub fn is_pruned(&self, epoch: ProjectEpoch) -> Result<bool, StoreError> {
        Ok(get_json(&self.0, HORIZONS, epoch.project_id)?.is_some_and(|first_kept: u64| epoch.epoch < first_kept))
    }

    pub fn prune(&self, projects: &Projects, horizon: u64) -> Result<(), StoreError> {
        for (&project_id, project) in projects.iter() {
            self.0.put(HORIZONS, project_id, json(&project.epoch_length.epoch_at(horizon)))?;
            self.prune_rounds(project_id)?;
        }
        self.prune_documents(horizon)
    }

    fn prune_rounds(&self, project_id: B256) -> Result<(), StoreError> {
        let mut changes = Changes::default();
        for row in self.entries(ROUNDS, project_id.as_slice(), None, Order::Ascending) {
            let (_, entry) = row?;
            if !self.is_pruned(entry.slot.into())? {
                break;
            }
            changes.delete(ROUNDS, slot_key(entry.slot)).delete(ROUND_IDS, entry.round_id.to_string());
            self.0.write_if_large(changes.delete(ROUND_ORDER, entry.position()))?;
        }
        self.0.write(&mut changes)
    }

    fn prune_documents(&self, horizon: u64) -> Result<(), StoreError> {
        let (seals, mut changes) = (self.seals(), Changes::default());
        for kind in [DocumentKind::Proposal, DocumentKind::Submission, DocumentKind::Close] {
            // The newest stays, since it says where to go on.
            for row in seals.newest_first(kind).skip(1) {
                let (place, hash) = row?;
                let goes = match kind {
                    DocumentKind::Proposal => place < Place::proposal(horizon, B256::ZERO),
                    DocumentKind::Submission => self.is_spent(place.number()?)?,
                    DocumentKind::Close => self.unindex_close(place.number()?, &mut changes)?,
                };
                if goes {
                    self.0.write_if_large(changes.delete(PLACES, place.0).delete(SEALED, hash))?;
                }
            }
        }
        self.0.write(&mut changes)
    }

    /// It reads only the submissions that have no round left.
    fn is_spent(&self, cursor: u64) -> Result<bool, StoreError> {
        let key = cursor.to_be_bytes();
        Ok(self.0.scan(ROUND_ORDER, &key, None, Order::Ascending).next().transpose()?.is_none()
            && self.0.get(OPEN_SUBMISSIONS, key)?.is_none()
            && self.is_pruned(self.submission(cursor)?.0)?)
    }

    /// Says whether the close may go.
    fn unindex_close(&self, cursor: u64, changes: &mut Changes) -> Result<bool, StoreError> {
        let close = Close::reopen(&self.seals().numbered(DocumentKind::Close, cursor)?)?;
        let epoch = ProjectEpoch { project_id: field("project_id", &close.project_id)?, epoch: close.epoch };
        if !self.is_pruned(epoch)? || self.0.get(OPEN_CLOSES, cursor.to_be_bytes())?.is_some() {
            return Ok(false);
        }
        // Submissions that came second for their place are found only through the close that names them.
        for hash in close.submission_hashes().unwrap_or_default() {
            let Some(named) = self.seals().by_hash(hash)?.and_then(|held| Submission::reopen(&held).ok()) else {
                continue;
            };
            let place = Place::numbered(DocumentKind::Submission, named.cursor);
            if epoch_of(&named).is_ok_and(|of| of == epoch) && self.seals().hash_at(&place)? != Some(hash) {
                changes.delete(SEALED, hash);
            }
        }
        changes.delete(EPOCH_CLOSES, epoch.rewards_key().subject);
        Ok(true)
    }
}
