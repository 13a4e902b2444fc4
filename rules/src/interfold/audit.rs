//! Walks one request's logs, and holds each against what the rules allowed at that moment.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, B256, U256};

use super::{
    Candidate, Candidates, Committee, Difference, Entropy, Finalization, Moment, Reason, RequestChange, Response,
    Sortition, Stage, Submission, Terms, ledger::Ledger, terms::Entry, timeline::When,
};

pub(super) struct Audit<'a> {
    ledger: &'a Ledger,
    sortition: Sortition,
    /// Set by a `CommitteeFormationFailed`, with the reason that its `E3Failed` must give if the rules have one.
    formation_failed: Option<Option<Reason>>,
}

impl<'a> Audit<'a> {
    pub fn new(ledger: &'a Ledger, terms: Terms, entropy_hash: Option<B256>) -> Self {
        let sortition = Sortition {
            terms,
            as_of: terms.at,
            pool: ledger.pool(terms.snapshot_time(), terms.ticket_price),
            response: None,
            entropy_hash,
            submissions: Vec::new(),
            accepted: BTreeMap::new(),
            candidates: Candidates::new(terms.threshold.seats, terms.capped),
            committee: None,
            decided_at: None,
            failure: None,
            stage: Stage::REQUESTED,
            closed: false,
            differences: Vec::new(),
        };
        Self { ledger, sortition, formation_failed: None }
    }

    pub fn run(mut self, entries: &[Entry], now: Moment) -> Sortition {
        entries.iter().for_each(|entry| self.take(entry));
        self.differs_if(
            self.formation_failed.is_some() && self.sortition.failure.is_none(),
            Difference::FailureNotLogged,
        );
        Sortition { as_of: now, ..self.sortition }
    }

    fn take(&mut self, entry: &Entry) {
        self.sortition.as_of = entry.at;
        match entry.change {
            RequestChange::Requested { .. } | RequestChange::OwnerCapEnabled => {}
            RequestChange::BlockHashRequested { .. } | RequestChange::RandomnessRequested { .. } => {
                self.differs_if(entry.at != self.sortition.terms.at, Difference::RequestedTwice);
            }
            RequestChange::RandomnessFulfilled { request_id, word, fulfilled_at } => {
                self.response(entry.emitter, request_id, Response { word, fulfilled_at, block: entry.at.block });
            }
            RequestChange::BreakerTripped => self.differs_if(!self.provider_timed_out(), Difference::BreakerTripped),
            RequestChange::TicketSubmitted { operator, ticket, score } => self.ticket(entry, operator, ticket, score),
            RequestChange::Finalized { ref members, ref scores } => self.finalized(members, scores),
            RequestChange::FormationFailed { candidates, required } => self.formation_failed((candidates, required)),
            RequestChange::Released => self.sortition.closed = true,
            RequestChange::Expelled { operator, active_after } => self.expelled(operator, active_after),
            RequestChange::Failed { reason } => self.failed(Reason(reason)),
            RequestChange::Stage(stage) => self.sortition.stage = stage,
        }
    }

    fn response(&mut self, provider: Address, request_id: U256, response: Response) {
        let Sortition { terms, as_of, .. } = self.sortition;
        let Entropy::Vrf(request) = terms.entropy else { return };
        if (provider, request_id) == (request.provider, request.request_id) {
            self.differs_if(self.sortition.response.is_some(), Difference::SecondResponse);
            self.sortition.response.get_or_insert((response, request.check(terms.at, &response, as_of)));
        }
    }

    fn provider_timed_out(&self) -> bool {
        let Sortition { terms, as_of, .. } = self.sortition;
        let Entropy::Vrf(request) = terms.entropy else { return false };
        let is_current = self.ledger.provider.get(When::At(as_of)).is_none_or(|current| current == request.provider);
        is_current && self.sortition.lacks_response() && as_of.timestamp > request.response_deadline
    }

