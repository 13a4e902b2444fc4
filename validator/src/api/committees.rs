//! Beacons, attested snapshots, and the draws from them.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use axum::{extract::State, http::StatusCode};
use bytes::Bytes;
use quorate_proto::Certificate;
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        epoch::{Beacon, EpochLength},
        keys::Endorsement,
        params::PARAMS,
        roster::Committee,
        snapshot::Snapshot,
    },
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    ApiError, Json, Path, Reply,
    blocks::Blocks,
    explorer::{Explorer, absent, now},
    found,
    reply::reading,
    routes::Routes,
};
use crate::records::from_json;

const NOT_ATTESTED: &str = "the epoch has no attested snapshot";

#[derive(Serialize, JsonSchema)]
pub struct AttestedSnapshot {
    #[schemars(with = "Snapshot")]
    snapshot: Box<RawValue>,
    set_hash: B256,
    attestations: Vec<Endorsement>,
    pub valid: bool,
    /// Quorate's own field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
}

#[derive(Serialize, JsonSchema)]
struct EpochBeacon {
    epoch_secs: EpochLength,
    epoch: u64,
    target_time: u64,
    #[serde(flatten)]
    beacon: Beacon,
}

impl AttestedSnapshot {
    /// `attestations` are verified and by distinct validators.
    pub fn new(quorum: usize, body: &Bytes, set_hash: B256, attestations: Vec<Endorsement>) -> Result<Self> {
        let valid = attestations.len() >= quorum;
        Ok(Self { snapshot: from_json(body)?, set_hash, attestations, valid, certificate: None })
    }
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default()
        .get("/v1/beacons/{epoch_secs}/{epoch}", "An epoch's beacon, once its block is known", beacon::<E>)
        .get("/v1/committees/{project_id}/{epoch}", "An epoch's snapshot, with a quorum's attestations", snapshot::<E>)
        .or(StatusCode::TOO_EARLY, NOT_ATTESTED)
        .get("/v1/committees/{project_id}/{epoch}/{seq}", "The draw for one slot", committee::<E>)
        .or(StatusCode::TOO_EARLY, NOT_ATTESTED)
}

fn not_attested(explorer: &impl Explorer, epoch: ProjectEpoch) -> ApiError {
    absent(explorer, epoch, ApiError::too_early(NOT_ATTESTED))
}

async fn beacon<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path((epoch_secs, epoch)): Path<(EpochLength, u64)>,
) -> Reply<EpochBeacon> {
    let target_time = epoch_secs.beacon_time(epoch, PARAMS.beacon_offset_secs);
    let beacon = match reading(|| attested_beacon(&*explorer, epoch_secs, epoch)).await? {
        None if target_time <= now(&*explorer) => {
            Blocks::open(&*explorer).await?.around(target_time).await?.map(|found| Beacon::of(&found.before))
        }
        attested => attested,
    };
    Ok(Json(EpochBeacon { epoch_secs, epoch, target_time, beacon: found("beacon", beacon)? }))
}

/// Spares the endpoint a search. It is also the one that committees were drawn with, even after a deep reorg.
fn attested_beacon(explorer: &impl Explorer, length: EpochLength, epoch: u64) -> Result<Option<Beacon>> {
    #[derive(Deserialize)]
    struct Start {
        beacon: Beacon,
    }
    for (&project_id, _) in explorer.projects().iter().filter(|(_, project)| project.epoch_length == length) {
        if let Some(attested) = explorer.attested(ProjectEpoch { project_id, epoch })?.filter(|found| found.valid) {
            return Ok(Some(from_json::<Start>(attested.snapshot.get().as_bytes())?.beacon));
        }
    }
    Ok(None)
}

async fn snapshot<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path(epoch): Path<ProjectEpoch>,
) -> Reply<AttestedSnapshot> {
    let attested = reading(|| explorer.attested(epoch)).await?.filter(|attested| attested.valid);
    attested.map(Json).ok_or_else(|| not_attested(&*explorer, epoch))
}

async fn committee<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path((project_id, epoch, seq)): Path<(B256, u64, u32)>,
) -> Reply<Committee> {
    let epoch = ProjectEpoch { project_id, epoch };
    let certified = explorer.certified_epoch(epoch).await?;
    Ok(Json(certified.ok_or_else(|| not_attested(&*explorer, epoch))?.roster.committee(seq.into())))
}
