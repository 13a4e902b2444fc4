//! The routes that only a validator serves.

use std::sync::Arc;

use alloy_primitives::B256;
use axum::{
    Extension, Router,
    extract::State,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use quorate_proto::{Certificate, ClaimKey, Kind, Member};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    ApiError, Json, Page, Paging, Path, Query, Reply, bundles, explorer, for_browsers, found, interfold,
    listings::Listings,
    network::Condition,
    openapi::{Describe, Operation},
    reply::reading,
    routes::Routes,
    staked_slashes,
};
use crate::{
    cli::member_card,
    evidence::{Evidence, Summary},
    node::{Node, NodeStatus},
    records::from_json,
};

type Shared = State<Arc<Node>>;

#[derive(Serialize, JsonSchema)]
struct ValidatorSet {
    set_id: u64,
    active_from: u64,
    validators_hash: B256,
    #[schemars(with = "Vec<MemberCard>")]
    members: Vec<Value>,
}

/// What `quorate init` prints for a key.
#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only describes `member_card`")]
struct MemberCard {
    #[schemars(flatten)]
    member: Member,
    peer_id: String,
}

#[derive(Serialize, JsonSchema)]
struct EvidenceFile(#[schemars(with = "Evidence")] Box<RawValue>);

#[derive(Serialize, JsonSchema)]
struct Health {
    status: Condition,
}

struct Metrics(String);

impl IntoResponse for Metrics {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], self.0).into_response()
    }
}

impl Describe for Metrics {
    fn describe(operation: &mut Operation) {
        operation.content("text/plain", json!({"schema": {"type": "string"}}));
    }
}

/// Also starts the tasks that keep the lists.
pub fn routes(node: Arc<Node>) -> Router {
    let listings = Arc::new(Listings::new(node.db.clone()));
    tokio::spawn(listings.clone().keep(node.clone()));
    tokio::spawn(staked_slashes::follow(node.clone(), listings.clone()));
    let own = Routes::default()
        .get("/v1/validator-sets/{set_id}", "A validator set, with its BLS keys", validator_set)
        .get("/v1/certificates/{kind}/{subject}", "The certificate for a subject", certificate)
        .get("/v1/evidence", "The evidence that this validator has found, newest first", evidence_list)
        .get("/v1/evidence/{id}", "One file of evidence", evidence)
        .get("/v1/node", "What `quorate status --json` prints", status)
        .get("/livez", "Whether the process answers", async || Json(Health { status: Condition::Ok }))
        .get("/readyz", "Whether the validator can do its duties; 503 gives the reasons", readiness)
        .get("/metrics", "Metrics for Prometheus", metrics);
    let all = explorer::declared()
        .merge(interfold::routes())
        .merge(bundles::routes())
        .merge(super::overview::routes())
        .merge(own);
    super::web::with_page(for_browsers(all.publish("Quorate validator").layer(Extension(listings))).with_state(node))
}

async fn validator_set(State(node): Shared, Path((set_id,)): Path<(u64,)>) -> Reply<ValidatorSet> {
    let lineage = node.lineage();
    let set = found("validator set", lineage.by_id(set_id))?;
    let members = set.members().iter().map(member_card).collect();
    Ok(Json(ValidatorSet { set_id, active_from: set.active_from(), validators_hash: set.hash(), members }))
}

async fn certificate(State(node): Shared, Path((kind, subject)): Path<(Kind, B256)>) -> Reply<Certificate> {
    let certificate = reading(|| node.certificates.certificate(node.network_id, ClaimKey { kind, subject })).await?;
    found("certificate", certificate).map(Json)
}

async fn evidence_list(State(node): Shared, Query(paging): Query<Paging>) -> Reply<Page<Summary>> {
    paging.page(node.locker.newest_first(paging.from::<8>()?.as_deref()), |summary| Ok(Some(summary))).map(Json)
}

async fn evidence(State(node): Shared, Path((id,)): Path<(B256,)>) -> Reply<EvidenceFile> {
    reading(|| Ok(Json(EvidenceFile(from_json(&found("evidence", node.locker.file(id)?)?)?)))).await
}

async fn status(State(node): Shared) -> Json<NodeStatus> {
    Json(node.status())
}

async fn readiness(State(node): Shared) -> Reply<Health> {
    match node.status().not_ready {
        reasons if reasons.is_empty() => Ok(Json(Health { status: Condition::Ok })),
        reasons => Err(ApiError::unavailable(reasons.join("; "))),
    }
}

async fn metrics(State(node): Shared) -> Metrics {
    Metrics(node.metrics_text())
}
