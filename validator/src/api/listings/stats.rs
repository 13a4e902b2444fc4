//! The explorer's statistics, worked out ahead of any request.

use alloy_primitives::U256;
use quorate_rules::necter::{amount::Amount, staking::Ledger};
use quorate_storage::{Changes, Order, StoreError, tables::ACTIVITY};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Listings;
use crate::records::{from_json, get_json, json};

const MINUTES_A_DAY: u64 = 1440;

/// Empty until the chain has been read.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Stats {
    #[serde(flatten)]
    pub figures: Option<Figures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collateral_bonded: Option<Amount>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Figures {
    /// Those that are registered on chain.
    pub projects_listed: usize,
    pub validators: usize,
    #[serde(flatten)]
    pub last_day: Activity,
    /// Chain time.
    pub updated_at: u64,
}

/// Of the rounds issued in some span. Units are before an epoch's caps.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    #[serde(rename = "rounds_24h")]
    pub rounds: u64,
    #[serde(rename = "rounds_finalized_24h")]
    pub finalized: u64,
    #[serde(rename = "units_24h")]
    pub units: u64,
}

impl Activity {
    fn plus(self, other: Self) -> Self {
        let (rounds, finalized) = (self.rounds + other.rounds, self.finalized + other.finalized);
        Self { rounds, finalized, units: self.units.saturating_add(other.units) }
    }
}

pub fn minute(time: u64) -> u64 {
    time / 60
}

impl Listings {
    pub(super) fn add_activity(&self, changes: &mut Changes, minute: u64, more: Activity) -> Result<(), StoreError> {
        let before: Activity = get_json(&self.db, ACTIVITY, minute.to_be_bytes())?.unwrap_or_default();
        changes.put(ACTIVITY, minute.to_be_bytes(), json(&before.plus(more)));
        Ok(())
    }

    pub(super) fn last_day(&self, now: u64) -> Result<Activity, StoreError> {
        let first = (minute(now) + 1).saturating_sub(MINUTES_A_DAY).to_be_bytes();
        let rows = self.db.scan(ACTIVITY, &[], Some(&first), Order::Ascending);
        rows.take(MINUTES_A_DAY as usize).try_fold(Activity::default(), |sum, row| Ok(sum.plus(from_json(&row?.1)?)))
    }

    pub(super) fn count_collateral(&self, ledger: &Ledger) {
        let total = ledger.iter().fold(U256::ZERO, |sum, (_, bond)| sum.saturating_add(bond.collateral));
        self.stats.lock().collateral_bonded = Some(Amount(total));
    }
}
