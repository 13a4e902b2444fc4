//! Necter's read routes, in Necter's shapes, over any holder of snapshots and rounds.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use axum::{Extension, Router};
use quorate_chain::{Chronicle, Rpc};
use quorate_proto::{Certificate, Lineage, Network};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{
        binding::Binding,
        registry::{Project, ProjectVersion, Projects},
        rewards::RewardReceipt,
        round_id::RoundId,
    },
    sealed::{body::RoundBody, examine::CertifiedEpoch, round::RoundState},
};
use quorate_runtime::Module;
use tokio::sync::watch;

pub use super::committees::AttestedSnapshot;
use super::{
    ApiError, committees, epochs, events, found,
    listings::Listings,
    miners, modules, network, receipts,
    rounds::{self, Proofs},
    routes::Routes,
    search, slashes, tasks, versions,
};
use crate::{
    archive::{Archive, RoundEntry},
    hub::CertifiedTable,
};

/// A validator or a Hub. No method may keep a lock that duties need for longer than a look-up.
pub trait Explorer: Send + Sync + 'static {
    fn network(&self) -> &Network;
    fn lineage(&self) -> Arc<Lineage>;
    fn archive(&self) -> &Archive;
    fn head(&self) -> Option<Block>;
    fn is_well(&self) -> bool;
    /// Changes when a round may have ended.
    fn changes(&self) -> watch::Receiver<()>;

    fn projects(&self) -> Arc<Projects>;
    fn chronicle(&self) -> impl Future<Output = Result<Chronicle>> + Send;
    /// For look-ups that no duty should wait for.
    fn endpoints(&self) -> Result<Vec<Rpc>>;

    fn attested(&self, epoch: ProjectEpoch) -> Result<Option<AttestedSnapshot>>;
    fn certified_epoch(&self, epoch: ProjectEpoch) -> impl Future<Output = Result<Option<Arc<CertifiedEpoch>>>> + Send;
    fn binding(&self, hash: B256) -> Result<Option<Binding>>;
    fn is_paused(&self, epoch: ProjectEpoch, subscription_id: B256) -> impl Future<Output = Result<bool>> + Send;
    fn reward_receipt(&self, epoch: ProjectEpoch) -> Result<Option<(RewardReceipt, Option<Certificate>)>>;
    fn reputation_table(&self, epoch: ProjectEpoch) -> Result<Option<CertifiedTable>>;

    fn progress(&self, round: &RoundEntry) -> Result<Progress>;
    fn proofs(&self, round: &RoundEntry) -> Result<Proofs>;

    fn module(&self, address: B256) -> impl Future<Output = Result<Option<Arc<Module>>>> + Send;

    /// Tries to get and store a signed manifest that is not held.
    fn seek_manifest(&self, _: &ProjectVersion) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Only a Hub knows a round before it is sealed.
    fn unsealed(&self, _: &RoundId) -> Option<RoundEntry> {
        None
    }

    /// Only a Hub is sent outputs.
    fn output(&self, _receipt_hash: B256) -> Result<Option<String>> {
        Ok(None)
    }
}

#[allow(clippy::large_enum_variant, reason = "never stored")]
pub enum Progress {
    Open(RoundState),
    Final(RoundBody),
}

pub(super) fn project(explorer: &impl Explorer, project_id: B256) -> Result<Project, ApiError> {
    found("project", explorer.projects().get(&project_id).cloned())
}

/// The answer about an epoch of which something is not held: `otherwise`, unless there is a better reason.
pub(super) fn absent(explorer: &impl Explorer, epoch: ProjectEpoch, otherwise: ApiError) -> ApiError {
    match (project(explorer, epoch.project_id), explorer.archive().is_pruned(epoch)) {
        (Err(unknown), _) => unknown,
        (_, Ok(true)) => ApiError::not_found("epoch any more: it is past this validator's retention"),
        _ => otherwise,
    }
}

/// Chain time, or 0 before the first block.
pub(super) fn now(explorer: &impl Explorer) -> u64 {
    explorer.head().map_or(0, |head| head.timestamp)
}

pub(super) fn declared<E: Explorer>() -> Routes<Arc<E>> {
    let groups = [
        network::routes(),
        committees::routes(),
        miners::routes(),
        rounds::routes(),
        receipts::routes(),
        tasks::routes(),
        epochs::routes(),
        slashes::routes(),
        events::routes(),
        modules::routes(),
        versions::routes(),
        search::routes(),
    ];
    groups.into_iter().fold(Routes::default(), Routes::merge)
}

/// With their OpenAPI document. [`Listings::keep`] must run beside them.
pub fn routes<E: Explorer>(title: &str, listings: Arc<Listings>) -> Router<Arc<E>> {
    declared().publish(title).layer(Extension(listings))
}
