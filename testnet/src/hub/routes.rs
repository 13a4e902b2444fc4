//! The Hub's HTTP routes for clients, validators, miners and drills.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State, WebSocketUpgrade},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::IntoResponse,
    routing::{get, post},
};
use quorate::{
    api::{
        ApiError, Json, Path, Query, Reply,
        explorer::{self, AttestedSnapshot, Explorer},
        for_browsers, found, tasks,
    },
    hub::MAX_BINDINGS_PER_REQUEST,
    process::unix_time,
    seals::Place,
};
use quorate_proto::evidence::DocumentKind;
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{binding::Binding, manifest::SignedManifest, request::NodeRequest},
};
use quorate_runtime::MAX_HBC_BYTES;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::task::block_in_place;

use super::{Hub, TaskView, slashes, tables::PROPOSALS};
use crate::relay;

const MAX_TABLE_BYTES: usize = 64 << 20;

pub(super) type Shared = State<Arc<Hub>>;

type Wait = tasks::Wait<120>;

pub(super) fn all(hub: Arc<Hub>, drills: bool) -> Router {
    let add_module = async |State(hub): Shared, file: Bytes| {
        hub.add_module(&file).map(|address| Json(json!({"manifest_address": address})))
    };
    let link = async |State(hub): Shared, upgrade: WebSocketUpgrade| {
        upgrade.max_message_size(relay::MAX_FRAME_BYTES).on_upgrade(|socket| hub.serve_link(socket))
    };
    let routes = explorer::routes("The read routes of Quorate's testnet Hub", hub.listings.clone())
        .route("/v1/slashes", post(slashes::submit))
        .route("/v1/bindings", post(async |State(hub): Shared, text: Bytes| hub.add_binding(&text).map(Json)))
        .route("/v1/modules", post(add_module))
        .route("/v1/projects", post(async |State(hub): Shared, text: Bytes| hub.add_manifest(&text).map(Json)))
        .route(
            "/v1/projects/{project_id}/tasks",
            post(move |hub, project, wait, headers, text| {
                submit(hub, project, wait, (!drills).then_some(headers), text)
            }),
        )
        .route("/v1/nodes/bindings", post(bindings))
        .route("/v1/nodes/committee-sets/{project_id}/{epoch}", get(snapshot).post(attest))
        .route("/v1/nodes/manifests/{consensus_hash}", get(manifest))
        .route("/v1/nodes/proposals/{project_id}/{epoch}", get(proposal))
        .route("/v1/nodes/submissions/{cursor}", get(submission))
        .route("/v1/nodes/closes/{cursor}", get(close))
        .route("/v1/nodes/sealed/{hash}", get(sealed))
        .route("/v1/nodes/epoch-receipts", post(receipt))
        .route("/v1/nodes/reputations", post(table).layer(DefaultBodyLimit::max(MAX_TABLE_BYTES)))
        .route("/v1/pauses", post(pause))
        .route("/testnet/next-seq/{project_id}/{epoch}", get(next_seq))
        .route("/v1/nodes/votes", post(votes))
        .route(relay::PATH, get(link))
        .route("/testnet/activity", get(async |State(hub): Shared| Json(hub.activity())))
        .layer(DefaultBodyLimit::max(MAX_HBC_BYTES));
    let routes = if drills { routes.route("/testnet/faults", post(set_faults)) } else { routes };
    for_browsers(routes).with_state(hub)
}

fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(text).map_err(ApiError::bad_request)
}

async fn manifest(State(hub): Shared, Path((consensus_hash,)): Path<(B256,)>) -> Reply<SignedManifest> {
    found("manifest", hub.manifest(consensus_hash)?).map(Json)
}

