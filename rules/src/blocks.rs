//! Chain time. No wall clock decides what is signed.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Block {
    pub number: u64,
    pub hash: B256,
    pub timestamp: u64,
}

/// The two blocks around a time: the highest before it, and the first at or after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Boundary {
    pub before: Block,
    pub after: Block,
}

impl Boundary {
    pub fn is_around(&self, time: u64) -> bool {
        self.before.timestamp < time && time <= self.after.timestamp
    }

    /// `None` unless `blocks`, which are consecutive, lie on both sides of `time`.
    pub fn find(blocks: &[Block], time: u64) -> Option<Self> {
        let first_after = blocks.partition_point(|block| block.timestamp < time);
        Some(Self { before: blocks[first_after.checked_sub(1)?], after: *blocks.get(first_after)? })
    }
}
