//! Closes each epoch once, in order, and keeps the receipts and tables that validators derive from it.

use std::time::{Duration, Instant};

use alloy_primitives::{B256, keccak256};
use anyhow::Result;
use quorate::{
    api::ApiError,
    archive::RoundEntry,
    hub::CertifiedTable,
    records::{all_json, from_json, get_json, json},
};
use quorate_proto::{
    Kind,
    evidence::DocumentKind,
    sealed::{Close, Document},
    to_bytes,
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        Code,
        canon::{self, Canonical},
        keys::{Purpose, endorsers},
        params::PARAMS,
        rewards::RewardReceipt,
    },
    sealed::reputations::Reputations,
};
use quorate_storage::{Order, tables::ROUNDS};
use reqwest::StatusCode;

use super::{
    Hub, State,
    tables::{EPOCH_SUBMISSIONS, LAST_CLOSED, RECEIPTS, TABLES},
};

/// A validator's default.
const WORKER_DEADLINE_SECS: u64 = 30;
/// After a restart or a jump in chain time, votes that validators owe need a moment to arrive.
const VOTE_PATIENCE: Duration = Duration::from_secs(10);

/// How long after an epoch's end its close is due.
pub const fn close_delay(round_secs: u64) -> u64 {
    round_secs + WORKER_DEADLINE_SECS + PARAMS.settle
}

impl Hub {
    pub(super) fn close_due(&self) -> Result<()> {
        let state = &mut *self.state.lock();
        for (&project_id, project) in state.projects.clone().iter() {
            let last: Option<u64> = get_json(&self.db, LAST_CLOSED, project_id)?;
            let epoch = ProjectEpoch {
                project_id,
                epoch: last.map_or(project.first_epoch(self.network.validators.active_from()), |last| last + 1),
            };
            let end = project.epoch_length.start(epoch.epoch + 1);
            // Each table builds on the one before, so that no epoch's changes are lost.
            if end <= state.now
                && let Some(signed) = self.manifest_at(state, project_id, end - 1)?
                && end + close_delay(signed.manifest.consensus.work.round_secs) <= state.now
                && last.map_or(Ok(true), |last| self.has_table(project_id, last))?
                && is_quiet(state, epoch)
            {
                self.close(state, epoch, last)?;
            }
        }
        Ok(())
    }

    fn close(&self, state: &mut State, epoch: ProjectEpoch, reputation_epoch: Option<u64>) -> Result<()> {
        let (subject, mut unpaid) = (epoch.rewards_key().subject, Vec::new());
        let slots = [epoch.project_id.as_slice(), &epoch.epoch.to_be_bytes()].concat();
        for row in self.db.scan(ROUNDS, &slots, None, Order::Ascending) {
            let round: RoundEntry = from_json(&row?.1)?;
            unpaid.extend(self.result(&round.round_id)?.is_none().then_some(round.slot.seq));
        }
        let hashes: Vec<B256> = all_json(&self.db, EPOCH_SUBMISSIONS, subject.as_slice())?;
        let close = Close {
            cursor: self.archive.seals().next_cursor(DocumentKind::Close)?,
            project_id: to_bytes(epoch.project_id),
            epoch: epoch.epoch,
            submissions: hashes.concat().into(),
            next_submission: self.archive.next_cursor()?,
            unpaid,
            reputation_epoch,
        };
        let mut changes = self.archive.index_close(&close.seal(self.network_id, &self.sealer), close.cursor, epoch)?;
        self.fail_awaited(state, epoch, &mut changes);
        self.db.write_synced(changes.put(LAST_CLOSED, epoch.project_id, json(&epoch.epoch)))?;
        tracing::info!(submissions = hashes.len(), unpaid = close.unpaid.len(), "closed {epoch}");
        self.changed.send_replace(());
        Ok(())
    }

    fn has_table(&self, project_id: B256, epoch: u64) -> Result<bool> {
        Ok(self.db.get(TABLES, ProjectEpoch { project_id, epoch }.reputation_key().subject)?.is_some())
    }

    pub(super) fn table(&self, epoch: ProjectEpoch) -> Result<Option<CertifiedTable>> {
        Ok(get_json(&self.db, TABLES, epoch.reputation_key().subject)?)
    }

    /// The newest certified table that is of `epoch` or earlier, with its epoch.
    pub(super) fn table_by(&self, epoch: ProjectEpoch) -> Result<(Option<u64>, Reputations)> {
        let newest = get_json(&self.db, LAST_CLOSED, epoch.project_id)?.unwrap_or(0).min(epoch.epoch);
        // Only the last close can be without its table.
        for of in [newest, newest.saturating_sub(1)] {
            if let Some(certified) = self.table(ProjectEpoch { epoch: of, ..epoch })? {
                return Ok((Some(of), from_json(certified.table.get().as_bytes())?));
            }
        }
        Ok((None, Reputations::default()))
    }

    pub(super) fn add_table(&self, text: &[u8]) -> Result<(), ApiError> {
        let certified: CertifiedTable = serde_json::from_slice(text).map_err(ApiError::bad_request)?;
        let claim = certified.certificate.claim;
        let holds = (claim.kind, claim.digest) == (Kind::Reputation, keccak256(certified.table.get()))
            && certified.certificate.verify(self.network_id, self.sets.lineage().serving(claim.at)).is_ok();
        if !holds {
            return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_field", "the table is not certified"));
        }
        Ok(self.db.put(TABLES, claim.subject, text)?)
    }

    pub(super) fn receipt(&self, epoch: ProjectEpoch) -> Result<Option<RewardReceipt>> {
        Ok(get_json(&self.db, RECEIPTS, epoch.rewards_key().subject)?)
    }

    /// Returns the receipt's hash, how many attestations count, and how many it needs.
    pub(super) fn add_receipt(&self, text: &[u8]) -> Result<(B256, usize, usize), ApiError> {
        let receipt: RewardReceipt = canon::parse_exact(text, Code::InvalidJson)?;
        let (hash, validators) =
            (receipt.body.hash(), self.validators_at(receipt.body.epoch_secs.start(receipt.body.round)));
        let (signers, is_quorum) = endorsers(&receipt.attestations, Purpose::Reward, hash, &validators);
        if !is_quorum || hash != receipt.receipt_hash {
            return Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden", "no quorum has attested this receipt"));
        }
        let epoch = ProjectEpoch { project_id: receipt.body.project_id, epoch: receipt.body.round };
        if self.receipt(epoch)?.is_some() {
            return Err(ApiError::new(StatusCode::CONFLICT, "duplicate", "the epoch has its receipt already"));
        }
        self.db.put(RECEIPTS, epoch.rewards_key().subject, text)?;
        Ok((hash, signers.len(), quorate_proto::quorum(validators.len())))
    }
}

/// Whether every round is sealed, and has its result or has been waited for.
fn is_quiet(state: &mut State, epoch: ProjectEpoch) -> bool {
    let is_quiet = state.unsealed.values().all(|round| epoch != round.entry.slot.into())
        && (state.awaited.values().all(|round| round.epoch != epoch)
            || state.closing.entry(epoch).or_insert_with(Instant::now).elapsed() >= VOTE_PATIENCE);
    state.closing.retain(|closing, _| !is_quiet || *closing != epoch);
    is_quiet
}
