//! What Interfold's contracts log, reduced to what the rules read.

use alloy_primitives::{Address, B256, U256};
use serde::{Deserialize, Serialize};

use super::AdmissionPolicy;
use crate::blocks::Block;

/// A place in the chain's history. Later places compare greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub block: u64,
    pub log_index: u64,
    pub timestamp: u64,
}

impl Moment {
    /// After every log of `block`.
    pub fn end_of(block: Block) -> Self {
        Self { block: block.number, log_index: u64::MAX, timestamp: block.timestamp }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub at: Moment,
    pub transaction: B256,
    pub emitter: Address,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Setting(Setting),
    Operator(Address, OperatorChange),
    /// By E3 id.
    Request(U256, RequestChange),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting {
    Threshold {
        size: u8,
        threshold: Threshold,
    },
    TicketPrice(U256),
    SubmissionWindow(u64),
    DkgWindow(u64),
    Provider(Address),
    Admission(AdmissionPolicy),
    IdentityRequired(bool),
    /// Makes every operator inactive, with no log for each.
    EligibilityReset,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperatorChange {
    Registered(bool),
    Active(bool),
    Balance(U256),
    Owner(Address),
    AdmissionStarted(u64),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequestChange {
    /// Interfold's own `E3Requested`, which follows the registry's logs in one transaction.
    Requested {
        size: u8,
    },
    BlockHashRequested {
        entropy_block: u64,
        threshold: Threshold,
        deadline: u64,
        ticket_price: U256,
    },
    OwnerCapEnabled,
    RandomnessRequested {
        request_id: U256,
        provider: Address,
        deadline: u64,
    },
    /// From any contract: the rules heed only the request's own provider.
    RandomnessFulfilled {
        request_id: U256,
        word: U256,
        fulfilled_at: u64,
    },
    BreakerTripped,
    TicketSubmitted {
        operator: Address,
        ticket: U256,
        score: B256,
    },
    Finalized {
        members: Vec<Address>,
        scores: Vec<B256>,
    },
    FormationFailed {
        candidates: u64,
        required: u64,
    },
    Released,
    Expelled {
        operator: Address,
        active_after: u64,
    },
    Failed {
        reason: u8,
    },
    Stage(Stage),
}

/// How far an E3 has come, as Interfold numbers it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stage(pub u8);

impl Stage {
    pub const REQUESTED: Self = Self(1);
    pub const COMMITTEE_FINALIZED: Self = Self(2);
    pub const KEY_PUBLISHED: Self = Self(3);
    pub const CIPHERTEXT_READY: Self = Self(4);
    pub const COMPLETE: Self = Self(5);
    pub const FAILED: Self = Self(6);
}

/// Interfold's `[H, N]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Threshold {
    /// The fewest members that keep a committee viable.
    pub viable: u32,
    pub seats: u32,
}

impl From<[u32; 2]> for Threshold {
    fn from([viable, seats]: [u32; 2]) -> Self {
        Self { viable, seats }
    }
}

/// The id of a deployment's request number `counter`, which counts from 0.
pub fn e3_id(interfold: Address, counter: u64) -> U256 {
    U256::from_be_slice(interfold.as_slice()) << 96 | U256::from(counter)
}

/// The Interfold address and the counter that an id is made of.
pub fn e3_id_parts(e3_id: U256) -> (Address, u128) {
    (Address::from_word((e3_id >> 96_usize).into()), e3_id.wrapping_to::<u128>() & ((1 << 96) - 1))
}
