//! One request as the rules see it at one moment, beside what the chain logged.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256, U256};

use super::{
    Candidates, Committee, CommitteeRecord, Difference, Draw, Entropy, Insertion, Moment, Pool, Reason, Response,
    Revert, Stage, Terms, Unusable, Verdict, block_hash_seed, vrf_seed,
};

/// A `TicketSubmitted` log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Submission {
    pub at: Moment,
    pub transaction: B256,
    pub operator: Address,
    pub ticket: U256,
    /// Recomputed, unless the ticket fails a check.
    pub score: B256,
    /// What it did to the candidates, or why the registry should have refused it.
    pub effect: Result<Insertion, Revert>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sortition {
    pub terms: Terms,
    pub as_of: Moment,
    pub pool: Pool,
    /// The provider's response, and whether it counts.
    pub response: Option<(Response, Result<(), Unusable>)>,
    pub(super) entropy_hash: Option<B256>,
    pub submissions: Vec<Submission>,
    /// Each operator's accepted ticket, as an index into `submissions`.
    pub(super) accepted: BTreeMap<Address, usize>,
    /// Rebuilt from the submissions that pass every check.
    pub candidates: Candidates,
    pub committee: Option<Committee>,
    /// When the committee was finalized or its formation first failed.
    pub decided_at: Option<Moment>,
    /// Why the E3 failed. After finalization, that leaves the committee as it was.
    pub failure: Option<Reason>,
    pub stage: Stage,
    /// The registry takes no more calls for it.
    pub closed: bool,
    pub differences: Vec<Difference>,
}

impl Sortition {
    pub fn seed(&self) -> Option<B256> {
        let Terms { chain_id, registry, e3_id, entropy, .. } = self.terms;
        match entropy {
            Entropy::BlockHash { block, .. } => {
                self.entropy_hash.filter(|_| self.as_of.block > block).map(|hash| block_hash_seed(hash, e3_id))
            }
            Entropy::Vrf(request) => self
                .usable_response()
                .map(|response| vrf_seed(response.word, chain_id, registry, e3_id, request.request_id)),
        }
    }

    pub fn draw(&self) -> Option<Draw> {
        self.seed().map(|seed| Draw { e3_id: self.terms.e3_id, seed })
    }

    /// The last second in which a ticket is accepted.
    pub fn deadline(&self) -> u64 {
        match self.terms.entropy {
            Entropy::BlockHash { deadline, .. } => deadline,
            Entropy::Vrf(request) => request.ticket_deadline(self.usable_response()),
        }
    }

    /// The last second in which a committee can be finalized.
    pub fn dkg_deadline(&self) -> u64 {
        self.deadline().saturating_add(self.terms.dkg_window)
    }

    pub fn submission_of(&self, operator: Address) -> Option<&Submission> {
        self.submissions.get(*self.accepted.get(&operator)?)
    }

    /// Whether a finalized committee still has enough members.
    pub fn is_viable(&self) -> bool {
        let viable = self.terms.threshold.viable as usize;
        self.committee.as_ref().is_some_and(|committee| committee.active_count() >= viable)
    }

    pub fn verdict(&self) -> Verdict {
        match (&self.committee, self.failure, self.differences.is_empty()) {
            (Some(_), _, true) => Verdict::Agrees,
            (None, Some(reason), rightly) => Verdict::Failed { reason, rightly },
            (None, None, true) => Verdict::Open,
            (_, _, false) => Verdict::Differs,
        }
    }

    /// What a validator may sign: only a finalized committee with no difference at all.
    pub fn record(&self) -> Option<CommitteeRecord> {
        let committee = self.committee.as_ref().filter(|_| self.verdict() == Verdict::Agrees)?;
        let Terms { chain_id, registry, e3_id, at, .. } = self.terms;
        let (seed, members) = (self.seed()?, committee.members.clone());
        Some(CommitteeRecord { chain_id, registry, e3_id: e3_id.into(), request_time: at.timestamp, seed, members })
    }

    pub(super) fn usable_response(&self) -> Option<&Response> {
        self.response.as_ref().and_then(|(response, usable)| usable.is_ok().then_some(response))
    }
}
