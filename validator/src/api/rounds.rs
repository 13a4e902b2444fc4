//! Rounds as Necter's explorer shows them. All validators that hold a round's certificate show it alike.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use axum::extract::State;
use quorate_proto::Certificate;
use quorate_rules::{
    necter::{
        canon::Canonical,
        execution::ExecVote,
        finality::{Finality, FinalityVote},
        receipt::Receipt,
        roster::Committee,
        round_id::RoundId,
        task::Task,
        vote::TaskVote,
    },
    sealed::{
        body::RoundBody,
        round::{Form, RoundState, ballots},
    },
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    ApiError, Json, Page, Paging, Path, Query, Reply,
    explorer::{Explorer, Progress, project},
    found,
    listings::{Listed, Listings, RoundFilter},
    reply::reading,
    routes::Routes,
};
use crate::archive::RoundEntry;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RoundSummary {
    pub round_id: RoundId,
    pub kind: String,
    pub state: RoundState,
    pub created_at: u64,
    pub project_id: B256,
    pub module_address: B256,
    pub function: String,
    pub epoch: u64,
    pub seq: u32,
    pub votes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt_hash: Option<B256>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gas_used: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agreeing: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audited: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    #[serde(flatten)]
    pub summary: RoundSummary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub committee: Option<Committee>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub committee_size: Option<usize>,
    pub votes_detail: Vec<TaskVote>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finality: Option<Finality>,
    /// The result of a fallback round. Quorate's own field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// What the Hub did with each position. Quorate's own field.
    pub offers: Vec<OfferView>,
    #[serde(flatten)]
    #[schemars(with = "Proofs")]
    pub proofs: Value,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OfferView {
    pub position: u32,
    pub offered_at: u64,
    /// `accepted`, `declined` or `none`.
    pub answer: String,
    pub deadline: u64,
}

/// Who stands behind a round's result: a validator has a certificate, and a Hub has the validators' votes.
#[derive(Default, Serialize, JsonSchema)]
pub struct Proofs {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finality_votes: Vec<FinalityVote>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exec_votes: Vec<ExecVote>,
}

/// The part of a summary that changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub state: RoundState,
    /// The receipt's hash and gas.
    pub receipt: Option<(B256, u64)>,
    /// How many miners agreed, and whether it was audited.
    pub record: Option<(usize, bool)>,
}

impl From<&Progress> for Outcome {
    fn from(progress: &Progress) -> Self {
        let (state, receipt, record) = match progress {
            Progress::Open(state) => (*state, None, None),
            Progress::Final(RoundBody::Committee(Finality { receipt_hash, gas_used, voters, audited, .. })) => {
                (RoundState::Finalized, Some((*receipt_hash, *gas_used)), Some((voters.len(), *audited)))
            }
            Progress::Final(RoundBody::Fallback { receipt, .. }) => {
                (RoundState::Fallback, Some((receipt.hash(), receipt.gas_used)), None)
            }
        };
        Self { state, receipt, record }
    }
}

pub(super) fn summarize(entry: &RoundEntry, Outcome { state, receipt, record }: Outcome) -> RoundSummary {
    let ((receipt_hash, gas_used), (agreeing, audited)) = (receipt.unzip(), record.unzip());
    RoundSummary {
        round_id: entry.round_id,
        kind: if entry.is_fallback() { "exec" } else { "task" }.into(),
        state,
        created_at: entry.issued_at,
        project_id: entry.slot.project_id,
        module_address: entry.module_address,
        function: entry.function.clone(),
        epoch: entry.slot.epoch,
        seq: entry.slot.seq,
        votes: entry.votes,
        receipt_hash,
        gas_used,
        agreeing,
        audited,
    }
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default()
        .get("/v1/explorer/rounds", "Rounds, newest first", all::<E>)
        .get("/v1/explorer/rounds/{round_id}", "A round with its task, draw, votes and result", one::<E>)
        .get("/v1/projects/{project_id}/rounds", "One project's rounds, newest first", of_project::<E>)
}

/// Necter has ids of kinds that no round here has, so those are unknown and not malformed.
pub(super) fn round_id(pasted: &str) -> Result<RoundId, ApiError> {
    found("round", Some(pasted).filter(|id| !id.starts_with("reward:")))?.parse().map_err(ApiError::bad_request)
}

async fn one<E: Explorer>(State(explorer): State<Arc<E>>, Path((id,)): Path<(String,)>) -> Reply<Round> {
    let entry = found("round", explorer.archive().by_id(&round_id(&id)?)?)?;
    // The draw is a convenience here, so a round is still served when its manifest cannot be had.
    let certified = match entry.is_fallback() {
        true => None,
        false => explorer.certified_epoch(entry.slot.into()).await.ok().flatten(),
    };
    let committee = certified.map(|epoch| epoch.roster.committee(entry.slot.seq.into()));
    Ok(Json(reading(|| detail(&*explorer, &entry, committee)).await?))
}

pub(super) fn detail(explorer: &impl Explorer, entry: &RoundEntry, committee: Option<Committee>) -> Result<Round> {
    let progress = explorer.progress(entry)?;
    let proofs = if matches!(progress, Progress::Final(_)) { explorer.proofs(entry)? } else { Proofs::default() };
    let mut round = Round {
        summary: summarize(entry, (&progress).into()),
        committee_size: committee.as_ref().map(|committee| committee.k_eff),
        committee,
        proofs: json!(proofs),
        task: None,
        votes_detail: Vec::new(),
        finality: None,
        receipt: None,
        offers: Vec::new(),
    };
    match progress {
        Progress::Final(RoundBody::Committee(finality)) => round.finality = Some(finality),
        Progress::Final(RoundBody::Fallback { receipt, .. }) => round.receipt = Some(receipt),
        Progress::Open(_) => {}
    }
    explorer.archive().with_round(entry, |sealed| {
        if let Form::Committee { task, transcript } = sealed.form {
            round.votes_detail = ballots(&task, transcript).iter().map(|ballot| ballot.to_vote(&task)).collect();
            round.task = Some(task);
            round.offers.extend(transcript.offers.iter().map(|offer| OfferView {
                position: offer.position,
                offered_at: offer.offered_at,
                answer: format!("{:?}", offer.answer()).to_lowercase(),
                deadline: offer.deadline,
            }));
        }
    })?;
    Ok(round)
}

async fn all<E: Explorer>(
    State(explorer): State<Arc<E>>,
    listings: Listed,
    Query(paging): Query<Paging>,
    Query(filter): Query<RoundFilter>,
) -> Reply<Page<RoundSummary>> {
    reading(|| page(&*explorer, &listings, &paging, &filter)).await
}

async fn of_project<E: Explorer>(
    State(explorer): State<Arc<E>>,
    listings: Listed,
    Path((project_id,)): Path<(B256,)>,
    Query(paging): Query<Paging>,
    Query(filter): Query<RoundFilter>,
) -> Reply<Page<RoundSummary>> {
    let filter = RoundFilter { project_id: Some(project_id), ..filter };
    let page = reading(|| page(&*explorer, &listings, &paging, &filter)).await?;
    if page.0.items.is_empty() {
        project(&*explorer, project_id)?;
    }
    Ok(page)
}

fn page(
    explorer: &impl Explorer,
    listings: &Listings,
    paging: &Paging,
    filter: &RoundFilter,
) -> Reply<Page<RoundSummary>> {
    let from = paging.from::<12>()?;
    paging
        .page(listings.rounds(explorer, filter, from.as_deref(), paging.limit()?), |summary| Ok(Some(summary)))
        .map(Json)
}
