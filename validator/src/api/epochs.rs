//! Epochs, and what each one's close gave: its reward receipt, each miner's claim, and its reputation table.

use std::sync::Arc;

use alloy_primitives::{Address, B256};
use anyhow::Result;
use axum::extract::State;
use quorate_proto::Certificate;
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        amount::Amount,
        epoch::EpochLength,
        registry::Project,
        rewards::{RewardReceipt, Totals, reward_leaf, reward_tree},
    },
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, Json, Page, Paging, Path, Query, Reply,
    explorer::{Explorer, absent, now, project},
    listings::{EpochCounts, EpochFilter, Listed, Listings},
    reply::reading,
    routes::Routes,
};
use crate::hub::CertifiedTable;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "EpochWith{P}")]
pub struct EpochView<P = Paid> {
    #[serde(flatten)]
    pub epoch: ProjectEpoch,
    /// `open`, `closed`, or `attested` once the receipt has a quorum's attestations.
    pub status: String,
    pub epoch_secs: EpochLength,
    pub starts_at: u64,
    pub ends_at: u64,
    #[serde(flatten)]
    pub counts: EpochCounts,
    #[serde(flatten)]
    pub paid: Option<P>,
}

pub type EpochSummary = EpochView<Payout>;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Payout {
    /// How many addresses earned units.
    pub miners: usize,
    pub totals: Totals,
    pub receipt_hash: B256,
    pub merkle_root: B256,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Paid {
    pub miners: usize,
    pub totals: Totals,
    pub receipt_hash: B256,
    pub merkle_root: B256,
    pub receipt: RewardReceipt,
    /// Quorate's own field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
}

/// The arguments of a vault's `claim`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RewardClaim {
    pub vault: Address,
    pub epoch: u64,
    pub miner: Address,
    pub amount: Amount,
    pub proof: Vec<B256>,
}

impl EpochView {
    /// `None` for an epoch that has not begun, that is before the project's first, or that was pruned.
    pub(super) fn read(
        explorer: &impl Explorer,
        project: &Project,
        epoch: ProjectEpoch,
        counts: EpochCounts,
    ) -> Result<Option<Self>> {
        if explorer.archive().is_pruned(epoch)? {
            return Ok(None);
        }
        let (epoch_secs, receipt) = (project.epoch_length, explorer.reward_receipt(epoch)?);
        let (starts_at, ends_at) = (epoch_secs.start(epoch.epoch), epoch_secs.start(epoch.epoch.saturating_add(1)));
        let status = match &receipt {
            Some((receipt, _)) if receipt.attestations.len() >= explorer.lineage().serving(starts_at).quorum() => {
                "attested"
            }
            Some(_) => "closed",
            None if explorer.archive().first_close(epoch)?.is_some() => "closed",
            None if starts_at <= now(explorer) && project.consensus_hash(epoch.epoch).is_some() => "open",
            None => return Ok(None),
        };
        let paid = receipt.map(|(receipt, certificate)| Paid {
            miners: receipt.body.compute_units.len(),
            totals: receipt.body.totals,
            receipt_hash: receipt.receipt_hash,
            merkle_root: receipt.body.merkle_root,
            receipt,
            certificate,
        });
        Ok(Some(Self { epoch, status: status.into(), epoch_secs, starts_at, ends_at, counts, paid }))
    }

    pub(super) fn summary(self) -> EpochSummary {
        let Self { epoch, status, epoch_secs, starts_at, ends_at, counts, paid } = self;
        let paid = paid.map(|Paid { miners, totals, receipt_hash, merkle_root, .. }| Payout {
            miners,
            totals,
            receipt_hash,
            merkle_root,
        });
        EpochView { epoch, status, epoch_secs, starts_at, ends_at, counts, paid }
    }
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default()
        .get("/v1/explorer/epochs", "Epochs, newest first", all)
        .get("/v1/projects/{project_id}/epochs", "One project's epochs, newest first", of_project::<E>)
        .get("/v1/explorer/epochs/{project_id}/{epoch}", "An epoch, with its reward receipt", one::<E>)
        .get("/v1/rewards/{project_id}/{epoch}/{address}", "The arguments of a vault's `claim`", claim::<E>)
        .get("/v1/reputations/{project_id}/{epoch}", "The reputation table as of an epoch's close", table::<E>)
}

async fn all(
    listings: Listed,
    Query(paging): Query<Paging>,
    Query(filter): Query<EpochFilter>,
) -> Reply<Page<EpochSummary>> {
    reading(|| page(&listings, &paging, &filter)).await
}

async fn of_project<E: Explorer>(
    State(explorer): State<Arc<E>>,
    listings: Listed,
    Path((project_id,)): Path<(B256,)>,
    Query(paging): Query<Paging>,
    Query(filter): Query<EpochFilter>,
) -> Reply<Page<EpochSummary>> {
    project(&*explorer, project_id)?;
    reading(|| page(&listings, &paging, &EpochFilter { project_id: Some(project_id), ..filter })).await
}

fn page(listings: &Listings, paging: &Paging, filter: &EpochFilter) -> Reply<Page<EpochSummary>> {
    let rows = listings.epochs_matching(filter, paging.from::<40>()?.as_deref(), paging.limit()?);
    paging.page(rows, |summary| Ok(Some(summary))).map(Json)
}

async fn one<E: Explorer>(
    State(explorer): State<Arc<E>>,
    listings: Listed,
    Path(epoch): Path<ProjectEpoch>,
) -> Reply<EpochView> {
    let project = project(&*explorer, epoch.project_id)?;
    let view = reading(|| EpochView::read(&*explorer, &project, epoch, listings.counts(epoch)?)).await?;
    view.map(Json).ok_or_else(|| absent(&*explorer, epoch, ApiError::not_found("epoch")))
}

async fn claim<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path((project_id, epoch, miner)): Path<(B256, u64, Address)>,
) -> Reply<RewardClaim> {
    reading(|| {
        let of = ProjectEpoch { project_id, epoch };
        let receipt = explorer.reward_receipt(of)?;
        let rewards = receipt.ok_or_else(|| absent(&*explorer, of, ApiError::not_found("reward receipt")))?.0.body;
        let amounts = || rewards.compute_units.iter().map(|row| (row.miner, row.amount));
        let amount = amounts().find(|(paid, _)| *paid == miner).map_or(Amount::ZERO, |(_, amount)| amount);
        let proof = reward_tree(project_id, epoch, amounts()).proof(reward_leaf(project_id, epoch, miner, amount));
        let proof = proof.ok_or_else(|| ApiError::not_found("payment to this address in the epoch"))?;
        Ok(Json(RewardClaim { vault: rewards.vault_address, epoch, miner, amount, proof }))
    })
    .await
}

async fn table<E: Explorer>(State(explorer): State<Arc<E>>, Path(epoch): Path<ProjectEpoch>) -> Reply<CertifiedTable> {
    let table = reading(|| explorer.reputation_table(epoch)).await?;
    table.map(Json).ok_or_else(|| absent(&*explorer, epoch, ApiError::not_found("certified table")))
}
