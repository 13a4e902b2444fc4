//! What an epoch's close gave: its reward receipt, each miner's claim, and its reputation table.

use std::sync::Arc;

use alloy_primitives::{Address, B256};
use axum::extract::State;
use quorate_proto::Certificate;
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        amount::Amount,
        epoch::EpochLength,
        rewards::{RewardReceipt, Totals, reward_leaf, reward_tree},
    },
};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::{ApiError, Json, Path, Reply, explorer::Explorer};
use crate::hub::CertifiedTable;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EpochView {
    #[serde(flatten)]
    pub epoch: ProjectEpoch,
    /// `open`, `closed`, or `attested` once the receipt has a quorum's attestations.
    pub status: String,
    pub epoch_secs: EpochLength,
    pub starts_at: u64,
    pub ends_at: u64,
    #[serde(flatten)]
    pub paid: Option<Paid>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Paid {
    pub miners: usize,
    pub totals: Totals,
    pub receipt_hash: B256,
    pub merkle_root: B256,
    pub receipt: RewardReceipt,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
}

/// The arguments of a vault's `claim`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RewardClaim {
    pub vault: Address,
    pub epoch: u64,
    pub miner: Address,
    pub amount: Amount,
    pub proof: Vec<B256>,
}

pub(super) async fn one<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path(epoch): Path<ProjectEpoch>,
) -> Reply<EpochView> {
    let projects = explorer.projects();
    let project = projects.get(&epoch.project_id).ok_or_else(|| ApiError::not_found("project"))?;
    let (length, now) = (project.epoch_length, explorer.health().0.map_or(0, |head| head.timestamp));
    let (starts_at, receipt) = (length.start(epoch.epoch), block_in_place(|| explorer.reward_receipt(epoch))?);
    let quorum = explorer.network().validators.quorum();
    let status = match &receipt {
        Some((receipt, _)) if receipt.attestations.len() >= quorum => "attested",
        Some(_) => "closed",
        None if explorer.archive().first_close(epoch)?.is_some() => "closed",
        None if starts_at <= now && project.consensus_hash(epoch.epoch).is_some() => "open",
        None => return Err(ApiError::not_found("epoch")),
    };
    let paid = receipt.map(|(receipt, certificate)| Paid {
        miners: receipt.body.compute_units.len(),
        totals: receipt.body.totals,
        receipt_hash: receipt.receipt_hash,
        merkle_root: receipt.body.merkle_root,
        receipt,
        certificate,
    });
    let ends_at = starts_at.saturating_add(length.secs());
    Ok(Json(EpochView { epoch, status: status.into(), epoch_secs: length, starts_at, ends_at, paid }))
}

pub(super) async fn claim<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path((project_id, epoch, miner)): Path<(B256, u64, Address)>,
) -> Reply<RewardClaim> {
    block_in_place(|| {
        let receipt = explorer.reward_receipt(ProjectEpoch { project_id, epoch })?;
        let rewards = receipt.ok_or_else(|| ApiError::not_found("reward receipt"))?.0.body;
        let amounts = || rewards.compute_units.iter().map(|row| (row.miner, row.amount));
        let amount = amounts().find(|(paid, _)| *paid == miner).map_or(Amount::ZERO, |(_, amount)| amount);
        let proof = reward_tree(project_id, epoch, amounts()).proof(reward_leaf(project_id, epoch, miner, amount));
        let proof = proof.ok_or_else(|| ApiError::not_found("payment to this address in the epoch"))?;
        Ok(Json(RewardClaim { vault: rewards.vault_address, epoch, miner, amount, proof }))
    })
}

pub(super) async fn table<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path(epoch): Path<ProjectEpoch>,
) -> Reply<CertifiedTable> {
    block_in_place(|| explorer.reputation_table(epoch))?.map(Json).ok_or_else(|| ApiError::not_found("certified table"))
}
