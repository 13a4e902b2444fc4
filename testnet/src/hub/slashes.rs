//! Verifies evidence against miners, and keeps one slash for each offence.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use quorate::{
    api::{ApiError, Json, Page, Paging, Path, Query, Reply},
    evidence::offence_id,
    records::{from_json, get_json, json},
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        Code,
        amount::Amount,
        canon::{self, Canonical},
        evidence::{Evidence, Offence},
        keys::node_id,
        params::PARAMS,
        round_id::RoundId,
    },
};
use quorate_storage::{Changes, Order};
use serde::{Deserialize, Serialize};

use super::{
    Hub,
    routes::{Shared, found},
    tables::{OFFENCES, SLASH_EVIDENCE, SLASH_ORDER, SLASHES},
};

/// Necter's `Slash`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slash {
    pub evidence_hash: B256,
    pub kind: Offence,
    pub project_id: B256,
    pub subscription_id: B256,
    pub node_id: String,
    pub status: SlashStatus,
    pub created_at: u64,
    pub round_id: RoundId,
    pub bp: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
    pub executable_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SlashStatus {
    Recorded,
    Proposed,
    Cancelled,
    Executed,
}

#[derive(Deserialize)]
struct Filter {
    project_id: Option<B256>,
    status: Option<SlashStatus>,
}

pub(super) fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/v1/slashes", post(submit))
        .route("/v1/slashes/{evidence_hash}", get(one))
        .route("/v1/explorer/slashes", get(all))
}

async fn submit(State(hub): Shared, text: Bytes) -> Result<(StatusCode, Json<Slash>), ApiError> {
    let evidence: Evidence = canon::parse_exact(&text, Code::InvalidEvidence)?;
    let (bp, stale_from) = hub.weigh(&evidence)?;
    let (_, ledger) = hub.ledger().await?;
    let (offence, mut state) = (offence_id(evidence.offence_key()), hub.state.lock());
    if let Some(first) = get_json::<B256>(&hub.db, OFFENCES, offence)? {
        return Ok((StatusCode::OK, Json(hub.slash(first)?)));
    }
    let is_fresh = state.now < stale_from && ledger.get(&evidence.subscription_id).is_some();
    Code::InvalidEvidence.unless(is_fresh, "it is stale: its epoch ended over a day ago, or the bond is withdrawn")?;
    let slash = Slash {
        evidence_hash: evidence.hash(),
        kind: evidence.kind,
        project_id: evidence.project_id,
        subscription_id: evidence.subscription_id,
        node_id: node_id(&evidence.node_key),
        status: SlashStatus::Recorded,
        created_at: state.now,
        round_id: evidence.round_id,
        bp,
        amount: None,
        executable_at: None,
        evidence: None,
    };
    let (hash, mut changes) = (slash.evidence_hash, Changes::default());
    changes.put(OFFENCES, offence, json(&hash)).put(SLASH_EVIDENCE, hash, json(&evidence));
    changes.put(SLASH_ORDER, hub.db.next_counter(SLASH_ORDER)?.to_be_bytes(), json(&hash));
    hub.db.write_synced(changes.put(SLASHES, hash, json(&slash)))?;
    state.enforce(&slash);
    Ok((StatusCode::CREATED, Json(slash)))
}

async fn one(State(hub): Shared, Path((hash,)): Path<(B256,)>) -> Reply<Slash> {
    Ok(Json(Slash { evidence: get_json(&hub.db, SLASH_EVIDENCE, hash)?, ..hub.slash(hash)? }))
}

async fn all(State(hub): Shared, Query(paging): Query<Paging>, Query(filter): Query<Filter>) -> Reply<Page<Slash>> {
    let show = |hash: Vec<u8>| {
        let slash = hub.slash(from_json(&hash)?)?;
        let matches = filter.project_id.is_none_or(|id| id == slash.project_id)
            && filter.status.is_none_or(|status| status == slash.status);
        Ok(matches.then_some(slash))
    };
    paging.page(hub.db.scan(SLASH_ORDER, &[], paging.from::<8>()?.as_deref(), Order::Descending), show).map(Json)
}

impl Hub {
    pub(super) fn slash(&self, evidence_hash: B256) -> Result<Slash, ApiError> {
        found("slash", get_json(&self.db, SLASHES, evidence_hash)?)
    }

    /// If the evidence holds: the share that it costs, and when the bond behind the vote may be gone.
    fn weigh(&self, evidence: &Evidence) -> Result<(u64, u64), ApiError> {
        evidence.verify(&self.validators_at(evidence.issued_at()))?;
        let epoch = ProjectEpoch { project_id: evidence.project_id, epoch: evidence.epoch };
        let round = self.archive.by_id(&evidence.round_id)?;
        let valid = round.map_or(Ok(None), |_| self.valid_epoch(epoch))?;
        let valid = valid.ok_or_else(|| Code::InvalidEvidence.because("this Hub sealed no such round"))?;
        // Nothing signs the subscription, and anyone can bond another's key.
        let entries = &valid.roster.snapshot.entries;
        let entry = entries.binary_search_by_key(&evidence.node_key, |entry| entry.node_key).ok();
        let is_theirs = entry.is_some_and(|index| entries[index].subscription_id == evidence.subscription_id);
        Code::InvalidEvidence.unless(is_theirs, "the subscription is not that key's in the epoch's snapshot")?;
        let end = valid.consensus.work.epoch_secs.start(epoch.epoch + 1);
        Ok((evidence.kind.slash_bp(valid.consensus.economics.slashing_bp), end + PARAMS.unbonding_secs))
    }
}
