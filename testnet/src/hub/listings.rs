//! Necter's read routes for what the Hub keeps and the chain says: beacons, subscriptions, modules and manifests.

use std::sync::Arc;

use alloy_primitives::B256;
use axum::{Router, extract::State, response::IntoResponse, routing::get};
use quorate::api::{ApiError, Json, Path, Reply};
use quorate_rules::duties::ProjectEpoch;
use quorate_rules::necter::{
    amount::Amount,
    epoch::{EpochLength, beacon_value},
    keys::node_id,
    manifest::SignedManifest,
    params::PARAMS,
};
use quorate_storage::tables::MODULES;
use serde_json::json;

use super::{
    Hub,
    routes::{Shared, found},
};

pub(super) fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/v1/beacons/{epoch_secs}/{epoch}", get(beacon))
        .route("/v1/bindings/{hash}", get(async |State(hub): Shared, Path((hash,))| hub.binding(hash).map(Json)))
        .route("/v1/modules/{address}/hbc", get(module))
        .route("/v1/projects/{project_id}/manifest", get(current_manifest))
        .route("/v1/subscriptions/{subscription_id}", get(subscription))
}

async fn subscription(State(hub): Shared, Path((id,)): Path<(B256,)>) -> Reply {
    let (head, ledger) = hub.ledger().await?;
    let bond = found("bonded subscription", ledger.get(&id))?;
    let length = hub.state.lock().projects.get(&bond.project_id).map(|project| project.epoch_length);
    let epoch = ProjectEpoch { project_id: bond.project_id, epoch: found("project", length)?.epoch_at(head.timestamp) };
    let is_paused = hub.pauses_in(epoch)?.iter().any(|pause| pause.subscription_id == id.as_slice());
    let status = match bond.release_at {
        Some(release_at) if release_at <= head.timestamp => "withdrawable",
        Some(_) => "unbonding",
        None if bond.jailed => "jailed",
        None if is_paused => "paused",
        None => "active",
    };
    Ok(Json(json!({
        "subscription_id": id,
        "project_id": bond.project_id,
        "node_id": node_id(&bond.node_key),
        "owner": bond.owner,
        "status": status,
        "collateral": Amount(bond.collateral),
        "payout_address": bond.payout,
        "release_at": bond.release_at,
        "reputation": hub.table_by(epoch)?.1.of(&id),
        "pending_slashes": bond.pending_slashes.len(),
    })))
}

async fn beacon(State(hub): Shared, Path((length, epoch)): Path<(EpochLength, u64)>) -> Reply {
    let target_time = length.beacon_time(epoch, PARAMS.beacon_offset_secs);
    let block = found("beacon", hub.follower.lock().await.locate(target_time).await.ok().flatten())?.before;
    Ok(Json(json!({
        "epoch_secs": length,
        "epoch": epoch,
        "target_time": target_time,
        "block_number": block.number,
        "block_hash": block.hash,
        "value": beacon_value(block.hash),
    })))
}

async fn module(State(hub): Shared, Path((address,)): Path<(B256,)>) -> Result<impl IntoResponse, ApiError> {
    let file = found("module", hub.db.get(MODULES, address)?)?;
    Ok(([("x-manifest-address", address.to_string()), ("etag", format!("\"{address}\""))], file))
}

async fn current_manifest(State(hub): Shared, Path((project_id,)): Path<(B256,)>) -> Reply<SignedManifest> {
    let state = hub.state.lock();
    found("active project", hub.manifest_at(&state, project_id, state.now)?).map(Json)
}
