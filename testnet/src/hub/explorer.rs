//! The Hub's answers to the read routes that it shares with validators.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use quorate::{
    api::{
        explorer::{AttestedSnapshot, Explorer, Progress},
        rounds::Proofs,
    },
    archive::{Archive, RoundEntry},
    hub::CertifiedTable,
    records::get_json,
};
use quorate_chain::{Chronicle, Rpc};
use quorate_proto::{Certificate, Lineage, Network};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{binding::Binding, registry::Projects, rewards::RewardReceipt, round_id::RoundId},
    sealed::examine::CertifiedEpoch,
};
use quorate_runtime::Module;
use quorate_storage::tables::MODULES;
use tokio::sync::watch;

use super::{
    Hub,
    tables::{BINDINGS, OUTPUTS},
};

impl Explorer for Hub {
    fn network(&self) -> &Network {
        &self.network
    }

    fn archive(&self) -> &Archive {
        &self.archive
    }

    fn lineage(&self) -> Arc<Lineage> {
        self.sets.lineage()
    }

    fn head(&self) -> Option<Block> {
        Some(self.state.lock().head)
    }

    fn is_well(&self) -> bool {
        self.state.lock().links.hosts() > 0
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// As of a fresh head, so that a client sees its own transaction at once.
    async fn chronicle(&self) -> Result<Chronicle> {
        let mut follower = self.follower.lock().await;
        follower.sync().await?;
        Ok(follower.chronicle().await?)
    }

    fn endpoints(&self) -> Result<Vec<Rpc>> {
        Ok(vec![self.rpc.clone()])
    }

    fn binding(&self, hash: B256) -> Result<Option<Binding>> {
        Ok(get_json(&self.db, BINDINGS, hash)?)
    }

    async fn is_paused(&self, epoch: ProjectEpoch, subscription_id: B256) -> Result<bool> {
        Ok(self.pauses_in(epoch)?.iter().any(|pause| pause.subscription_id == subscription_id.as_slice()))
    }

    async fn module(&self, address: B256) -> Result<Option<Arc<Module>>> {
        Ok(self.db.get(MODULES, address)?.map(|file| Module::from_hbc(&file).map(Arc::new)).transpose()?)
    }

    fn unsealed(&self, round_id: &RoundId) -> Option<RoundEntry> {
        self.state.lock().unsealed.get(round_id).map(|round| round.entry.clone())
    }

    fn output(&self, receipt_hash: B256) -> Result<Option<String>> {
        Ok(get_json(&self.db, OUTPUTS, receipt_hash)?)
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

    fn proofs(&self, round: &RoundEntry) -> Result<Proofs> {
        Ok(match round.is_fallback() {
            true => Proofs { exec_votes: self.votes_on(&round.round_id)?, ..Proofs::default() },
            false => Proofs { finality_votes: self.votes_on(&round.round_id)?, ..Proofs::default() },
        })
    }

    fn reward_receipt(&self, epoch: ProjectEpoch) -> Result<Option<(RewardReceipt, Option<Certificate>)>> {
        Ok(self.receipt(epoch)?.map(|receipt| (receipt, None)))
    }

    fn reputation_table(&self, epoch: ProjectEpoch) -> Result<Option<CertifiedTable>> {
        self.table(epoch)
    }
}
