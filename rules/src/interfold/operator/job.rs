//! An operator's part in one request.

use alloy_primitives::{Address, B256, U256};
use serde::{Deserialize, Serialize};

use super::{Place, failover::Failover};
use crate::interfold::{Revert, Sortition};

/// Seconds between ranks' offers to finalize, and between retries.
pub const STEP_SECS: u64 = 30;
/// Later ranks share this one's timer.
pub const MAX_RANK: u64 = 20;

/// How long to wait before offering to finalize, so that usually only rank 0 pays for it.
pub fn finalization_delay(deadline: u64, chain_now: u64, rank: u64, max_rank: Option<u64>) -> u64 {
    let stagger = STEP_SECS.saturating_mul(rank.min(max_rank.unwrap_or(u64::MAX)));
    deadline.saturating_sub(chain_now).saturating_add(1).saturating_add(stagger)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Job {
    Bidding(Bid),
    Seated { party: usize, failover: Failover },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Bid {
    /// How many jobs this operator may hold, by its tickets at this request's snapshot.
    pub capacity: U256,
    pub seed: Option<B256>,
    /// `None` until ranked. It is worked out once for each seed.
    pub standing: Option<Standing>,
    pub reserved: bool,
    /// Until the chain has our ticket or takes no more, when to send it next.
    pub send_at: Option<u64>,
    pub finalize_at: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Standing {
    Listed(Place),
    Unlisted,
}

impl Job {
    pub fn takes_capacity(&self) -> bool {
        !matches!(self, Self::Bidding(Bid { reserved: false, .. }))
    }
}

impl Bid {
    pub fn place(&self) -> Option<Place> {
        match self.standing? {
            Standing::Listed(place) => Some(place),
            Standing::Unlisted => None,
        }
    }

    /// Sets both timers from an open request whose pool holds `us`.
    pub fn observe(&mut self, now: u64, us: Address, sortition: &Sortition) {
        let (deadline, chain_now) = (sortition.deadline(), sortition.as_of.timestamp);
        let submitted = sortition.submission_of(us).is_some();
        self.reserved |= submitted;
        self.send_at = (!submitted && chain_now <= deadline).then(|| self.send_at.unwrap_or(now));

        // A request that never got a seed has no shortlist. Ranking its pool by address is our own choice.
        let unseeded = sortition.seed().is_none() && chain_now > deadline;
        let rank = if unseeded {
            sortition.pool.position(us).map(|index| index as u64)
        } else {
            self.place().map(|place| place.rank)
        };
        let due = rank.map(|rank| now.saturating_add(finalization_delay(deadline, chain_now, rank, Some(MAX_RANK))));
        let is_too_late = sortition.finalization() == Err(Revert::DKGDeadlinePassed);
        self.finalize_at = self.finalize_at.or(due).filter(|_| !is_too_late);
    }
}

/// Whether the timer has run out. If so, it is set again for a retry.
pub(super) fn fires(timer: &mut Option<u64>, now: u64) -> bool {
    let fires = timer.is_some_and(|due| now >= due);
    if fires {
        *timer = Some(now.saturating_add(STEP_SECS));
    }
    fires
}
