//! Orders endpoints by what they have done lately, and equal ones as they were configured. Time is passed in.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::ChainError;

/// Healthy endpoints differ by a block or two.
const MAX_LAG_BLOCKS: u64 = 2;
/// Each relapse doubles an endpoint's rest, this many times at most.
const MAX_DOUBLINGS: u32 = 4;
/// Relapses are forgotten after this many of the shortest rests without one.
const RESTS_TO_FORGIVE: u32 = 64;

/// Best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Healthy,
    /// It serves the head, but could not serve a new sync.
    HidesLogs,
    /// It has failed, and has passed a check since.
    Recovering,
    /// It lags, or has frozen.
    Behind,
    Failing,
    WrongChain,
}

/// What a check that was passed found.
pub(super) struct Finding {
    pub head: u64,
    pub old_logs: OldLogs,
}

pub(super) enum OldLogs {
    Unknown,
    Served,
    Hidden(String),
}

pub(super) struct Ranking {
    pub standings: Vec<Standing>,
    /// The one that last succeeded.
    pub in_use: usize,
}

#[derive(Default)]
pub(super) struct Standing {
    pub head: Option<u64>,
    pub failures: u64,
    /// Whether the last two checks found different heads.
    is_moving: bool,
    hidden_logs: Option<String>,
    fault: Option<(Condition, String)>,
    /// A check does not show that work would succeed, so one that is passed before this time clears no fault.
    rests_until: Option<Instant>,
    relapses: u32,
}

impl Ranking {
    pub fn new(endpoints: usize) -> Self {
        Self { standings: (0..endpoints).map(|_| Standing::default()).collect(), in_use: 0 }
    }

    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.standings.len()).collect();
        order.sort_by_cached_key(|&index| self.judge(index).0);
        order
    }

    pub fn judge(&self, index: usize) -> (Condition, Option<String>) {
        let standing = &self.standings[index];
        let hides = standing.hidden_logs.clone().map(|cause| (Condition::HidesLogs, cause));
        let behind = self.lag(standing).map(|blocks| (Condition::Behind, format!("another is {blocks} blocks ahead")));
        let worst = [hides, behind, standing.fault.clone()].into_iter().flatten().max();
        worst.map_or((Condition::Healthy, None), |(condition, cause)| (condition, Some(cause)))
    }

    pub fn witnessed_height(&self, apart_from: usize) -> Option<u64> {
        let others = self.standings.iter().enumerate().filter(|(index, _)| *index != apart_from);
        others.filter_map(|(_, other)| other.head.filter(|_| other.is_moving)).max()
    }

    /// Gives the one that was in use before.
    pub fn succeeded(&mut self, index: usize) -> usize {
        self.standings[index].fault = None;
        std::mem::replace(&mut self.in_use, index)
    }

    pub fn failed(&mut self, index: usize, error: &ChainError, now: Instant, shortest_rest: Duration) {
        let standing = &mut self.standings[index];
        // Only a fault that comes back makes the rest longer: not one that lasts, nor a chain's ordinary unrest.
        if let Some(rested) = standing.rests_until
            && standing.fault.is_none()
            && !error.is_passing()
        {
            let is_forgiven = now.saturating_duration_since(rested) > shortest_rest * RESTS_TO_FORGIVE;
            standing.relapses = if is_forgiven { 0 } else { (standing.relapses + 1).min(MAX_DOUBLINGS) };
        }
        standing.rests_until = Some(now + shortest_rest * (1 << standing.relapses));
        standing.note(error);
    }

    pub fn checked(&mut self, index: usize, finding: Result<Finding, ChainError>, now: Instant) {
        let standing = &mut self.standings[index];
        let Finding { head, old_logs } = match finding {
            Ok(finding) => finding,
            Err(error) => {
                standing.head = None;
                return standing.note(&error);
            }
        };
        standing.is_moving = standing.head.replace(head) != Some(head);
        match old_logs {
            OldLogs::Unknown => {}
            OldLogs::Served => standing.hidden_logs = None,
            OldLogs::Hidden(cause) => standing.hidden_logs = Some(cause),
        }
        let is_resting = standing.rests_until.is_some_and(|until| now < until);
        standing.fault = standing.fault.take().filter(|_| is_resting).map(|(_, cause)| (Condition::Recovering, cause));
    }

    /// An endpoint that fails may have invented its head, which then counts only against one that stands still.
    fn lag(&self, standing: &Standing) -> Option<u64> {
        let credible = self.standings.iter().filter(|other| other.fault.is_none() || !standing.is_moving);
        let highest = credible.filter_map(|other| other.head).max()?;
        highest.checked_sub(standing.head?).filter(|blocks| *blocks > MAX_LAG_BLOCKS)
    }
}

impl Standing {
    fn note(&mut self, error: &ChainError) {
        let is_foreign = matches!(error, ChainError::WrongChain { .. });
        self.fault = Some((if is_foreign { Condition::WrongChain } else { Condition::Failing }, error.to_string()));
        self.failures += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REST: Duration = Duration::from_secs(30);

    fn down() -> ChainError {
        ChainError::Malformed { endpoint: "a".into(), reason: "down".into() }
    }

    fn review(ranking: &mut Ranking, heads: [u64; 2], now: Instant) -> Vec<usize> {
        for (index, head) in heads.into_iter().enumerate() {
            ranking.checked(index, Ok(Finding { head, old_logs: OldLogs::Unknown }), now);
        }
        ranking.order()
    }

    #[test]
    fn each_relapse_doubles_the_rest_up_to_a_limit_until_it_is_forgiven() {
        let (mut ranking, mut now) = (Ranking::new(2), Instant::now());
        for (healthy_for, rests) in [(0, 1), (0, 2), (0, 4), (60, 8), (0, 16), (0, 16), (65, 1)] {
            now += REST * healthy_for;
            // One outage, however many requests it fails.
            (0..5).for_each(|_| ranking.failed(0, &down(), now, REST));
            for waited in 1..=rests {
                now += REST;
                assert_eq!(review(&mut ranking, [7, 7], now), if waited < rests { [1, 0] } else { [0, 1] });
            }
        }
    }

    #[test]
    fn the_head_of_a_failing_endpoint_counts_only_against_a_frozen_one() {
        let (mut ranking, now) = (Ranking::new(2), Instant::now());
        assert_eq!(review(&mut ranking, [100, 1 << 30], now), [1, 0]);
        ranking.failed(1, &down(), now, REST);
        assert_eq!(ranking.judge(0).0, Condition::Healthy);
        assert_eq!(review(&mut ranking, [101, 1 << 30], now), [0, 1]);
        assert_eq!(review(&mut ranking, [101, 104], now), [1, 0]);
        assert_eq!((ranking.judge(0).0, ranking.judge(1).0), (Condition::Behind, Condition::Recovering));
    }
}
