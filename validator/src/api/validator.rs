//! The routes that only a validator serves, and its answers to Necter's.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use axum::{Router, extract::State, response::IntoResponse, routing::get};
use quorate_proto::{Certificate, ClaimKey, Kind, Network};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{registry::Projects, rewards::RewardReceipt},
    sealed::{body::RoundBody, examine::CertifiedEpoch, round::RoundState},
};
use serde_json::{Value, json, value::RawValue};

use super::{
    ApiError, Json, Page, Paging, Path, Query, Reply,
    explorer::{self, AttestedSnapshot, Explorer, Progress},
    with_json_errors,
};
use crate::{
    archive::{Archive, RoundEntry},
    cli::member_card,
    evidence::Summary,
    hub::CertifiedTable,
    node::Node,
    records::from_json,
    secureweave,
};

type Shared = State<Arc<Node>>;

pub fn routes(node: Arc<Node>) -> Router {
    let routes = explorer::routes()
        .merge(super::interfold::routes())
        .merge(super::bundles::routes())
        .route("/v1/validator-sets/{set_id}", get(validator_set))
        .route("/v1/certificates/{kind}/{subject}", get(certificate))
        .route("/v1/modules/{address}/hbc", get(module_file))
        .route("/v1/evidence", get(evidence_list))
        .route("/v1/evidence/{id}", get(evidence))
        .route("/v1/node", get(async |State(node): Shared| Json(node.status())))
        .route("/livez", get(async || Json(json!({"status": "ok"}))))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics));
    with_json_errors(routes).with_state(node)
}

async fn validator_set(State(node): Shared, Path((set_id,)): Path<(u64,)>) -> Reply {
    let set = Some(&node.network.validators)
        .filter(|set| set.id() == set_id)
        .ok_or_else(|| ApiError::not_found("validator set"))?;
    let members: Vec<_> = set.members().iter().map(member_card).collect();
    Ok(Json(
        json!({"set_id": set_id, "active_from": set.active_from(), "validators_hash": set.hash(), "members": members}),
    ))
}

async fn certificate(State(node): Shared, Path((kind, subject)): Path<(Kind, B256)>) -> Reply<Certificate> {
    let certificate = node.certificates.certificate(node.network_id, ClaimKey { kind, subject })?;
    certificate.map(Json).ok_or_else(|| ApiError::not_found("certificate"))
}

async fn module_file(State(node): Shared, Path((address,)): Path<(B256,)>) -> Result<Vec<u8>, ApiError> {
    Ok(node.named_module(address).await?.ok_or_else(|| ApiError::not_found("module"))?.to_hbc())
}

async fn evidence_list(State(node): Shared, Query(paging): Query<Paging>) -> Reply<Page<Summary>> {
    paging.page(node.locker.newest_first(paging.from::<8>()?.as_deref()), |summary| Ok(Some(summary))).map(Json)
}

async fn evidence(State(node): Shared, Path((id,)): Path<(B256,)>) -> Reply<Box<RawValue>> {
    let file = tokio::task::block_in_place(|| node.locker.file(id))?.ok_or_else(|| ApiError::not_found("evidence"))?;
    Ok(Json(from_json(&file)?))
}

async fn readiness(State(node): Shared) -> Reply {
    let reasons = node.status().not_ready;
    if reasons.is_empty() { Ok(Json(json!({"status": "ok"}))) } else { Err(ApiError::unavailable(reasons.join("; "))) }
}

async fn metrics(State(node): Shared) -> impl IntoResponse {
    ([("content-type", "text/plain; version=0.0.4; charset=utf-8")], node.metrics_text())
}

impl Explorer for Node {
    fn network(&self) -> &Network {
        &self.network
    }

    fn archive(&self) -> &Archive {
        &self.archive
    }

    fn health(&self) -> (Option<Block>, bool) {
        let status = self.status();
        (status.duties.head, status.not_ready.is_empty())
    }

    fn projects(&self) -> Arc<Projects> {
        self.duties.lock().projects().clone()
    }

    fn attested(&self, epoch: ProjectEpoch) -> Result<Option<AttestedSnapshot>> {
        let Some(certificate) = self.certificates.certificate(self.network_id, epoch.snapshot_key())? else {
            return Ok(None);
        };
        let (body, set_hash) = (self.certificates.body(&certificate.claim)?, certificate.claim.digest);
        let mut attested =
            AttestedSnapshot::new(&self.network, &body, set_hash, secureweave::attestations(self, set_hash)?)?;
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

    fn proofs(&self, round: &RoundEntry) -> Result<Value> {
        Ok(json!({"certificate": self.certificates.certificate(self.network_id, round.slot.key())?}))
    }

    fn reward_receipt(&self, epoch: ProjectEpoch) -> Result<Option<(RewardReceipt, Option<Certificate>)>> {
        let certificate = self.certificates.certificate(self.network_id, epoch.rewards_key())?;
        certificate.map(|held| Ok((secureweave::reward_receipt(self, &held.claim)?, Some(held)))).transpose()
    }

    fn reputation_table(&self, epoch: ProjectEpoch) -> Result<Option<CertifiedTable>> {
        secureweave::certified_table(self, epoch.reputation_key())
    }
}
