//! The compute units that an epoch's final rounds earn.

use std::{cmp::Reverse, collections::BTreeMap};

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use super::finality::Finality;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct MinerUnits {
    pub miner: Address,
    pub units: u64,
}

/// Units by payout address, before any cap.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Earnings(BTreeMap<Address, u64>);

impl Earnings {
    pub fn add(&mut self, record: &Finality, gas_per_unit: u64) {
        let units = record.gas_used.div_ceil(gas_per_unit.max(1)).max(1);
        for voter in &record.voters {
            let earned = self.0.entry(voter.payout_address).or_default();
            *earned = earned.saturating_add(units);
        }
    }

    /// Keeps the largest earners, then scales them down to the total allowed. A cap of 0 is no cap.
    pub fn capped(&self, max_recipients: u64, max_units: u64) -> Vec<MinerUnits> {
        let mut rows: Vec<_> = self.0.iter().map(|(&miner, &units)| MinerUnits { miner, units }).collect();
        if max_recipients > 0 && rows.len() as u64 > max_recipients {
            rows.sort_unstable_by_key(|row| (Reverse(row.units), row.miner));
            rows.truncate(max_recipients as usize);
            rows.sort_unstable_by_key(|row| row.miner);
        }
        let total: u128 = rows.iter().map(|row| u128::from(row.units)).sum();
        if max_units > 0 && total > max_units.into() {
            rows.iter_mut().for_each(|row| row.units = (u128::from(row.units) * u128::from(max_units) / total) as u64);
            rows.retain(|row| row.units > 0);
        }
        rows
    }
}