/// With no `headers`, anyone may.
async fn submit(
    State(hub): Shared,
    Path((project_id,)): Path<(B256,)>,
    Query(wait): Query<Wait>,
    headers: Option<HeaderMap>,
    text: Bytes,
) -> Result<(StatusCode, Json<TaskView>), ApiError> {
    let task = parse(&text)?;
    headers.map_or(Ok(()), |headers| hub.require_developer(project_id, &task, &headers, &text))?;
    let round_id = hub.submit(project_id, &task)?;
    let view = tasks::follow(&*hub, round_id, wait).await?;
    Ok((if view.has_ended() { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(view)))
}

async fn bindings(State(hub): Shared, text: Bytes) -> Reply<Vec<Binding>> {
    let hashes: Vec<B256> = parse(&text)?;
    if hashes.len() > MAX_BINDINGS_PER_REQUEST {
        return Err(ApiError::bad_request(format!("ask for at most {MAX_BINDINGS_PER_REQUEST} bindings")));
    }
    hashes.into_iter().map(|hash| found("binding", hub.binding(hash)?)).collect::<Result<_, _>>().map(Json)
}

async fn snapshot(State(hub): Shared, Path(epoch): Path<ProjectEpoch>) -> Result<impl IntoResponse, ApiError> {
    Ok(([("content-type", "application/json; charset=utf-8")], found("snapshot", hub.proposed(epoch)?)?.1))
}

async fn proposal(State(hub): Shared, Path(epoch): Path<ProjectEpoch>) -> Result<Vec<u8>, ApiError> {
    found("proposal", hub.db.get(PROPOSALS, epoch.snapshot_key().subject)?)
}

async fn submission(
    State(hub): Shared,
    Path((cursor,)): Path<(u64,)>,
    Query(wait): Query<Wait>,
) -> Result<Bytes, ApiError> {
    hub.await_sealed(wait, DocumentKind::Submission, cursor).await
}

async fn close(State(hub): Shared, Path((cursor,)): Path<(u64,)>, Query(wait): Query<Wait>) -> Result<Bytes, ApiError> {
    hub.await_sealed(wait, DocumentKind::Close, cursor).await
}

async fn sealed(State(hub): Shared, Path((hash,)): Path<(B256,)>) -> Result<Bytes, ApiError> {
    found("sealed document", hub.archive.seals().by_hash(hash)?)
}

async fn receipt(State(hub): Shared, uri: Uri, headers: HeaderMap, text: Bytes) -> Result<impl IntoResponse, ApiError> {
    hub.require_validator(&uri, &headers, &text)?;
    let (receipt_hash, counted, quorum) = block_in_place(|| hub.add_receipt(&text))?;
    let answer =
        json!({"status": "queued", "receipt_hash": receipt_hash, "attestations_counted": counted, "quorum": quorum});
    Ok((StatusCode::ACCEPTED, Json(answer)))
}

async fn table(State(hub): Shared, text: Bytes) -> Reply {
    block_in_place(|| hub.add_table(&text))?;
    Ok(Json(json!({"status": "accepted"})))
}

async fn pause(State(hub): Shared, text: Bytes) -> Reply {
    let pause = parse(&text)?;
    hub.add_pause(&pause, &hub.ledger().await?.1)?;
    Ok(Json(json!({"status": "accepted"})))
}

async fn next_seq(State(hub): Shared, Path(epoch): Path<ProjectEpoch>) -> Reply<u32> {
    Ok(Json(hub.next_seq(epoch)?))
}

async fn attest(
    State(hub): Shared,
    Path(epoch): Path<ProjectEpoch>,
    uri: Uri,
    headers: HeaderMap,
    text: Bytes,
) -> Reply<AttestedSnapshot> {
    hub.require_validator(&uri, &headers, &text)?;
    hub.add_attestation(epoch, &text).map(Json)
}

async fn votes(State(hub): Shared, uri: Uri, headers: HeaderMap, text: Bytes) -> Reply {
    hub.require_validator(&uri, &headers, &text)?;
    block_in_place(|| hub.add_votes(&text))?;
    Ok(Json(json!({"status": "accepted"})))
}

async fn set_faults(State(hub): Shared, text: Bytes) -> Reply<()> {
    hub.state.lock().faults = parse(&text)?;
    Ok(Json(()))
}

impl Hub {
    async fn await_sealed(&self, wait: Wait, kind: DocumentKind, cursor: u64) -> Result<Bytes, ApiError> {
        let read = || Ok(self.archive.seals().at(&Place::numbered(kind, cursor))?);
        found("sealed document", wait.until(self.changes(), read, Option::is_some).await?)
    }

    fn require_validator(&self, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Result<(), ApiError> {
        let request = NodeRequest { method: Method::POST.as_str(), path: uri.path(), body };
        let signer = request.signer(|name| headers.get(name)?.to_str().ok(), unix_time())?;
        let refusal = || ApiError::new(StatusCode::FORBIDDEN, "forbidden", "the request is not signed by a validator");
        self.sets.lineage().node_keys().contains(&signer).then_some(()).ok_or_else(refusal)
    }
}
