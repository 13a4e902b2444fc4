//! Several endpoints of one chain, ranked by health.
//!
//! Work goes to one endpoint at a time, so that no answer is pieced together from two, and the first reply never wins
//! for being first. The others are only checked, and what they say in a check is never followed.

mod check;
mod failover;
mod health;
mod ranking;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;
use quorate_rules::blocks::Block;

pub(crate) use self::check::{Identity, Landmark};
pub(crate) use self::failover::Failover;
pub use self::health::{EndpointHealth, Health};
pub use self::ranking::Condition;
use self::ranking::Ranking;
use crate::follower::span::Span;
use crate::{ChainError, Deployment, Rpc};

/// Each is checked in every review.
pub const MAX_ENDPOINTS: usize = 16;
const REVIEW_INTERVAL: Duration = Duration::from_secs(30);
/// Code and old logs cost an endpoint more than its head does, and change less often.
const REVIEWS_PER_FULL_CHECK: u32 = 4;

pub struct Endpoints {
    identity: Identity,
    all: Vec<Endpoint>,
    active: usize,
    health: Health,
    interval: Duration,
    reviewed_at: Option<Instant>,
    reviews: u32,
    /// Foreign, repeated or removed logs.
    pub(crate) dropped_logs: u64,
    /// Undecodable or inconsistent replies, whether or not another endpoint made up for them.
    pub(crate) malformed_replies: u64,
}

pub(crate) struct Endpoint {
    pub rpc: Rpc,
    pub span: Span,
    /// Since it came into use, and since it last failed.
    is_identified: bool,
}

impl Endpoints {
    /// For sending transactions to a network's chain. `rpcs` are in order of preference.
    pub fn for_settlement(rpcs: Vec<Rpc>, deployment: &Deployment) -> Result<Self, ChainError> {
        Self::new("settlement", rpcs, deployment.into(), 1)
    }

    pub(crate) fn new(
        purpose: &'static str,
        rpcs: Vec<Rpc>,
        identity: Identity,
        max_log_range: u64,
    ) -> Result<Self, ChainError> {
        match rpcs.len() {
            0 => return Err(ChainError::NoEndpoint),
            count if count > MAX_ENDPOINTS => return Err(ChainError::TooManyEndpoints { count }),
            _ => {}
        }
        let ranking = Arc::new(Mutex::new(Ranking::new(rpcs.len())));
        let health = Health { purpose, origins: rpcs.iter().map(Rpc::origin).collect(), ranking };
        // With no choice to make, the first review can wait.
        let reviewed_at = (rpcs.len() == 1).then(Instant::now);
        let endpoint = |rpc| Endpoint { rpc, span: Span::new(max_log_range), is_identified: false };
        Ok(Self {
            identity,
            all: rpcs.into_iter().map(endpoint).collect(),
            active: 0,
            health,
            interval: REVIEW_INTERVAL,
            reviewed_at,
            reviews: 0,
            dropped_logs: 0,
            malformed_replies: 0,
        })
    }

    /// The time between reviews, which is also the shortest rest of an endpoint that has failed.
    pub fn review_every(&mut self, interval: Duration) {
        self.interval = interval;
    }

    pub fn health(&self) -> Health {
        self.health.clone()
    }

    /// The endpoint in use.
    pub fn rpc(&self) -> &Rpc {
        &self.all[self.active].rpc
    }

    /// Puts the best endpoint that answers in use, and gives its head.
    pub async fn connect(&mut self) -> Result<Block, ChainError> {
        self.on_any_endpoint(|this| {
            Box::pin(async move { Ok(futures::try_join!(this.confirm_chain(), this.rpc().head())?.1) })
        })
        .await
    }

    /// Ranks the endpoint in use down, if the error is its fault.
    pub fn blame(&mut self, error: &ChainError) {
        if error.is_of_endpoint() {
            self.malformed_replies += u64::from(error.is_malformed());
            self.active().is_identified = false;
            self.health.ranking.lock().failed(self.active, error, Instant::now(), self.interval);
        }
    }

    /// Checks every endpoint, unless that was done a short while ago.
    pub async fn review(&mut self) {
        self.review_with(None).await;
    }

    pub(crate) async fn review_with(&mut self, landmark: Option<Landmark>) {
        if self.reviewed_at.is_some_and(|at| at.elapsed() < self.interval) {
            return;
        }
        let (is_full, identity) = (self.reviews.is_multiple_of(REVIEWS_PER_FULL_CHECK), &self.identity);
        let checks = self.all.iter().zip(self.health.report()).map(|(endpoint, health)| {
            check::examine(&endpoint.rpc, identity, landmark, is_full || health.condition != Condition::Healthy)
        });
        let findings = join_all(checks).await;
        let (now, mut ranking) = (Instant::now(), self.health.ranking.lock());
        for (index, finding) in findings.into_iter().enumerate() {
            self.all[index].is_identified &= finding.is_ok();
            ranking.checked(index, finding, now);
        }
        (self.reviewed_at, self.reviews) = (Some(now), self.reviews.wrapping_add(1));
    }

    /// A URL can come to lead to another chain between two reviews, so each new head is worth the question.
    pub(crate) async fn confirm_chain(&self) -> Result<(), ChainError> {
        self.rpc().require_chain(self.identity.chain_id).await
    }

    /// The highest block of the other endpoints, of those that keep up with a chain.
    pub(crate) fn witnessed_height(&self) -> Option<u64> {
        self.health.ranking.lock().witnessed_height(self.active)
    }

    pub(crate) fn active(&mut self) -> &mut Endpoint {
        &mut self.all[self.active]
    }
}
