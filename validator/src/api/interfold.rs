//! Interfold's requests as of the finalized block, and the certificates of their committees.

use std::sync::Arc;

use alloy_primitives::{Address, B256, U256};
use axum::{extract::State, http::StatusCode};
use quorate_proto::Certificate;
use quorate_rules::{
    duties::Finalized,
    interfold::{CommitteeRecord, HistoryError, claim_key},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ApiError, Json, Page, Paging, Path, Query, Reply, reply::reading, routes::Routes};
use crate::{node::Node, records::from_json};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "InterfoldState")]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// No finalized block has decided it.
    Open,
    /// Being checked, or signed and short of a quorum.
    Pending,
    Certified,
    /// No committee formed, as the rules say.
    Failed,
    /// The chain broke the rules.
    Differs,
    /// From before the validator set, or before block-hash seeds.
    Skipped,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "InterfoldRequest")]
pub struct Request {
    pub e3_id: B256,
    /// Of its certificate.
    pub subject: B256,
    pub state: Standing,
    pub request_time: Option<u64>,
    pub seed: Option<B256>,
    /// By party id; only once they are certified.
    pub members: Option<Vec<Address>>,
    pub failure_reason: Option<u8>,
    pub differences: Vec<String>,
    /// Left out of lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
}

/// In decimal or in hex.
#[derive(Deserialize, JsonSchema)]
struct E3Id(#[schemars(with = "String")] U256);

pub(super) fn routes() -> Routes<Arc<Node>> {
    Routes::default()
        .get("/v1/interfold/committees", "Interfold's requests, newest first", list)
        .or(StatusCode::NOT_FOUND, "The network file names no Interfold")
        .get("/v1/interfold/committees/{e3_id}", "One request, with its committee's certificate", one)
}

async fn list(State(node): State<Arc<Node>>, Query(paging): Query<Paging>) -> Reply<Page<Request>> {
    let history = history(&node)?.ok_or_else(still_reading)?;
    let from = paging.from::<8>()?;
    let places = history.replay.requests().iter().enumerate().rev();
    let rows = places.map(|(place, &e3_id)| ((place as u64).to_be_bytes().to_vec(), e3_id));
    let rows = rows.skip_while(|(place, _)| from.as_ref().is_some_and(|from| place > from)).map(Ok::<_, ApiError>);
    let show = |e3_id| Ok(request(&node, Some(&history), e3_id)?.map(|found| Request { certificate: None, ..found }));
    reading(|| paging.page(rows, show)).await.map(Json)
}

async fn one(State(node): State<Arc<Node>>, Path((E3Id(e3_id),)): Path<(E3Id,)>) -> Reply<Request> {
    let history = history(&node)?;
    let missing = || if history.is_some() { ApiError::not_found("request") } else { still_reading() };
    request(&node, history.as_ref(), e3_id)?.map(Json).ok_or_else(missing)
}

fn history(node: &Node) -> Result<Option<Finalized>, ApiError> {
    node.network.interfold.ok_or_else(|| ApiError::not_found("deployment: the network file names no Interfold"))?;
    Ok(node.duties.lock().interfold().cloned())
}

fn still_reading() -> ApiError {
    ApiError::unavailable("Interfold's logs are still being read")
}

/// A certificate from a peer is served even before the request is in our own history.
fn request(node: &Node, history: Option<&Finalized>, e3_id: U256) -> Result<Option<Request>, ApiError> {
    let Some(deployment) = node.network.interfold else { return Ok(None) };
    let key = claim_key(deployment.chain_id, deployment.registry, e3_id);
    let ruling = node.ruling(e3_id)?;
    let mut request = Request {
        e3_id: e3_id.into(),
        subject: key.subject,
        state: Standing::Pending,
        request_time: None,
        seed: None,
        members: None,
        failure_reason: None,
        differences: ruling.iter().flat_map(|ruling| ruling.differences.clone()).collect(),
        certificate: node.certificates.certificate(node.network_id, key)?,
    };
    if let Some(certificate) = &request.certificate {
        let CommitteeRecord { request_time, seed, members, .. } =
            from_json(&node.certificates.body(&certificate.claim)?)?;
        (request.request_time, request.seed, request.members) = (Some(request_time), Some(seed), Some(members));
        return Ok(Some(Request { state: Standing::Certified, ..request }));
    }
    let Some(history) = history.filter(|history| history.replay.requests().contains(&e3_id)) else { return Ok(None) };
    let sortition = history.sortition(e3_id);
    if let Ok(sortition) = &sortition {
        (request.request_time, request.seed) = (Some(sortition.terms.at.timestamp), sortition.seed());
        request.failure_reason = sortition.failure.map(|reason| reason.0);
    }
    request.state = match (ruling, sortition) {
        (Some(ruling), _) if ruling.differences.is_empty() => Standing::Failed,
        (Some(_), _) => Standing::Differs,
        (_, Err(HistoryError::UnknownRequest(_))) => Standing::Open,
        (_, Err(HistoryError::Unsupported)) => Standing::Skipped,
        (_, Ok(sortition)) if sortition.terms.at.timestamp < node.network.validators.active_from() => Standing::Skipped,
        (_, Ok(sortition)) if sortition.decided_at.is_none() => Standing::Open,
        _ => Standing::Pending,
    };
    Ok(Some(request))
}
