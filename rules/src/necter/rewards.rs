//! Turns an epoch's units into amounts, a Merkle root and a reward receipt.

use alloy_primitives::{Address, B256, U256, keccak256};
use quorate_proto::{Version, hash_parts, merkle::Tree, word};
use serde::{Deserialize, Serialize};

use super::{
    amount::Amount,
    canon::Canonical,
    consensus::{Consensus, Economics, RewardModel},
    epoch::EpochLength,
    keys::{Endorsement, round_message},
    round_id::RoundId,
    units::MinerUnits,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Payment {
    pub amount: Amount,
    pub miner: Address,
    pub units: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Totals {
    pub developer: Amount,
    pub gross: Amount,
    pub miner: Amount,
    pub treasury: Amount,
    pub units: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Distribution {
    pub epoch_cap: Amount,
    /// Each payment with its gross amount, before the fee split.
    pub shares: Vec<(Payment, Amount)>,
    pub totals: Totals,
}

impl Distribution {
    pub fn new(economics: &Economics, epoch_length: EpochLength, rows: &[MinerUnits]) -> Self {
        let epoch_cap = economics.daily_emission.share(epoch_length.secs(), 86_400);
        let total = rows.iter().fold(0, |sum: u64, row| sum.saturating_add(row.units));
        let at_full_price = economics.reward_per_unit.0.checked_mul(U256::from(total)).map(Amount);
        let affordable =
            at_full_price.filter(|cost| economics.reward_model == RewardModel::PerUnit && *cost <= epoch_cap);
        let (pool, split) = (affordable.unwrap_or(epoch_cap), economics.fee_split_bp);
        let share = |&MinerUnits { miner, units }| {
            let gross = pool.share(units, total);
            (Payment { amount: gross.basis_points(split.miner), miner, units }, gross)
        };
        let shares: Vec<_> = rows.iter().map(share).collect();
        let gross = Amount(shares.iter().map(|(_, gross)| gross.0).sum());
        let miner = Amount(shares.iter().map(|(payment, _)| payment.amount.0).sum());
        let developer = gross.basis_points(split.developer);
        let treasury = Amount(gross.0.saturating_sub(miner.0).saturating_sub(developer.0));
        Self { epoch_cap, shares, totals: Totals { developer, gross, miner, treasury, units: total } }
    }
}

pub fn reward_leaf(project_id: B256, epoch: u64, miner: Address, amount: Amount) -> B256 {
    keccak256(hash_parts(&[&project_id.0, &word(epoch).0, &miner.into_word().0, &amount.0.to_be_bytes::<32>()]))
}

/// Zero amounts are left out.
pub fn reward_tree(project_id: B256, epoch: u64, amounts: impl IntoIterator<Item = (Address, Amount)>) -> Tree {
    let paid = amounts.into_iter().filter(|(_, amount)| *amount > Amount::ZERO);
    Tree::new(paid.map(|(miner, amount)| reward_leaf(project_id, epoch, miner, amount)))
}

/// The hashed part of a reward receipt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Rewards {
    pub chain_id: u64,
    pub compute_units: Vec<Payment>,
    pub consensus_hash: B256,
    pub epoch_secs: EpochLength,
    pub merkle_root: B256,
    pub project_id: B256,
    pub reward_model: RewardModel,
    pub reward_token: Address,
    /// The epoch.
    pub round: u64,
    pub totals: Totals,
    pub v: Version<2>,
    pub vault_address: Address,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RewardReceipt {
    #[serde(flatten)]
    pub body: Rewards,
    pub attestations: Vec<Endorsement>,
    pub receipt_hash: B256,
}

impl Canonical for Rewards {}

impl Rewards {
    /// `rows` are capped and ascend by address.
    pub fn new(chain_id: u64, project_id: B256, epoch: u64, consensus: &Consensus, rows: &[MinerUnits]) -> Self {
        let (economics, epoch_secs) = (&consensus.economics, consensus.work.epoch_secs);
        let Distribution { shares, totals, .. } = Distribution::new(economics, epoch_secs, rows);
        let compute_units: Vec<_> = shares.into_iter().map(|(payment, _)| payment).collect();
        Self {
            chain_id,
            merkle_root: reward_tree(project_id, epoch, compute_units.iter().map(|row| (row.miner, row.amount))).root(),
            compute_units,
            consensus_hash: consensus.hash(),
            epoch_secs,
            project_id,
            reward_model: economics.reward_model,
            reward_token: economics.reward_token,
            round: epoch,
            totals,
            v: Version,
            vault_address: economics.vault,
        }
    }

    pub fn round_id(&self, attempt: u64) -> RoundId {
        RoundId::Epoch { project_id: self.project_id, epoch: self.round, attempt }
    }

    pub fn round_message(&self, attempt: u64) -> String {
        round_message("epoch", &self.round_id(attempt), self.hash(), None, None)
    }
}
