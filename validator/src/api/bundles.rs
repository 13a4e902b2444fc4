//! The routes behind `quorate export`, `committee` and `explain`.

use std::sync::Arc;

use alloy_primitives::B256;
use axum::{extract::State, http::StatusCode};
use quorate_proto::Handovers;
use quorate_rules::duties::ProjectEpoch;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::{ApiError, Json, Path, Query, Reply, explorer::absent, routes::Routes};
use crate::{
    audit::bundle::{Bundle, Part},
    explain::{self, Explanation},
    ids,
    node::Node,
};

type Shared = State<Arc<Node>>;

/// A bundle in the making holds whole submissions and snapshots while it waits for the endpoint or the Hub.
static GATHERING: Semaphore = Semaphore::const_new(2);

#[derive(Deserialize, JsonSchema)]
struct Asked {
    epoch: Option<u64>,
}

pub fn routes() -> Routes<Arc<Node>> {
    Routes::default()
        .get("/v1/handovers", "Each later validator set, certified by the one before", handovers)
        .get("/v1/bundles/rounds/{round_id}", "All that an offline audit of a round needs", round)
        .or(StatusCode::TOO_EARLY, "The round has no certificate")
        .get("/v1/bundles/epochs/{project_id}/{epoch}", "The first part of an epoch's bundle", epoch)
        .or(StatusCode::TOO_EARLY, "The epoch has no certified close")
        .get("/v1/bundles/snapshots/{project_id}/{epoch}", "A certified snapshot and its consensus object", snapshot)
        .or(StatusCode::TOO_EARLY, "The epoch has no certified snapshot")
        .get("/v1/bundles/submissions/{hash}", "One submission's part of an epoch's bundle", submission)
        .get("/v1/explain/{id}", "Answers about a round, subscription, node key, node id or owner", why)
}

async fn handovers(State(node): Shared) -> Reply<Handovers> {
    Ok(Json(node.handovers()?))
}

async fn round(State(node): Shared, Path((id,)): Path<(String,)>) -> Reply<Bundle> {
    let _turn = GATHERING.acquire().await;
    let entry = node.archive.by_id(&ids::parse(&id).map_err(ApiError::bad_request)?)?;
    let bundle = node.round_bundle(&entry.ok_or_else(|| ApiError::not_found("round"))?).await?;
    bundle.map(Json).ok_or_else(|| ApiError::too_early("the round has no certificate"))
}

async fn epoch(State(node): Shared, Path(epoch): Path<ProjectEpoch>) -> Reply<Bundle> {
    let _turn = GATHERING.acquire().await;
    node.epoch_bundle(epoch)
        .await?
        .map(Json)
        .ok_or_else(|| absent(&*node, epoch, ApiError::too_early("the epoch has no certified close")))
}

async fn snapshot(State(node): Shared, Path(epoch): Path<ProjectEpoch>) -> Reply<Bundle> {
    let _turn = GATHERING.acquire().await;
    let bundle = Some(node.snapshot_bundle(epoch).await?).filter(|bundle| bundle.snapshot.is_some());
    bundle.map(Json).ok_or_else(|| absent(&*node, epoch, ApiError::too_early("the epoch has no certified snapshot")))
}

async fn submission(State(node): Shared, Path((hash,)): Path<(B256,)>) -> Reply<Part> {
    let _turn = GATHERING.acquire().await;
    node.submission_part(hash).await?.map(Json).ok_or_else(|| ApiError::not_found("submission"))
}

async fn why(State(node): Shared, Path((id,)): Path<(String,)>, Query(asked): Query<Asked>) -> Reply<Explanation> {
    let subject = ids::parse(&id).map_err(ApiError::bad_request)?;
    let unknown = || ApiError::not_found("round, and no bond on chain has this subscription, key or owner");
    let _turn = GATHERING.acquire().await;
    explain::explain(&node, subject, asked.epoch).await?.map(Json).ok_or_else(unknown)
}
