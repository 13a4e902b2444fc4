//! Necter's read routes, in Necter's shapes, over any holder of snapshots and rounds.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use axum::{Router, extract::State, http::StatusCode, routing::get};
use bytes::Bytes;
use quorate_proto::{Certificate, Network};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{
        canon::Canonical,
        keys::{Endorsement, node_id},
        params::PARAMS,
        registry::Projects,
        rewards::RewardReceipt,
        roster::Committee,
    },
    sealed::{body::RoundBody, examine::CertifiedEpoch, round::RoundState},
};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{ApiError, Json, Path, Reply, epochs, rounds};
use crate::{
    archive::{Archive, RoundEntry},
    hub::CertifiedTable,
    process::unix_time,
    records::from_json,
};

pub trait Explorer: Send + Sync + 'static {
    fn network(&self) -> &Network;
    fn archive(&self) -> &Archive;
    /// The head, and whether all is well.
    fn health(&self) -> (Option<Block>, bool);
    fn projects(&self) -> Arc<Projects>;
    fn attested(&self, epoch: ProjectEpoch) -> Result<Option<AttestedSnapshot>>;
    fn certified_epoch(&self, epoch: ProjectEpoch) -> impl Future<Output = Result<Option<Arc<CertifiedEpoch>>>> + Send;
    fn progress(&self, round: &RoundEntry) -> Result<Progress>;
    /// The fields that show who stands behind a round's result.
    fn proofs(&self, round: &RoundEntry) -> Result<Value>;
    fn reward_receipt(&self, epoch: ProjectEpoch) -> Result<Option<(RewardReceipt, Option<Certificate>)>>;
    fn reputation_table(&self, epoch: ProjectEpoch) -> Result<Option<CertifiedTable>>;
}

#[allow(clippy::large_enum_variant, reason = "never stored")]
pub enum Progress {
    Open(RoundState),
    Final(RoundBody),
}

#[derive(Serialize)]
pub struct AttestedSnapshot {
    snapshot: Box<RawValue>,
    set_hash: B256,
    attestations: Vec<Endorsement>,
    pub valid: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
}

impl AttestedSnapshot {
    /// `attestations` are verified and by distinct validators.
    pub fn new(network: &Network, body: &Bytes, set_hash: B256, attestations: Vec<Endorsement>) -> Result<Self> {
        let valid = attestations.len() >= network.validators.quorum();
        Ok(Self { snapshot: from_json(body)?, set_hash, attestations, valid, certificate: None })
    }
}

pub fn routes<E: Explorer>() -> Router<Arc<E>> {
    Router::new()
        .route("/", get(descriptor::<E>))
        .route("/v1/status", get(status::<E>))
        .route("/v1/network/params", get(async || Json(json!({"params": PARAMS, "params_hash": PARAMS.hash()}))))
        .route("/v1/validators", get(validators::<E>))
        .route("/v1/committees/{project_id}/{epoch}", get(snapshot::<E>))
        .route("/v1/committees/{project_id}/{epoch}/{seq}", get(committee::<E>))
        .route("/v1/explorer/epochs/{project_id}/{epoch}", get(epochs::one::<E>))
        .route("/v1/rewards/{project_id}/{epoch}/{miner}", get(epochs::claim::<E>))
        .route("/v1/reputations/{project_id}/{epoch}", get(epochs::table::<E>))
        .route("/v1/explorer/rounds", get(rounds::all::<E>))
        .route("/v1/explorer/rounds/{round_id}", get(rounds::one::<E>))
        .route("/v1/projects/{project_id}/rounds", get(rounds::of_project::<E>))
}

fn status_word(is_well: bool) -> &'static str {
    if is_well { "ok" } else { "degraded" }
}

fn validator_list(network: &Network) -> Vec<Value> {
    network.validators.node_keys().iter().map(|key| json!({"node_id": node_id(key), "public_key": key})).collect()
}

async fn descriptor<E: Explorer>(State(explorer): State<Arc<E>>) -> ([(&'static str, &'static str); 1], Json<Value>) {
    let network = explorer.network();
    let descriptor = json!({
        "network": network.name,
        "protocol": "necter/1",
        "api": "v1",
        "runtime": "hive-wasm-v1",
        "chain": {
            "id": network.chain_id,
            "name": network.name,
            "registry": network.project_registry,
            "token": network.token,
            "contracts": {"necta": network.token, "project_registry": network.project_registry, "staking": network.staking},
        },
        "hosts": {},
        "endpoints": {"status": "/v1/status", "params": "/v1/network/params", "validators": "/v1/validators", "rounds": "/v1/explorer/rounds"},
        "validators": {"count": network.validators.members().len(), "quorum": network.validators.quorum()},
        "params_hash": PARAMS.hash(),
        "versions": {},
        "features": {"committees": true},
        "status": status_word(explorer.health().1),
        "time": unix_time(),
    });
    ([("cache-control", "public, max-age=60")], Json(descriptor))
}

async fn status<E: Explorer>(State(explorer): State<Arc<E>>) -> Json<Value> {
    let (head, is_well) = explorer.health();
    Json(json!({
        "status": status_word(is_well),
        "time": unix_time(),
        "validators": validator_list(explorer.network()),
        "chain": head.map_or(json!({}), |head| json!({"indexed_block": head.number, "head_block": head.number})),
        "committees_enabled": true,
    }))
}

async fn validators<E: Explorer>(State(explorer): State<Arc<E>>) -> Json<Value> {
    let list = validator_list(explorer.network());
    Json(json!({"count": list.len(), "quorum": explorer.network().validators.quorum(), "validators": list}))
}

fn not_attested(explorer: &impl Explorer, project_id: B256) -> ApiError {
    match explorer.projects().get(&project_id).is_some() {
        true => ApiError::new(StatusCode::TOO_EARLY, "not_attested", "the epoch has no attested snapshot"),
        false => ApiError::not_found("project"),
    }
}

async fn snapshot<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path(epoch): Path<ProjectEpoch>,
) -> Reply<AttestedSnapshot> {
    let attested = tokio::task::block_in_place(|| explorer.attested(epoch))?.filter(|attested| attested.valid);
    attested.map(Json).ok_or_else(|| not_attested(&*explorer, epoch.project_id))
}

async fn committee<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path((project_id, epoch, seq)): Path<(B256, u64, u32)>,
) -> Reply<Committee> {
    let certified = explorer.certified_epoch(ProjectEpoch { project_id, epoch }).await?;
    Ok(Json(certified.ok_or_else(|| not_attested(&*explorer, project_id))?.roster.committee(seq.into())))
}