    fn ticket(&mut self, entry: &Entry, operator: Address, ticket: U256, logged: B256) {
        let checked = self.sortition.check_ticket(self.ledger, operator, ticket);
        let score = checked.map_or(logged, |candidate| candidate.score);
        self.differs_if(score != logged, Difference::TicketScore { operator, logged, rebuilt: score });
        let effect = checked.and_then(|candidate| self.sortition.candidates.insert(candidate));
        match effect {
            Ok(_) => _ = self.sortition.accepted.insert(operator, self.sortition.submissions.len()),
            Err(revert) => self.differs(Difference::TicketAccepted { operator, ticket, revert }),
        }
        let Entry { at, transaction, .. } = *entry;
        self.sortition.submissions.push(Submission { at, transaction, operator, ticket, score, effect });
    }

    fn finalized(&mut self, members: &[Address], scores: &[B256]) {
        match self.close() {
            Some(Finalization::Committee(rebuilt)) => self.compare(members, scores, &rebuilt),
            Some(Finalization::Failure(reason)) => self.differs(Difference::ShouldHaveFailed(reason)),
            None => {}
        }
        let logged = || Committee { members: members.to_vec(), scores: scores.to_vec(), expelled: Vec::new() };
        self.sortition.committee.get_or_insert_with(logged);
    }

    fn compare(&mut self, members: &[Address], scores: &[B256], rebuilt: &[Candidate]) {
        let logged: BTreeSet<_> = members.iter().copied().collect();
        let winners: BTreeSet<_> = rebuilt.iter().map(|member| member.operator).collect();
        self.sortition.differences.extend(logged.difference(&winners).copied().map(Difference::Seated));
        self.sortition.differences.extend(winners.difference(&logged).copied().map(Difference::LeftOut));
        self.differs_if(!logged.iter().eq(members), Difference::MemberOrder);
        let same_scores = rebuilt.iter().map(|member| &member.score).eq(scores);
        self.differs_if(winners.iter().eq(members) && !same_scores, Difference::MemberScores);
    }

    fn formation_failed(&mut self, logged: (u64, u64)) {
        let expected = match self.close() {
            Some(Finalization::Failure(reason)) => Some(reason),
            Some(Finalization::Committee(_)) => {
                self.differs(Difference::ShouldHaveFormed);
                None
            }
            None => None,
        };
        self.formation_failed = Some(expected);
        let rebuilt = (self.sortition.candidates.list().len() as u64, self.sortition.terms.threshold.seats.into());
        self.differs_if(logged != rebuilt, Difference::CandidateCount { logged, rebuilt });
    }

    /// A `finalizeCommittee` went through. Gives what it should have led to, unless it should have reverted.
    fn close(&mut self) -> Option<Finalization> {
        let expected = self.sortition.finalization();
        self.sortition.closed = true;
        self.sortition.decided_at.get_or_insert(self.sortition.as_of);
        expected.inspect_err(|&revert| self.differs(Difference::FinalizeAccepted(revert))).ok()
    }

    fn failed(&mut self, logged: Reason) {
        if self.sortition.failure.is_none() && self.sortition.committee.is_none() {
            match self.formation_failed {
                Some(Some(rebuilt)) => {
                    self.differs_if(logged != rebuilt, Difference::FailureReason { logged, rebuilt })
                }
                Some(None) => {}
                None => self.differs_if(!self.sortition.may_fail_alone(logged), Difference::FailureNotAllowed(logged)),
            }
        }
        self.sortition.failure.get_or_insert(logged);
        self.sortition.decided_at.get_or_insert(self.sortition.as_of);
    }

    fn expelled(&mut self, operator: Address, logged: u64) {
        let remaining = self.sortition.committee.as_mut().and_then(|committee| {
            let party = committee.party(operator).filter(|party| !committee.expelled.contains(party))?;
            committee.expelled.push(party);
            Some(committee.active_count() as u64)
        });
        match remaining {
            Some(rebuilt) => self.differs_if(logged != rebuilt, Difference::ActiveCount { logged, rebuilt }),
            None => self.differs(Difference::ExpelledStranger(operator)),
        }
    }

    fn differs(&mut self, difference: Difference) {
        self.sortition.differences.push(difference);
    }

    fn differs_if(&mut self, differs: bool, difference: Difference) {
        self.sortition.differences.extend(differs.then_some(difference));
    }
}
