//! Which requests need their stage compared with the contract's no more. It is stored, so that a restart costs one
//! call for each request that is open, and none for the rest of the history.

use std::collections::BTreeSet;

use alloy_primitives::U256;
use serde::{Deserialize, Serialize};

/// Of the first `count` requests, all but the `open` ones were decided in a finalized block and checked since.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Checked {
    count: usize,
    open: BTreeSet<U256>,
}

impl Checked {
    /// Those of `requests`, which are all that there are in order, that are still to be checked.
    pub fn rest<'a>(&'a self, requests: &'a [U256]) -> impl Iterator<Item = U256> + 'a {
        self.open.iter().chain(requests.get(self.count..).unwrap_or_default()).copied()
    }

    pub fn add(&mut self, requests: &[U256], decided: &BTreeSet<U256>) {
        let newer = requests.get(self.count..).unwrap_or_default();
        // Those before a finalized one were made in finalized blocks too, so no reorg changes their order.
        let passed = newer.iter().rposition(|id| decided.contains(id)).map_or(0, |last| last + 1);
        self.open.extend(&newer[..passed]);
        self.open.retain(|id| !decided.contains(id));
        self.count += passed;
    }
}
