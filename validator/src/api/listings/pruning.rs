//! Takes pruned epochs off the lists. Slashes stay, as they do on chain.

use quorate_rules::necter::registry::Projects;
use quorate_storage::{
    Changes, StoreError,
    tables::{ACTIVITY, EPOCH_COUNTS, OUTCOMES, RECEIPT_ROUNDS, REWARD_RECEIPTS},
};

use super::{Listings, stats::minute};
use crate::api::{epochs::EpochSummary, rounds::RoundSummary};

impl Listings {
    pub(super) fn prune(&self, projects: &Projects, horizon: u64) -> Result<(), StoreError> {
        let is_old = |round: &RoundSummary| {
            projects.get(&round.project_id).is_some_and(|project| project.epoch_length.start(round.epoch) < horizon)
        };
        self.rounds.prune(is_old, |changes, position, round| {
            round
                .receipt_hash
                .iter()
                .for_each(|hash| _ = changes.delete(RECEIPT_ROUNDS, [&hash[..], position].concat()));
        })?;
        let unindex = |changes: &mut Changes, _: &[u8], epoch: &EpochSummary| {
            epoch.paid.iter().for_each(|paid| _ = changes.delete(REWARD_RECEIPTS, paid.receipt_hash));
        };
        self.epochs.prune(|epoch| epoch.starts_at < horizon, unindex)?;
        self.events.prune(|event| event.created_at < horizon, |_, _, _| ())?;
        for (project_id, project) in projects.iter() {
            for table in [OUTCOMES, EPOCH_COUNTS] {
                self.db.delete_before(table, &project_id[..], &project.epoch_length.epoch_at(horizon).to_be_bytes())?;
            }
        }
        self.db.delete_before(ACTIVITY, &[], &minute(horizon).to_be_bytes())
    }
}
