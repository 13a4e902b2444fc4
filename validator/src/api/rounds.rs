//! Rounds as Necter's explorer shows them. All validators that hold a round's certificate show it alike.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Context;
use axum::extract::State;
use quorate_rules::{
    necter::{
        canon::Canonical, finality::Finality, receipt::Receipt, roster::Committee, round_id::RoundId, task::Task,
        vote::TaskVote,
    },
    sealed::{
        body::RoundBody,
        round::{Form, RoundState, SealedRound, ballots},
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::task::block_in_place;

use super::{
    ApiError, Json, Page, Paging, Path, Query, Reply,
    explorer::{Explorer, Progress},
};
use crate::archive::RoundEntry;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, Serialize, Deserialize)]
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
    /// The result of a fallback round. This field is ours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// What the Hub did with each position. This field is ours.
    pub offers: Vec<OfferView>,
    #[serde(flatten)]
    pub proofs: Value,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OfferView {
    pub position: u32,
    pub offered_at: u64,
    /// `accepted`, `declined` or `none`.
    pub answer: String,
    pub deadline: u64,
}

#[derive(Deserialize)]
pub(super) struct Filter {
    project_id: Option<B256>,
    module: Option<B256>,
    kind: Option<String>,
    state: Option<RoundState>,
}

pub fn summarize(entry: &RoundEntry, progress: &Progress) -> RoundSummary {
    let (state, receipt, finality) = match progress {
        Progress::Open(state) => (*state, None, None),
        Progress::Final(RoundBody::Committee(record)) => {
            (RoundState::Finalized, Some((record.receipt_hash, record.gas_used)), Some(record))
        }
        Progress::Final(RoundBody::Fallback { receipt, .. }) => {
            (RoundState::Fallback, Some((receipt.hash(), receipt.gas_used)), None)
        }
    };
    RoundSummary {
        round_id: entry.round_id,
        kind: if matches!(entry.round_id, RoundId::Exec(_)) { "exec" } else { "task" }.into(),
        state,
        created_at: entry.issued_at,
        project_id: entry.slot.project_id,
        module_address: entry.module_address,
        function: entry.function.clone(),
        epoch: entry.slot.epoch,
        seq: entry.slot.seq,
        votes: entry.votes,
        receipt_hash: receipt.map(|(hash, _)| hash),
        gas_used: receipt.map(|(_, gas_used)| gas_used),
        agreeing: finality.map(|record| record.voters.len()),
        audited: finality.map(|record| record.audited),
    }
}

pub(super) async fn one<E: Explorer>(State(explorer): State<Arc<E>>, Path((id,)): Path<(String,)>) -> Reply<Round> {
    let round_id = id.trim().to_lowercase().parse().map_err(ApiError::bad_request)?;
    let entry = explorer.archive().by_id(&round_id)?.ok_or_else(|| ApiError::not_found("round"))?;
    // The draw is a convenience here, so a round is still served when its manifest cannot be had.
    let certified = match round_id {
        RoundId::Task(_) => explorer.certified_epoch(entry.slot.into()).await.ok().flatten(),
        _ => None,
    };
    let committee = certified.map(|epoch| epoch.roster.committee(entry.slot.seq.into()));
    Ok(Json(block_in_place(|| detail(&*explorer, &entry, committee))?))
}

fn detail(explorer: &impl Explorer, entry: &RoundEntry, committee: Option<Committee>) -> anyhow::Result<Round> {
    let progress = explorer.progress(entry)?;
    let mut round = Round {
        summary: summarize(entry, &progress),
        committee_size: committee.as_ref().map(|committee| committee.k_eff),
        committee,
        proofs: if matches!(progress, Progress::Final(_)) { explorer.proofs(entry)? } else { serde_json::json!({}) },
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
    let (epoch, submission) = explorer.archive().submission(entry.cursor)?;
    let sealed = submission.rounds.get(entry.index as usize).context("a round is missing from its submission")?;
    if let Form::Committee { task, transcript } = SealedRound::read(epoch.project_id, epoch.epoch, sealed)?.form {
        round.votes_detail = ballots(&task, transcript).iter().map(|ballot| ballot.to_vote(&task)).collect();
        round.task = Some(task);
        round.offers.extend(transcript.offers.iter().map(|offer| OfferView {
            position: offer.position,
            offered_at: offer.offered_at,
            answer: format!("{:?}", offer.answer()).to_lowercase(),
            deadline: offer.deadline,
        }));
    }
    Ok(round)
}

pub(super) async fn all<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Query(paging): Query<Paging>,
    Query(filter): Query<Filter>,
) -> Reply<Page<RoundSummary>> {
    block_in_place(|| page(&*explorer, &paging, filter))
}

pub(super) async fn of_project<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path((project_id,)): Path<(B256,)>,
    Query(paging): Query<Paging>,
    Query(filter): Query<Filter>,
) -> Reply<Page<RoundSummary>> {
    let page = block_in_place(|| page(&*explorer, &paging, Filter { project_id: Some(project_id), ..filter }))?;
    if page.0.items.is_empty() && explorer.projects().get(&project_id).is_none() {
        Err(ApiError::not_found("project"))
    } else {
        Ok(page)
    }
}

fn page(explorer: &impl Explorer, paging: &Paging, filter: Filter) -> Reply<Page<RoundSummary>> {
    let from = paging.from::<12>()?;
    let show = |entry| {
        let summary = summarize(&entry, &explorer.progress(&entry)?);
        let matches = filter.module.is_none_or(|module| module == summary.module_address)
            && filter.kind.as_ref().is_none_or(|kind| *kind == summary.kind)
            && filter.state.is_none_or(|state| state == summary.state);
        Ok(matches.then_some(summary))
    };
    paging.page(explorer.archive().newest_first(filter.project_id, from.as_deref()), show).map(Json)
}
