//! The snapshot: who may serve a project in an epoch, and with what weight.

use alloy_primitives::{Address, B256};
use quorate_proto::{Version, ed25519::PublicKey};
use serde::{Deserialize, Serialize};

use super::{
    Code, Invalid,
    amount::Amount,
    canon::Canonical,
    epoch::{Beacon, EpochLength, beacon_value},
    params::PARAMS,
    project::subscription_id,
};

pub const MAX_ENTRIES: usize = 65_536;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Snapshot {
    pub beacon: Beacon,
    pub consensus_hash: B256,
    pub entries: Vec<Entry>,
    pub epoch: u64,
    pub epoch_secs: EpochLength,
    pub excluded: Vec<Exclusion>,
    pub min_collateral: Amount,
    pub network: String,
    pub params_hash: B256,
    pub project_id: B256,
    pub v: Version<1>,
    pub weight_cap: Amount,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Entry {
    pub binding_hash: B256,
    /// The full bond, not the capped one.
    pub collateral: Amount,
    pub node_key: PublicKey,
    pub owner: Address,
    pub payout_address: Address,
    pub reputation: u64,
    pub subscription_id: B256,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Exclusion {
    pub node_key: PublicKey,
    pub reason: Reason,
    pub subscription_id: B256,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Unbound,
    BindingMismatch,
    Faulty,
    Paused,
}

/// Its hash is the `set_hash`.
impl Canonical for Snapshot {}

impl Snapshot {
    pub fn validate(&self) -> Result<(), Invalid> {
        let refuse = Code::InvalidSnapshot;
        refuse.unless(self.entries.len() <= MAX_ENTRIES, "the snapshot has over 65536 entries")?;
        refuse
            .unless(self.beacon.value == beacon_value(self.beacon.block_hash), "`beacon.value` does not recompute")?;
        let ascending = self.entries.is_sorted_by(|a, b| a.node_key < b.node_key);
        refuse.unless(ascending, "`entries` do not strictly ascend by node key")?;
        let ascending =
            self.excluded.is_sorted_by(|a, b| (a.node_key, a.subscription_id) < (b.node_key, b.subscription_id));
        refuse.unless(ascending, "`excluded` does not strictly ascend by node key and subscription")?;
        for entry in &self.entries {
            let reputable = (PARAMS.reputation_min..=PARAMS.reputation_max).contains(&entry.reputation);
            refuse.unless(reputable, "an entry's reputation is outside 1000..10000")?;
            refuse.unless(entry.collateral >= self.min_collateral, "an entry's collateral is under the minimum")?;
            let id = subscription_id(self.project_id, entry.owner, entry.node_key);
            refuse.unless(entry.subscription_id == id, "an entry's `subscription_id` does not recompute")?;
        }
        let entries = self.entries.iter().map(|entry| entry.subscription_id);
        let mut listed: Vec<_> = entries.chain(self.excluded.iter().map(|e| e.subscription_id)).collect();
        listed.sort_unstable();
        refuse.unless(listed.is_sorted_by(|a, b| a < b), "a subscription is listed twice")
    }
}
