//! A validator's answers to Necter's routes.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use quorate_chain::{Chronicle, Rpc};
use quorate_proto::{Certificate, Lineage, Network};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{
        binding::Binding,
        registry::{ProjectVersion, Projects},
        rewards::RewardReceipt,
        snapshot::{Exclusion, Reason},
    },
    sealed::{body::RoundBody, examine::CertifiedEpoch, round::RoundState},
};
use quorate_runtime::Module;
use tokio::sync::{Mutex, watch};

use super::{
    explorer::{AttestedSnapshot, Explorer, Progress},
    rounds::Proofs,
};
use crate::{
    archive::{Archive, RoundEntry},
    hub::CertifiedTable,
    node::Node,
    records::from_json,
    secureweave,
};

/// Requests ask the Hub one at a time, so that the duties never wait for a turn there.
static HUB_TURN: Mutex<()> = Mutex::const_new(());

impl Explorer for Node {
    fn network(&self) -> &Network {
        &self.network
    }

    fn lineage(&self) -> Arc<Lineage> {
        Node::lineage(self)
    }

    fn archive(&self) -> &Archive {
        &self.archive
    }

    fn head(&self) -> Option<Block> {
        self.duties.lock().status().head
    }

    fn is_well(&self) -> bool {
        self.status().not_ready.is_empty()
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.stored.subscribe()
    }

    async fn chronicle(&self) -> Result<Chronicle> {
        Node::chronicle(self).await
    }

    fn endpoints(&self) -> Result<Vec<Rpc>> {
        Ok(self.config.rpc_urls.iter().map(Rpc::new).collect::<Result<_, _>>()?)
    }

    fn binding(&self, hash: B256) -> Result<Option<Binding>> {
        self.stored_binding(hash)
    }

    /// A validator hears of a pause only through the snapshot that it excludes the miner from.
    async fn is_paused(&self, epoch: ProjectEpoch, subscription_id: B256) -> Result<bool> {
        let is_it = |out: &Exclusion| (out.subscription_id, out.reason) == (subscription_id, Reason::Paused);
        Ok(Node::certified_epoch(self, epoch).await?.is_some_and(|of| of.roster.snapshot.excluded.iter().any(is_it)))
    }

    async fn module(&self, address: B256) -> Result<Option<Arc<Module>>> {
        let _turn = HUB_TURN.lock().await;
        self.named_module(address).await
    }

    async fn seek_manifest(&self, version: &ProjectVersion) {
        let _turn = HUB_TURN.lock().await;
        if let Err(error) = self.fetch_manifest(version).await {
            tracing::debug!("no manifest for version {} of {}: {error:#}", version.version, version.project_id);
        }
    }

    fn projects(&self) -> Arc<Projects> {
        self.duties.lock().projects().clone()
    }

    fn attested(&self, epoch: ProjectEpoch) -> Result<Option<AttestedSnapshot>> {
        let Some(certificate) = self.certificates.certificate(self.network_id, epoch.snapshot_key())? else {
            return Ok(None);
        };
        let (body, set_hash) = (self.certificates.body(&certificate.claim)?, certificate.claim.digest);
        let quorum = self.lineage().serving(certificate.claim.at).quorum();
        let mut attested = AttestedSnapshot::new(quorum, &body, set_hash, secureweave::attestations(self, set_hash)?)?;
        attested.certificate = Some(certificate);
        Ok(Some(attested))
    }

    async fn certified_epoch(&self, epoch: ProjectEpoch) -> Result<Option<Arc<CertifiedEpoch>>> {
        Node::certified_epoch(self, epoch).await
    }

    fn progress(&self, round: &RoundEntry) -> Result<Progress> {
        // The duties first: they let a round go only after its certificate is stored.
        let key = round.slot.key();
        let open = self.duties.lock().round_state(&key, round.cursor);
        let Some(claim) = self.certificates.claim(key)? else {
            return Ok(Progress::Open(open.unwrap_or(RoundState::Failed)));
        };
        let body: RoundBody = from_json(&self.certificates.body(&claim)?)?;
        // A Hub that seals two tasks for one slot may have shown us the one that lost.
        Ok(if body.round_id() == round.round_id { Progress::Final(body) } else { Progress::Open(RoundState::Failed) })
    }

    fn proofs(&self, round: &RoundEntry) -> Result<Proofs> {
        Ok(Proofs {
            certificate: self.certificates.certificate(self.network_id, round.slot.key())?,
            ..Proofs::default()
        })
    }

    fn reward_receipt(&self, epoch: ProjectEpoch) -> Result<Option<(RewardReceipt, Option<Certificate>)>> {
        let certificate = self.certificates.certificate(self.network_id, epoch.rewards_key())?;
        certificate.map(|held| Ok((secureweave::reward_receipt(self, &held.claim)?, Some(held)))).transpose()
    }

    fn reputation_table(&self, epoch: ProjectEpoch) -> Result<Option<CertifiedTable>> {
        secureweave::certified_table(self, epoch.reputation_key())
    }
}
