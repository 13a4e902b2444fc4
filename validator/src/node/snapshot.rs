//! Gathers the facts of a snapshot: chain state from our own endpoint, and only what is off chain from the Hub.

use alloy_primitives::B256;
use anyhow::{Result, ensure};
use quorate_proto::{
    field,
    sealed::{Document, Proposal},
};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{eligibility::Facts, epoch::EpochLength},
    sealed::proposal::Comparison,
};
use quorate_storage::Changes;
use tokio::task::block_in_place;

use super::Node;
use crate::{
    hub::HubError,
    seals::{Place, Seals},
};

pub(super) const EPOCH_LENGTHS_DIFFER: &str = "the project's manifest and its registration differ in `epoch_secs`";
/// Snapshot E carries the reputations from the close of E-2.
const TABLE_AGE: u64 = 2;

impl Node {
    pub(super) async fn build_snapshot(
        &self,
        epoch: ProjectEpoch,
        beacon_block: Block,
        consensus_hash: B256,
        epoch_length: EpochLength,
    ) -> Result<Option<Comparison>> {
        if self.certificates.claim(epoch.snapshot_key())?.is_some() {
            return Ok(None);
        }
        let proposal = self.proposal(epoch, epoch_length).await?;
        let proposed = field("set_hash", &proposal.set_hash).map_err(HubError::from)?;
        let consensus = self.consensus(consensus_hash).await?;
        ensure!(consensus.work.epoch_secs == epoch_length, EPOCH_LENGTHS_DIFFER);
        ensure!(
            proposal.reputation_epoch.is_none_or(|of| of.saturating_add(TABLE_AGE) <= epoch.epoch),
            "the Hub's proposal takes its reputations from a table that is under two epochs old"
        );
        let reputations = self.reputations(epoch.project_id, proposal.reputation_epoch)?;
        let bindings = self.bindings(&proposal.binding_hashes().map_err(HubError::from)?).await?;
        let ledger = self.ledger_at(beacon_block).await?;
        let facts = Facts {
            network: &self.network.name,
            network_id: self.network_id,
            project_id: epoch.project_id,
            epoch: epoch.epoch,
            consensus: &consensus,
            beacon_block,
            ledger: &ledger,
            bindings: &bindings,
            pauses: &proposal.pauses,
            reputations: &reputations.0,
        };
        let mut comparison = block_in_place(|| facts.snapshot().map(|snapshot| Comparison::new(&snapshot, proposed)))?;
        if !comparison.agrees() {
            let theirs = self.hub()?.snapshot(epoch).await.unwrap_or_default();
            block_in_place(|| comparison.explain(&theirs));
        }
        Ok(Some(comparison))
    }

    /// The first that the Hub gave us for the epoch.
    async fn proposal(&self, epoch: ProjectEpoch, epoch_length: EpochLength) -> Result<Proposal> {
        let place = Place::proposal(epoch_length.start(epoch.epoch), epoch.project_id);
        if let Some(held) = self.archive.seals().at(&place)? {
            return Ok(Proposal::reopen(&held)?);
        }
        let (sealed, mut changes) = (self.hub()?.proposal(epoch).await?, Changes::default());
        Seals::put(&mut changes, Some(&place), &sealed)?;
        self.db.write(&mut changes)?;
        let proposal = Proposal::reopen(&sealed)?;
        if let Some(remark) = self.passed_over(epoch, TABLE_AGE, proposal.reputation_epoch)? {
            self.report(format!("the Hub's proposal for {epoch} {remark}"));
        }
        Ok(proposal)
    }
}
