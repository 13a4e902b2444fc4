//! A project's versions, as the chain has them, and their signed manifests.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use axum::extract::State;
use quorate_rules::necter::{
    manifest::{Manifest, SignedManifest},
    registry::{Project, ProjectVersion},
};
use quorate_storage::{
    Db, StoreError,
    tables::{PUBLICATIONS, SIGNED_MANIFESTS},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    ApiError, Json, Page, Paging, Path, Query, Reply,
    blocks::{Blocks, Publication},
    explorer::{Explorer, now, project},
    found,
    routes::Routes,
};
use crate::records::{get_json, json};

#[derive(Serialize, JsonSchema)]
struct Version {
    version: u32,
    manifest_hash: B256,
    consensus_hash: B256,
    /// `scheduling` and `listing` are named only if both manifests are held.
    tiers_changed: Vec<&'static str>,
    status: VersionStatus,
    /// The time of its transaction, which is the first that the chain knows of it.
    submitted_at: u64,
    published_at: u64,
    publish_tx: Option<B256>,
    effective_epoch: u64,
    /// Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    signed_manifest: Option<SignedManifest>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum VersionStatus {
    Pending,
    Active,
    Superseded,
}

/// `signed` has been verified.
pub fn keep_manifest(db: &Db, signed: &SignedManifest) -> Result<(), StoreError> {
    db.put(SIGNED_MANIFESTS, signed.manifest_hash, json(signed))
}

/// A developer can register any hash, so the manifest must also be of this version.
pub(super) fn held_manifest(explorer: &impl Explorer, version: &ProjectVersion) -> Result<Option<SignedManifest>> {
    let held: Option<SignedManifest> = get_json(&explorer.archive().0, SIGNED_MANIFESTS, version.manifest_hash)?;
    let expected = (version.project_id, version.version, version.consensus_hash);
    Ok(held.filter(|signed| (signed.project_id, signed.manifest.version, signed.consensus_hash) == expected))
}

/// Its slug and its name, from the latest manifest that is held.
pub(super) fn project_names(explorer: &impl Explorer, project: &Project) -> Result<Option<(String, String)>> {
    let held = project.versions.iter().rev().find_map(|version| held_manifest(explorer, version).transpose());
    Ok(held.transpose()?.map(|SignedManifest { manifest: Manifest { slug, listing, .. }, .. }| {
        let name = listing["name"].as_str().filter(|name| !name.is_empty()).unwrap_or(&slug).into();
        (slug, name)
    }))
}

/// The last that has taken effect.
pub(super) fn in_force(project: &Project, now: u64) -> Option<&ProjectVersion> {
    project.versions.iter().rfind(|version| version.effective_epoch <= project.epoch_length.epoch_at(now))
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default()
        .get("/v1/projects/{project_id}/manifest", "The signed manifest in force, or else the first", current::<E>)
        .get("/v1/projects/{project_id}/versions", "A project's versions, newest first", all::<E>)
        .get("/v1/projects/{project_id}/versions/{version}", "One version, with its signed manifest", one::<E>)
}

async fn manifest(explorer: &impl Explorer, version: &ProjectVersion) -> Result<Option<SignedManifest>> {
    if held_manifest(explorer, version)?.is_none() {
        explorer.seek_manifest(version).await;
    }
    held_manifest(explorer, version)
}

async fn current<E: Explorer>(State(explorer): State<Arc<E>>, Path((id,)): Path<(B256,)>) -> Reply<SignedManifest> {
    let project = project(&*explorer, id)?;
    let version = found("version", in_force(&project, now(&*explorer)).or(project.versions.first()))?;
    found("signed manifest", manifest(&*explorer, version).await?).map(Json)
}

async fn all<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path((id,)): Path<(B256,)>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Version>> {
    let (project, from) = (project(&*explorer, id)?, paging.from::<4>()?);
    let rows = project.versions.iter().rev().map(|version| (version.version.to_be_bytes().to_vec(), version));
    let rows = rows.skip_while(|(place, _)| from.as_ref().is_some_and(|from| place > from)).map(Ok::<_, ApiError>);
    let (Page { items: listed, next_cursor }, mut items) =
        (paging.page(rows, |version| Ok(Some(version)))?, Vec::new());
    for version in listed {
        items.push(describe(&*explorer, &project, version).await?);
    }
    Ok(Json(Page { items, next_cursor }))
}

async fn one<E: Explorer>(State(explorer): State<Arc<E>>, Path((id, number)): Path<(B256, u32)>) -> Reply<Version> {
    let project = project(&*explorer, id)?;
    let version = found("version", project.versions.iter().find(|version| version.version == number))?;
    let signed_manifest = manifest(&*explorer, version).await?;
    Ok(Json(Version { signed_manifest, ..describe(&*explorer, &project, version).await? }))
}

async fn describe(explorer: &impl Explorer, project: &Project, version: &ProjectVersion) -> Result<Version> {
    let status = match in_force(project, now(explorer)).map(|current| current.version) {
        Some(current) if current == version.version => VersionStatus::Active,
        Some(current) if current > version.version => VersionStatus::Superseded,
        _ => VersionStatus::Pending,
    };
    let Publication { time, transaction } = publication(explorer, version).await?;
    Ok(Version {
        version: version.version,
        manifest_hash: version.manifest_hash,
        consensus_hash: version.consensus_hash,
        tiers_changed: tiers_changed(explorer, project, version)?,
        status,
        submitted_at: time,
        published_at: time,
        publish_tx: transaction,
        effective_epoch: version.effective_epoch,
        signed_manifest: None,
    })
}

fn tiers_changed(explorer: &impl Explorer, project: &Project, version: &ProjectVersion) -> Result<Vec<&'static str>> {
    let changed = match project.versions.iter().rfind(|other| other.version < version.version) {
        None => [true; 3],
        Some(before) => {
            let both = held_manifest(explorer, before)?.zip(held_manifest(explorer, version)?);
            let differ =
                |part: fn(&Manifest) -> &_| both.as_ref().is_some_and(|(a, b)| part(&a.manifest) != part(&b.manifest));
            [before.consensus_hash != version.consensus_hash, differ(|of| &of.scheduling), differ(|of| &of.listing)]
        }
    };
    Ok(["consensus", "scheduling", "listing"]
        .into_iter()
        .zip(changed)
        .filter_map(|(tier, is)| is.then_some(tier))
        .collect())
}

/// Stored once the version has taken effect, by when no reorg can move it.
async fn publication(explorer: &impl Explorer, version: &ProjectVersion) -> Result<Publication> {
    let (db, key) = (&explorer.archive().0, version.seq.to_be_bytes());
    if let Some(known) = get_json(db, PUBLICATIONS, key)? {
        return Ok(known);
    }
    let publication = Blocks::open(explorer).await?.publication(explorer.network().project_registry, version).await?;
    if version.effective_epoch.saturating_mul(version.epoch_secs) <= now(explorer) {
        db.put(PUBLICATIONS, key, json(&publication))?;
    }
    Ok(publication)
}
