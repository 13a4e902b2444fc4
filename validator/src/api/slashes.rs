//! Slashes, and the evidence behind each.

use std::sync::Arc;

use alloy_primitives::B256;
use quorate_rules::necter::{
    amount::Amount,
    canon::Canonical,
    evidence::{Evidence, Offence},
    keys::node_id,
    round_id::RoundId,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Json, Page, Paging, Path, Query, Reply, explorer::Explorer, found, listings::Listed, reply::reading, routes::Routes,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SlashStatus {
    Recorded,
    Proposed,
    /// No slash here has it, since disputes are off chain.
    Disputed,
    Cancelled,
    Executed,
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    project_id: Option<B256>,
    status: Option<SlashStatus>,
}

impl Slash {
    pub fn recorded(evidence: &Evidence, bp: u64, created_at: u64) -> Self {
        Self {
            evidence_hash: evidence.hash(),
            kind: evidence.kind,
            project_id: evidence.project_id,
            subscription_id: evidence.subscription_id,
            node_id: node_id(&evidence.node_key),
            status: SlashStatus::Recorded,
            created_at,
            round_id: evidence.round_id,
            bp,
            amount: None,
            executable_at: None,
            evidence: None,
        }
    }
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default().get("/v1/explorer/slashes", "Slashes, newest first", all).get(
        "/v1/slashes/{evidence_hash}",
        "A slash, with its evidence",
        one,
    )
}

async fn all(listings: Listed, Query(paging): Query<Paging>, Query(filter): Query<Filter>) -> Reply<Page<Slash>> {
    let from = paging.from::<8>()?;
    let rows = || listings.slashes_matching(filter.project_id, filter.status, from.as_deref());
    reading(|| paging.page(rows(), |slash| Ok(Some(slash)))).await.map(Json)
}

async fn one(listings: Listed, Path((hash,)): Path<(B256,)>) -> Reply<Slash> {
    Ok(Json(Slash { evidence: listings.slash_evidence(hash)?, ..found("slash", listings.slash(hash)?)? }))
}
