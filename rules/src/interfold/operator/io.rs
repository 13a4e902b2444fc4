//! What an operator is told, and what it asks for. A failed action needs no report: it is asked for again until the
//! chain shows its effect.

use alloy_primitives::U256;

use super::{Phase, Place, Turn};
use crate::interfold::Sortition;

#[derive(Debug, Clone, Copy)]
pub enum Input<'a> {
    /// A request as of the chain's head. Give each one whenever the head moves; repeats are harmless.
    Chain(&'a Sortition),
    /// Answers [`Action::Rank`]. `None` if this operator is not on the shortlist.
    Ranked {
        e3_id: U256,
        place: Option<Place>,
    },
    /// Answers [`Action::Store`], once the state is synced to disk.
    Stored {
        revision: u64,
    },
    /// Answers [`Action::Preflight`]. A call that returns false succeeds too: it fails the request for good.
    Preflight {
        e3_id: U256,
        succeeds: bool,
    },
    /// The phase's inputs are stored, which starts the aggregator's clock.
    PhaseReady {
        e3_id: U256,
        phase: Phase,
    },
    /// The aggregator has delivered.
    PhaseDone {
        e3_id: U256,
        phase: Phase,
    },
    /// This node no longer accepts that party as aggregator.
    Exclude {
        e3_id: U256,
        party: usize,
    },
    Tick,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Work out `Shortlist::of(..)` and this operator's `place` on it.
    Rank {
        e3_id: U256,
    },
    /// Serialize the operator and sync it to disk. No ticket is sent until that is confirmed.
    Store {
        revision: u64,
    },
    SubmitTicket {
        e3_id: U256,
        ticket: u64,
    },
    /// Simulate `finalizeCommittee`, so that no gas is spent on a call that reverts.
    Preflight {
        e3_id: U256,
    },
    Finalize {
        e3_id: U256,
    },
    /// The aggregator has changed. Repeated once after a restart.
    Aggregator {
        e3_id: U256,
        turn: Turn,
        is_us: bool,
    },
}
