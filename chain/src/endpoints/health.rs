//! A view of the ranking that never waits for the work in progress.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::ranking::{Condition, Ranking};

#[derive(Clone)]
pub struct Health {
    pub(super) purpose: &'static str,
    pub(super) origins: Arc<[String]>,
    pub(super) ranking: Arc<Mutex<Ranking>>,
}

/// One endpoint, as one of its users finds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct EndpointHealth {
    /// `staking`, `interfold` or `settlement`.
    pub purpose: String,
    /// Its place in the configured list, from 0.
    pub index: usize,
    /// Its scheme, host and port.
    pub origin: String,
    pub condition: Condition,
    /// Why it is not healthy.
    pub cause: Option<String>,
    /// Whether it gave the last answer.
    pub in_use: bool,
    /// As of the last check that it passed.
    pub head: Option<u64>,
    /// Failed checks and pieces of work, since the node started.
    pub failures: u64,
}

impl Health {
    pub fn report(&self) -> Vec<EndpointHealth> {
        let ranking = self.ranking.lock();
        let describe = |(index, origin): (usize, &String)| {
            let (condition, cause) = ranking.judge(index);
            EndpointHealth {
                purpose: self.purpose.into(),
                index,
                origin: origin.clone(),
                condition,
                cause,
                in_use: index == ranking.in_use,
                head: ranking.standings[index].head,
                failures: ranking.standings[index].failures,
            }
        };
        self.origins.iter().enumerate().map(describe).collect()
    }
}

impl fmt::Display for EndpointHealth {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let condition = match self.condition {
            Condition::Healthy => "is healthy",
            Condition::HidesLogs => "hides old logs",
            Condition::Recovering => "answers again, and rests",
            Condition::Behind => "is behind",
            Condition::Failing => "fails",
            Condition::WrongChain => "serves another chain",
        };
        write!(formatter, "endpoint {} ({}) {condition}", self.index, self.origin)?;
        // The next line would be an error's fix.
        let cause = self.cause.as_ref().and_then(|cause| cause.lines().next());
        cause.map_or(Ok(()), |cause| write!(formatter, ": {cause}"))
    }
}
