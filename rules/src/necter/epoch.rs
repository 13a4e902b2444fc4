//! Epochs and their beacons.

use alloy_primitives::B256;
use quorate_proto::hash_parts;
use serde::{Deserialize, Serialize};

use crate::blocks::Block;

/// A whole number of hours that divides a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "u64")]
pub struct EpochLength(u64);

impl TryFrom<u64> for EpochLength {
    type Error = String;

    fn try_from(secs: u64) -> Result<Self, String> {
        let allowed = secs.is_multiple_of(3600) && 86_400_u64.is_multiple_of(secs);
        allowed
            .then_some(Self(secs))
            .ok_or_else(|| format!("an epoch of {secs} s is not whole hours that divide a day"))
    }
}

impl EpochLength {
    pub const HOUR: Self = Self(3600);

    pub fn secs(self) -> u64 {
        self.0
    }

    pub fn epoch_at(self, time: u64) -> u64 {
        time / self.0
    }

    pub fn start(self, epoch: u64) -> u64 {
        epoch.saturating_mul(self.0)
    }

    /// The beacon block of `epoch` is the highest block strictly before this time.
    pub fn beacon_time(self, epoch: u64, beacon_offset_secs: u64) -> u64 {
        self.start(epoch).saturating_sub(beacon_offset_secs)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Beacon {
    pub block_hash: B256,
    pub block_number: u64,
    pub value: B256,
}

impl Beacon {
    pub fn of(block: &Block) -> Self {
        Self { block_hash: block.hash, block_number: block.number, value: beacon_value(block.hash) }
    }
}

pub fn beacon_value(block_hash: B256) -> B256 {
    hash_parts(&[b"necter-beacon-v1", &block_hash.0])
}
