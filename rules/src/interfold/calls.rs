//! What the registry answers to `submitTicket` and `finalizeCommittee`. The first failing check wins.

use alloy_primitives::{Address, U256};

use super::{Candidate, Entropy, Reason, Sortition, ledger::Ledger};

/// The registry's errors. `Debug` gives their names in Solidity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Revert {
    #[error("there is no such request")]
    CommitteeNotRequested,
    #[error("the request was already closed")]
    CommitteeAlreadyFinalized,
    #[error("there was no usable seed")]
    SortitionSeedUnavailable,
    #[error("the deadline for tickets had passed")]
    CommitteeDeadlineReached,
    #[error("the operator had already submitted")]
    NodeAlreadySubmitted,
    #[error("the operator was not eligible")]
    NodeNotEligible,
    #[error("the operator holds no ticket of that number")]
    InvalidTicketNumber,
    #[error("tickets were still being taken")]
    SubmissionWindowNotClosed,
    #[error("the DKG deadline had passed")]
    DKGDeadlinePassed,
}

/// What a `finalizeCommittee` that does not revert leads to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finalization {
    Committee(Vec<Candidate>),
    Failure(Reason),
}

fn require(holds: bool, otherwise: Revert) -> Result<(), Revert> {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Sortition {
    /// Costs one score, however many tickets the operator holds.
    pub(super) fn check_ticket(&self, ledger: &Ledger, operator: Address, ticket: U256) -> Result<Candidate, Revert> {
        require(!self.closed, Revert::CommitteeAlreadyFinalized)?;
        require(!self.lacks_response(), Revert::SortitionSeedUnavailable)?;
        require(self.as_of.timestamp <= self.deadline(), Revert::CommitteeDeadlineReached)?;
        require(self.submission_of(operator).is_none(), Revert::NodeAlreadySubmitted)?;
        require(ledger.may_submit(operator, self.as_of), Revert::NodeNotEligible)?;
        let entrant = ledger.entrant(operator, self.terms.snapshot_time(), self.terms.ticket_price);
        let entrant = entrant.ok_or(Revert::NodeNotEligible)?;
        require(!ticket.is_zero(), Revert::InvalidTicketNumber)?;
        require(!entrant.tickets.is_zero(), Revert::NodeNotEligible)?;
        require(ticket <= entrant.tickets, Revert::InvalidTicketNumber)?;
        // The block-hash registry looks for its seed only here.
        let draw = self.draw().ok_or(Revert::SortitionSeedUnavailable)?;
        self.candidates.check_owner(entrant.owner)?;
        Ok(Candidate { operator, owner: entrant.owner, score: draw.score(operator, ticket) })
    }

    /// What `finalizeCommittee` would do at `as_of`.
    pub fn finalization(&self) -> Result<Finalization, Revert> {
        require(!self.closed, Revert::CommitteeAlreadyFinalized)?;
        require(self.as_of.timestamp > self.deadline(), Revert::SubmissionWindowNotClosed)?;
        if self.lacks_response() {
            return Ok(Finalization::Failure(Reason::TIMEOUT));
        }
        let Some(members) = self.candidates.committee() else { return Ok(Finalization::Failure(Reason::TOO_FEW)) };
        require(self.as_of.timestamp <= self.dkg_deadline(), Revert::DKGDeadlinePassed)?;
        Ok(Finalization::Committee(members))
    }

    /// Whether Interfold may fail the E3 at `as_of` without the registry: by `markE3Failed` or `cancelE3`.
    pub(super) fn may_fail_alone(&self, reason: Reason) -> bool {
        let last_chance = if self.candidates.is_full() { self.dkg_deadline() } else { self.deadline() };
        reason == Reason::CANCELLED || reason == Reason::TIMEOUT && self.as_of.timestamp > last_chance
    }

    pub(super) fn lacks_response(&self) -> bool {
        matches!(self.terms.entropy, Entropy::Vrf(_)) && self.usable_response().is_none()
    }
}
