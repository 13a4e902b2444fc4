//! The testnet's project, which counts primes.

use alloy_primitives::Address;
use anyhow::Result;
use quorate_rules::necter::{amount::Amount, consensus::Consensus};
use quorate_runtime::Module;
use serde_json::json;

use crate::developer::Draft;

pub const SLUG: &str = "prime-counter";
pub const MIN_COLLATERAL: Amount = Amount::tokens(10);
pub const ROUND_SECS: u64 = 120;
const FUNCTIONS: [&str; 3] = ["count_primes", "stall", "trap"];

pub fn module() -> Result<Module> {
    let manifest =
        json!({"name": SLUG, "compiler": "wat", "language": "wat", "runtime": "hive-wasm-v1", "functions": FUNCTIONS});
    Ok(Module::from_parts(manifest.to_string().as_bytes(), wat::parse_str(include_str!("sample.wat"))?)?)
}

/// With no vault yet.
pub(crate) fn draft(token: Address) -> Result<Draft> {
    Ok(Draft::named("Prime counter", consensus(&module()?, token)?))
}

pub fn consensus(module: &Module, token: Address) -> Result<Consensus> {
    Ok(Consensus::from_json(&json!({
        "modules": {"worker": module.address(), "verifier": null},
        "work": {
            "class": "deterministic",
            "verification": "redundant-execution",
            "execution": "committee",
            "functions": FUNCTIONS,
            "task_source": {"kind": "api"},
            "max_gas_limit": 1_000_000_000,
            "committee": {
                "size": 5,
                "min_size": 3,
                "backups": 3,
                "weight_cap_multiple": 10,
                "selection": "collateral-reputation-sortition-v1",
            },
            "round_secs": ROUND_SECS,
            "lease_secs": 30,
            "epoch_secs": 3600,
            "dispute_window_secs": 3600,
        },
        "economics": {
            "reward_token": token,
            "vault": Address::ZERO,
            "reward_model": "per-unit",
            "reward_per_unit": Amount::wei(10_u128.pow(15)),
            "daily_emission": Amount::tokens(1000),
            "fee_split_bp": {"miner": 8500, "developer": 1000, "treasury": 500},
            "max_units_per_epoch": 1_000_000,
            "max_recipients_per_epoch": 800,
            "min_collateral": MIN_COLLATERAL,
            "slashing_bp": {"invalid_result": 1000, "missed_sla": 100},
        },
    }))?)
}
