//! A project's consensus object: the part of its manifest that the chain pins.

use alloy_primitives::{Address, B256, U256};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Code, Invalid,
    amount::Amount,
    canon::{self, Canonical},
    epoch::EpochLength,
    params::PARAMS,
    sortition::CommitteeShape,
    task::MAX_GAS_LIMIT,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Consensus {
    pub economics: Economics,
    pub modules: Modules,
    pub work: Work,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Economics {
    pub daily_emission: Amount,
    pub fee_split_bp: FeeSplit,
    pub max_recipients_per_epoch: u64,
    pub max_units_per_epoch: u64,
    pub min_collateral: Amount,
    pub reward_model: RewardModel,
    pub reward_per_unit: Amount,
    pub reward_token: Address,
    pub slashing_bp: Slashing,
    pub vault: Address,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FeeSplit {
    pub developer: u64,
    pub miner: u64,
    pub treasury: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RewardModel {
    PerUnit,
    EpochPool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Slashing {
    pub invalid_result: u64,
    pub missed_sla: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Modules {
    /// Always null.
    pub verifier: (),
    pub worker: B256,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Work {
    pub class: String,
    pub committee: CommitteeRules,
    pub dispute_window_secs: u64,
    pub epoch_secs: EpochLength,
    pub execution: String,
    pub functions: Vec<String>,
    pub lease_secs: u64,
    pub max_gas_limit: u64,
    pub round_secs: u64,
    pub task_source: TaskSource,
    pub verification: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CommitteeRules {
    pub backups: usize,
    pub min_size: usize,
    pub selection: String,
    pub size: usize,
    pub weight_cap_multiple: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum TaskSource {
    Api,
    Schedule { function: String, gas_limit: u64, interval_secs: u64 },
}

impl Canonical for Consensus {
    /// Sorted afresh, since a schedule's `kind` is not its first key.
    fn canonical(&self) -> Vec<u8> {
        let mut value = serde_json::json!(self);
        value.sort_all_objects();
        value.to_string().into_bytes()
    }
}

impl Consensus {
    pub fn from_json(value: &Value) -> Result<Self, Invalid> {
        let consensus: Self = canon::exact(value, Code::InvalidManifest)?;
        consensus.work.validate()?;
        consensus.economics.validate()?;
        Ok(consensus)
    }

    pub fn weight_cap(&self) -> Amount {
        Amount(self.economics.min_collateral.0.saturating_mul(U256::from(self.work.committee.weight_cap_multiple)))
    }

    pub fn shape(&self) -> CommitteeShape {
        let CommitteeRules { size, min_size, backups, .. } = self.work.committee;
        CommitteeShape { size, min_size, backups }
    }
}

pub fn is_function_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn within(key: &str, value: u64, min: u64, max: u64) -> Result<(), Invalid> {
    Code::InvalidManifest.unless((min..=max).contains(&value), &format!("`{key}` is {value}, outside {min}..{max}"))
}

impl Work {
    fn validate(&self) -> Result<(), Invalid> {
        let committee = &self.committee;
        for (key, found, only) in [
            ("class", &self.class, "deterministic"),
            ("verification", &self.verification, "redundant-execution"),
            ("execution", &self.execution, "committee"),
            ("selection", &committee.selection, "collateral-reputation-sortition-v1"),
        ] {
            Code::InvalidManifest.unless(found == only, &format!("`{key}` must be \"{only}\""))?;
        }
        within("the number of functions", self.functions.len() as u64, 1, 64)?;
        let named = self.functions.is_sorted_by(|a, b| a < b) && self.functions.iter().all(|f| is_function_name(f));
        Code::InvalidManifest.unless(named, "`functions` must be function names, strictly ascending")?;
        within("max_gas_limit", self.max_gas_limit, 1, MAX_GAS_LIMIT)?;
        within("round_secs", self.round_secs, 10, 600)?;
        within("lease_secs", self.lease_secs, 5, self.round_secs)?;
        let (shortest, longest) = (PARAMS.dispute_window_secs_min, PARAMS.dispute_window_secs_max);
        within("dispute_window_secs", self.dispute_window_secs, shortest, longest)?;
        within("size", committee.size as u64, PARAMS.committee_min_size, PARAMS.committee_max_size)?;
        within("min_size", committee.min_size as u64, PARAMS.committee_min_size, committee.size as u64)?;
        within("backups", committee.backups as u64, 0, PARAMS.committee_max_backups)?;
        within("weight_cap_multiple", committee.weight_cap_multiple, 1, 100)?;
        if let TaskSource::Schedule { function, gas_limit, interval_secs } = &self.task_source {
            Code::InvalidManifest.unless(self.functions.contains(function), "the scheduled function is not listed")?;
            within("gas_limit", *gas_limit, 1, canon::MAX_INTEGER)?;
            within("interval_secs", *interval_secs, 10, 3600)?;
        }
        Ok(())
    }
}

impl Economics {
    fn validate(&self) -> Result<(), Invalid> {
        let refuse = Code::InvalidManifest;
        let is_pool = self.reward_model == RewardModel::EpochPool;
        refuse
            .unless(is_pool == (self.reward_per_unit == Amount::ZERO), "`reward_per_unit` is 0 exactly for a pool")?;
        refuse.unless(self.daily_emission > Amount::ZERO, "`daily_emission` must be above 0")?;
        let collateral = PARAMS.min_collateral_floor..=Amount::tokens(1_000_000);
        refuse.unless(collateral.contains(&self.min_collateral), "`min_collateral` is outside 10^18..10^24")?;
        within("max_units_per_epoch", self.max_units_per_epoch, 1, 1_000_000_000)?;
        within("max_recipients_per_epoch", self.max_recipients_per_epoch, 1, 10_000)?;
        let FeeSplit { developer, miner, treasury } = self.fee_split_bp;
        within("miner", miner, 5000, 10_000)?;
        within("developer", developer, 0, 5000)?;
        within("treasury", treasury, PARAMS.treasury_bp_min, 5000)?;
        refuse.unless(miner + developer + treasury == 10_000, "`fee_split_bp` must sum to 10000")?;
        within("invalid_result", self.slashing_bp.invalid_result, 0, PARAMS.slash_invalid_result_bp_max)?;
        within("missed_sla", self.slashing_bp.missed_sla, 0, PARAMS.slash_missed_sla_bp_max)
    }
}
