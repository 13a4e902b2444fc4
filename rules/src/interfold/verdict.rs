//! Whether the chain followed the rules, and where it did not.

use std::fmt;

use alloy_primitives::{Address, B256, U256};

use super::Revert;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Undecided, and right so far.
    Open,
    /// Finalized, exactly as rebuilt.
    Agrees,
    /// Finalized or still open, with differences.
    Differs,
    /// No committee formed. Unless `rightly`, there are differences.
    Failed { reason: Reason, rightly: bool },
}

/// The `reason` of an `E3Failed` log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reason(pub u8);

impl Reason {
    pub const TIMEOUT: Self = Self(1);
    pub const TOO_FEW: Self = Self(2);
    pub const CANCELLED: Self = Self(9);
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::TIMEOUT => f.write_str("formation timed out"),
            Self::TOO_FEW => f.write_str("too few members"),
            Self::CANCELLED => f.write_str("cancelled"),
            Self(other) => write!(f, "reason {other}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Difference {
    #[error("the registry opened this request twice")]
    RequestedTwice,
    #[error("the provider logged a second response")]
    SecondResponse,
    #[error("the registry reported degraded randomness, though its provider had not timed out")]
    BreakerTripped,
    #[error("ticket {ticket} of {operator} was accepted, though {revert}")]
    TicketAccepted { operator: Address, ticket: U256, revert: Revert },
    #[error("the ticket of {operator} was logged with score {logged}, but scores {rebuilt}")]
    TicketScore { operator: Address, logged: B256, rebuilt: B256 },
    #[error("finalizeCommittee went through, though {0}")]
    FinalizeAccepted(Revert),
    #[error("a committee was finalized, but formation should have failed: {0}")]
    ShouldHaveFailed(Reason),
    #[error("formation failed, but the tickets give a full committee")]
    ShouldHaveFormed,
    #[error("{0} was seated, but its ticket wins no seat")]
    Seated(Address),
    #[error("{0} won a seat, but was left out")]
    LeftOut(Address),
    #[error("the members are not listed once each by ascending address, so the party ids are wrong")]
    MemberOrder,
    #[error("the finalized scores are not those of the members' tickets")]
    MemberScores,
    #[error("the failure counts {} of {} candidates, but the tickets give {} of {}", logged.0, logged.1, rebuilt.0, rebuilt.1)]
    CandidateCount { logged: (u64, u64), rebuilt: (u64, u64) },
    #[error("the E3 failed as \"{logged}\", but the rules give \"{rebuilt}\"")]
    FailureReason { logged: Reason, rebuilt: Reason },
    #[error("the E3 failed as \"{0}\", which the rules did not allow at that time")]
    FailureNotAllowed(Reason),
    #[error("formation failed, but Interfold logged no E3Failed")]
    FailureNotLogged,
    #[error("{0} was expelled, but was not an active member")]
    ExpelledStranger(Address),
    #[error("an expulsion counts {logged} active members, but leaves {rebuilt}")]
    ActiveCount { logged: u64, rebuilt: u64 },
}
