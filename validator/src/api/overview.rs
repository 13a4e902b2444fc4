//! Lists that keep the web page quick: the latest certificates, the projects, and a snapshot by weight.

use std::{cmp::Reverse, sync::Arc};

use alloy_primitives::B256;
use anyhow::Result;
use axum::{extract::State, http::StatusCode};
use quorate_proto::{CertifiedBatch, Kind};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{amount::Amount, keys::node_id, registry::Project, round_id::RoundId, snapshot::Exclusion},
    sealed::body::RoundBody,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    ApiError, Json, Page, Paging, Path, Query, Reply,
    explorer::{Explorer, absent, now, project},
    reply::reading,
    routes::Routes,
    versions::project_names,
};
use crate::{node::Node, records::from_json};

type Shared = State<Arc<Node>>;

const MAX_EXCLUSIONS: usize = 50;

/// One signature's claims. `kind`, `subject` and `round_id` are of the first.
#[derive(Serialize, JsonSchema)]
struct CertifiedRoot {
    root: B256,
    set_id: Option<u64>,
    signers: Vec<u32>,
    claims: usize,
    kind: Kind,
    subject: B256,
    round_id: Option<RoundId>,
}

#[derive(Serialize, JsonSchema)]
struct ProjectCard {
    project_id: B256,
    /// The developer's own text.
    name: Option<String>,
    epoch_secs: u64,
    /// The next epoch or the present one, if its snapshot is certified.
    snapshot_epoch: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Weights {
    set_hash: B256,
    /// Of its certificate.
    subject: B256,
    beacon_block: u64,
    entries: usize,
    largest_share: f64,
    excluded: usize,
    /// The first 50.
    exclusions: Vec<Exclusion>,
    #[serde(flatten)]
    page: Page<Weighed>,
}

#[derive(Serialize, JsonSchema)]
struct Weighed {
    /// From 1.
    rank: usize,
    node_id: String,
    subscription_id: B256,
    collateral: Amount,
    reputation: u64,
    /// Of the snapshot's whole weight.
    share: f64,
}

pub(super) fn routes() -> Routes<Arc<Node>> {
    Routes::default()
        .get("/v1/overview/certificates", "Certified roots with their signers, last stored first", roots)
        .get("/v1/overview/projects", "The projects on chain, by id", projects)
        .get("/v1/overview/projects/{project_id}", "A project's name and epoch length", one_project)
        .get("/v1/overview/weights/{project_id}/{epoch}", "A snapshot's miners, heaviest first", weights)
        .or(StatusCode::TOO_EARLY, "The epoch has no certified snapshot")
}

async fn roots(State(node): Shared, Query(paging): Query<Paging>) -> Reply<Page<CertifiedRoot>> {
    let (from, lineage) = (paging.from::<8>()?, node.lineage());
    let show = |CertifiedBatch { batch, validators_hash, signers, .. }| {
        let first = batch.claims()[0];
        let body = (first.kind == Kind::Round)
            .then(|| from_json::<RoundBody>(&node.certificates.body(&first)?))
            .transpose()?;
        Ok(Some(CertifiedRoot {
            root: batch.root(),
            set_id: lineage.by_hash(validators_hash).map(|set| set.id()),
            signers,
            claims: batch.claims().len(),
            kind: first.kind,
            subject: first.subject,
            round_id: body.map(|body| body.round_id()),
        }))
    };
    reading(|| paging.page(node.certificates.newest_first(from.as_deref()), show)).await.map(Json)
}

async fn projects(State(node): Shared, Query(paging): Query<Paging>) -> Reply<Page<ProjectCard>> {
    let (from, projects) = (paging.from::<32>()?.unwrap_or_default(), node.projects());
    let rows = projects
        .iter()
        .filter(|(id, _)| id.as_slice() >= from.as_slice())
        .map(|(id, project)| Ok::<_, ApiError>((id.to_vec(), (*id, project))));
    reading(|| paging.page(rows, |(id, project)| Ok(Some(card(&node, id, project)?)))).await.map(Json)
}

async fn one_project(State(node): Shared, Path((project_id,)): Path<(B256,)>) -> Reply<ProjectCard> {
    Ok(Json(card(&node, project_id, &project(&*node, project_id)?)?))
}

fn card(node: &Node, project_id: B256, project: &Project) -> Result<ProjectCard> {
    let (present, mut snapshot_epoch) = (project.epoch_length.epoch_at(now(node)), None);
    for epoch in [present, present + 1] {
        snapshot_epoch = node
            .certificates
            .claim(ProjectEpoch { project_id, epoch }.snapshot_key())?
            .map(|_| epoch)
            .or(snapshot_epoch);
    }
    Ok(ProjectCard {
        project_id,
        name: project_names(node, project)?.map(|(_, name)| name),
        epoch_secs: project.epoch_length.secs(),
        snapshot_epoch,
    })
}

async fn weights(State(node): Shared, Path(epoch): Path<ProjectEpoch>, Query(paging): Query<Paging>) -> Reply<Weights> {
    let certified = Node::certified_epoch(&node, epoch)
        .await?
        .ok_or_else(|| absent(&*node, epoch, ApiError::too_early("the epoch has no certified snapshot")))?;
    let (roster, skipped) =
        (&certified.roster, paging.from::<4>()?.and_then(|from| from.try_into().ok()).map_or(0, u32::from_be_bytes));
    let list = || {
        let mut ranked: Vec<_> = roster.weights().zip(&roster.snapshot.entries).collect();
        ranked.sort_by_key(|(weight, _)| Reverse(*weight));
        let total = ranked.iter().map(|(weight, _)| weight).sum::<u128>() as f64;
        let rows = (0_u32..)
            .zip(&ranked)
            .skip(skipped as usize)
            .map(|(place, row)| Ok::<_, ApiError>((place.to_be_bytes().to_vec(), (place, row))));
        let page = paging.page(rows, |(place, &(weight, entry))| {
            let (rank, node_id, share) = (place as usize + 1, node_id(&entry.node_key), weight as f64 / total);
            Ok(Some(Weighed {
                rank,
                node_id,
                subscription_id: entry.subscription_id,
                collateral: entry.collateral,
                reputation: entry.reputation,
                share,
            }))
        })?;
        Ok(Weights {
            set_hash: roster.set_hash,
            subject: epoch.snapshot_key().subject,
            beacon_block: roster.snapshot.beacon.block_number,
            entries: ranked.len(),
            largest_share: ranked.first().map_or(0.0, |(weight, _)| *weight as f64 / total),
            excluded: roster.snapshot.excluded.len(),
            exclusions: roster.snapshot.excluded.iter().take(MAX_EXCLUSIONS).cloned().collect(),
            page,
        })
    };
    reading(list).await.map(Json)
}
