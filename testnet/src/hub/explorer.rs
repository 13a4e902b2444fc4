//! The Hub's answers to the read routes that it shares with validators.

use std::sync::Arc;

use anyhow::Result;
use quorate::{
    api::explorer::{AttestedSnapshot, Explorer, Progress},
    archive::{Archive, RoundEntry},
    hub::CertifiedTable,
};
use quorate_proto::{Certificate, Network};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{registry::Projects, rewards::RewardReceipt, round_id::RoundId},
    sealed::examine::CertifiedEpoch,
};
use serde_json::{Value, json};

use super::Hub;

impl Explorer for Hub {
    fn network(&self) -> &Network {
        &self.network
    }

    fn archive(&self) -> &Archive {
        &self.archive
    }

    fn health(&self) -> (Option<Block>, bool) {
        let state = self.state.lock();
        (Some(state.head), state.links.hosts() > 0)
    }

    fn projects(&self) -> Arc<Projects> {
        self.state.lock().projects.clone()
    }

    fn attested(&self, epoch: ProjectEpoch) -> Result<Option<AttestedSnapshot>> {
        self.attested_snapshot(epoch)
    }

    async fn certified_epoch(&self, epoch: ProjectEpoch) -> Result<Option<Arc<CertifiedEpoch>>> {
        self.valid_epoch(epoch)
    }

    fn progress(&self, round: &RoundEntry) -> Result<Progress> {
        self.round_progress(&round.round_id)
    }

    fn proofs(&self, round: &RoundEntry) -> Result<Value> {
        let field = if matches!(round.round_id, RoundId::Exec(_)) { "exec_votes" } else { "finality_votes" };
        Ok(json!({field: self.votes_on(&round.round_id)?}))
    }

    fn reward_receipt(&self, epoch: ProjectEpoch) -> Result<Option<(RewardReceipt, Option<Certificate>)>> {
        Ok(self.receipt(epoch)?.map(|receipt| (receipt, None)))
    }

    fn reputation_table(&self, epoch: ProjectEpoch) -> Result<Option<CertifiedTable>> {
        self.table(epoch)
    }
}
