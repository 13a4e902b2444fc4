//! How the ciphernodes, the randomness provider and the registry depart from the protocol.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

/// It holds until the next one is posted, also across a restart.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    pub tickets: BTreeMap<Address, TicketFault>,
    /// The members with these party ids never publish as aggregator.
    pub stalled_parties: BTreeSet<usize>,
    /// The provider answers only after its deadline.
    pub late_response: bool,
    /// The registry gives a seat to a losing ticket. Whoever makes the request sets this switch on chain.
    pub wrong_committee: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TicketFault {
    Skip,
    /// Sends another ticket than its best, if it has two.
    Worse,
}
