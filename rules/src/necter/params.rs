//! Network parameters. Every snapshot holds their hash, so settings of our own stay out.

use serde::{Deserialize, Serialize};

use super::{amount::Amount, canon::Canonical};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Params {
    pub accept_secs: u64,
    pub activation_delay_secs: u64,
    pub attempt_secs: u64,
    pub audit_bp: u64,
    pub beacon_offset_secs: u64,
    pub committee_max_backups: u64,
    pub committee_max_size: u64,
    pub committee_min_size: u64,
    pub dispute_window_secs_max: u64,
    pub dispute_window_secs_min: u64,
    pub gas_per_unit: u64,
    pub max_skew: u64,
    pub min_collateral_floor: Amount,
    pub relay_max_control_bytes: u64,
    pub relay_max_frame_bytes: u64,
    pub reputation_initial: u64,
    pub reputation_max: u64,
    pub reputation_min: u64,
    pub settle: u64,
    pub slash_equivocation_bp: u64,
    pub slash_invalid_result_bp_max: u64,
    pub slash_missed_sla_bp_max: u64,
    pub snapshot_lead_secs: u64,
    pub treasury_bp_min: u64,
    pub unbonding_secs: u64,
    pub unbonding_secs_min: u64,
    pub vault_challenge_secs: u64,
    pub weight_unit_wei: Amount,
}

impl Canonical for Params {}

/// The values of Necter's testnet, which every Quorate network uses.
pub const PARAMS: Params = Params {
    accept_secs: 10,
    activation_delay_secs: 3600,
    attempt_secs: 120,
    audit_bp: 1000,
    beacon_offset_secs: 960,
    committee_max_backups: 16,
    committee_max_size: 31,
    committee_min_size: 3,
    dispute_window_secs_max: 604_800,
    dispute_window_secs_min: 3600,
    gas_per_unit: 1_000_000,
    max_skew: 300,
    min_collateral_floor: Amount::wei(1_000_000_000_000_000_000),
    relay_max_control_bytes: 65_536,
    relay_max_frame_bytes: 2_097_152,
    reputation_initial: 5000,
    reputation_max: 10_000,
    reputation_min: 1000,
    settle: 120,
    slash_equivocation_bp: 10_000,
    slash_invalid_result_bp_max: 5000,
    slash_missed_sla_bp_max: 500,
    snapshot_lead_secs: 300,
    treasury_bp_min: 0,
    unbonding_secs: 86_400,
    unbonding_secs_min: 86_400,
    vault_challenge_secs: 3600,
    weight_unit_wei: Amount::wei(1_000_000_000_000_000),
};
