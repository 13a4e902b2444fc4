//! Gathers the facts of a snapshot: chain state from our own endpoint, and only what is off chain from the Hub.

use std::collections::BTreeMap;

use alloy_primitives::B256;
use anyhow::{Result, ensure};
use quorate_proto::field;
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{eligibility::Facts, epoch::EpochLength},
    sealed::proposal::Comparison,
};
use tokio::task::block_in_place;

use super::Node;
use crate::hub::HubError;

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
        let proposal = self.hub.proposal(epoch).await?;
        let proposed = field("set_hash", &proposal.set_hash).map_err(HubError::from)?;
        let consensus = self.consensus(consensus_hash).await?;
        ensure!(
            consensus.work.epoch_secs == epoch_length,
            "the project's manifest and its registration differ in `epoch_secs`"
        );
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
            // No epoch is closed, so no table is certified.
            reputations: &BTreeMap::new(),
        };
        let mut comparison = block_in_place(|| facts.snapshot().map(|snapshot| Comparison::new(&snapshot, proposed)))?;
        if !comparison.agrees() {
            let theirs = self.hub.snapshot(epoch).await.unwrap_or_default();
            block_in_place(|| comparison.explain(&theirs));
        }
        Ok(Some(comparison))
    }
}
