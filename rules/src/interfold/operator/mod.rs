//! An operator's side of the sortition: it ranks itself, reserves capacity, submits, offers to finalize, and follows
//! the aggregator. No ticket leaves before its reservation is on disk, so a restart never overbooks the node.

mod failover;
mod io;
mod job;
mod shortlist;

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, U256};
pub use failover::{Budgets, Phase, Turn};
pub use io::{Action, Input};
pub use job::{MAX_RANK, STEP_SECS, finalization_delay};
use quorate_proto::Version;
use serde::{Deserialize, Serialize};
pub use shortlist::{Place, Shape, Shortlist, buffer};

use self::{
    failover::Failover,
    job::{Bid, Job, Standing, fires},
};
use super::{Sortition, Stage};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    v: Version<1>,
    address: Address,
    budgets: Budgets,
    revision: u64,
    jobs: BTreeMap<U256, Job>,
    #[serde(skip)]
    session: Session,
}

/// What this process has in flight. A restart rightly forgets it.
#[derive(Debug, Clone, Default)]
struct Session {
    unstored: bool,
    ranking: BTreeSet<U256>,
    announced: BTreeMap<U256, Turn>,
}

impl Operator {
    pub fn new(address: Address, budgets: Budgets) -> Self {
        Self { v: Version, address, budgets, revision: 0, jobs: BTreeMap::new(), session: Session::default() }
    }

    pub fn address(&self) -> Address {
        self.address
    }

    /// Reservations and seats.
    pub fn active_jobs(&self) -> usize {
        self.jobs.values().filter(|job| job.takes_capacity()).count()
    }

    /// The current aggregator of a committee that this operator sits on.
    pub fn turn(&self, e3_id: U256) -> Option<Turn> {
        match self.jobs.get(&e3_id)? {
            Job::Seated { failover, .. } => failover.turn,
            Job::Bidding(_) => None,
        }
    }

    /// `now` is in seconds, on a clock that outlives the process: chain time or Unix time.
    #[must_use]
    pub fn step(&mut self, now: u64, input: Input) -> Vec<Action> {
        let (before, mut actions) = (self.jobs.clone(), Vec::new());
        match input {
            Input::Chain(sortition) => actions.extend(self.observe(now, sortition)),
            Input::Ranked { e3_id, place } => {
                self.session.ranking.remove(&e3_id);
                if let Some(Job::Bidding(bid)) = self.jobs.get_mut(&e3_id) {
                    bid.standing.get_or_insert(place.map_or(Standing::Unlisted, Standing::Listed));
                }
            }
            Input::Stored { revision } => self.session.unstored &= revision != self.revision,
            Input::Preflight { e3_id, succeeds } => {
                let is_wanted = matches!(self.jobs.get(&e3_id), Some(Job::Bidding(Bid { finalize_at: Some(_), .. })));
                actions.extend((succeeds && is_wanted).then_some(Action::Finalize { e3_id }));
            }
            Input::PhaseReady { e3_id, phase } => self.with_failover(e3_id, |failover| failover.mark(phase, true)),
            Input::PhaseDone { e3_id, phase } => self.with_failover(e3_id, |failover| failover.mark(phase, false)),
            Input::Exclude { e3_id, party } => self.with_failover(e3_id, |failover| failover.bar(party)),
            Input::Tick => {}
        }
        self.reserve();
        self.run_timers(now, !self.session.unstored && self.jobs == before, &mut actions);

        let changed = self.jobs != before;
        self.revision = self.revision.wrapping_add(changed.into());
        self.session.unstored |= changed;
        // A tick repeats the request, in case the write failed.
        if changed || self.session.unstored && matches!(input, Input::Tick) {
            actions.push(Action::Store { revision: self.revision });
        }
        actions
    }

    fn observe(&mut self, now: u64, sortition: &Sortition) -> Option<Action> {
        let (e3_id, us) = (sortition.terms.e3_id, self.address);
        let previous = self.jobs.remove(&e3_id);
        if sortition.failure.is_some() || sortition.stage == Stage::COMPLETE {
            self.session.announced.remove(&e3_id);
            return None;
        }
        if let Some(committee) = &sortition.committee {
            let party = committee.party(us)?;
            let mut failover = match previous {
                Some(Job::Seated { failover, .. }) => failover,
                _ => Failover::new(committee.members.len()),
            };
            committee.expelled.iter().for_each(|&party| failover.bar(party));
            self.jobs.insert(e3_id, Job::Seated { party, failover });
            return None;
        }
        let entrant = sortition.pool.get(us).filter(|_| !sortition.closed)?;
        let mut bid = match previous {
            // After a reorg, the same id can have another seed.
            Some(Job::Bidding(bid)) if bid.seed == sortition.seed() => bid,
            _ => Bid { capacity: entrant.tickets, seed: sortition.seed(), ..Bid::default() },
        };
        bid.observe(now, us, sortition);
        let needs_rank = bid.standing.is_none() && bid.seed.is_some();
        self.jobs.insert(e3_id, Job::Bidding(bid));
        (needs_rank && self.session.ranking.insert(e3_id)).then_some(Action::Rank { e3_id })
    }

    fn with_failover(&mut self, e3_id: U256, change: impl FnOnce(&mut Failover)) {
        if let Some(Job::Seated { failover, .. }) = self.jobs.get_mut(&e3_id) {
            change(failover);
        }
    }

    /// Oldest request first. One that finds no room gets it if another job ends within its window.
    fn reserve(&mut self) {
        let mut active = self.active_jobs();
        for job in self.jobs.values_mut() {
            if let Job::Bidding(bid @ Bid { reserved: false, send_at: Some(_), .. }) = job
                && bid.place().is_some()
                && bid.capacity > active
            {
                bid.reserved = true;
                active += 1;
            }
        }
    }

    fn run_timers(&mut self, now: u64, is_stored: bool, actions: &mut Vec<Action>) {
        for (&e3_id, job) in &mut self.jobs {
            match job {
                Job::Bidding(bid) => {
                    if let Some(Place { ticket, .. }) = bid.place().filter(|_| bid.reserved && is_stored)
                        && fires(&mut bid.send_at, now)
                    {
                        actions.push(Action::SubmitTicket { e3_id, ticket });
                    }
                    actions.extend(fires(&mut bid.finalize_at, now).then_some(Action::Preflight { e3_id }));
                }
                Job::Seated { party, failover } => {
                    failover.advance(now, &self.budgets);
                    if let Some(turn) = failover.turn
                        && self.session.announced.insert(e3_id, turn) != Some(turn)
                    {
                        actions.push(Action::Aggregator { e3_id, turn, is_us: turn.party == *party });
                    }
                }
            }
        }
    }
}
