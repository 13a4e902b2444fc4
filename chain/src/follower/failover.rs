//! Uses one endpoint at a time: the one that answered last, until it fails or falls behind another.

use std::time::{Duration, Instant};

use futures::future::{BoxFuture, join_all};

use super::endpoint::{Endpoint, Identity};
use crate::{ChainError, Rpc};

/// Healthy endpoints differ by a block or two.
const MAX_LAG_BLOCKS: u64 = 2;
/// An endpoint that is down must not hold up the one in use for long.
const RANKING_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Endpoints {
    identity: Identity,
    all: Vec<Endpoint>,
    active: usize,
    pub rank_every: Duration,
    ranked_at: Instant,
    /// Foreign, repeated or removed logs.
    pub dropped_logs: u64,
    /// Undecodable or inconsistent replies, whether or not another endpoint made up for them.
    pub malformed_replies: u64,
}

impl Endpoints {
    pub fn new(rpcs: Vec<Rpc>, identity: Identity, max_log_range: u64) -> Result<Self, ChainError> {
        if rpcs.is_empty() {
            return Err(ChainError::NoEndpoint);
        }
        let all = rpcs.into_iter().map(|rpc| Endpoint::new(rpc, max_log_range)).collect();
        let (rank_every, ranked_at) = (Duration::from_secs(30), Instant::now());
        Ok(Self { identity, all, active: 0, rank_every, ranked_at, dropped_logs: 0, malformed_replies: 0 })
    }

    /// A frozen or slow endpoint gives no error, so only the others' heads show it. Those heads are never followed.
    pub async fn leave_if_behind(&mut self) {
        if self.all.len() == 1 || self.ranked_at.elapsed() < self.rank_every {
            return;
        }
        let identity = &self.identity;
        let heights = join_all(self.all.iter_mut().map(|endpoint| async move {
            let head = async {
                endpoint.identify(identity).await?;
                endpoint.rpc.head().await
            };
            Some(tokio::time::timeout(RANKING_PATIENCE, head).await.ok()?.ok()?.number)
        }))
        .await;
        self.ranked_at = Instant::now();
        let least = heights.iter().flatten().max().map(|highest| highest.saturating_sub(MAX_LAG_BLOCKS));
        if heights[self.active] < least {
            let behind = self.rpc().origin();
            self.active = heights.iter().position(|height| *height >= least).unwrap_or(self.active);
            tracing::warn!("{behind} has fallen behind; using {}", self.rpc().origin());
        }
    }

    pub fn active(&mut self) -> &mut Endpoint {
        &mut self.all[self.active]
    }

    pub fn rpc(&self) -> &Rpc {
        &self.all[self.active].rpc
    }
}

/// Something that reads a chain through [`Endpoints`].
pub(crate) trait Failover: Sized {
    fn endpoints(&mut self) -> &mut Endpoints;

    /// Tries each endpoint in turn from the active one, and gives the first error if none succeeds.
    async fn on_any_endpoint<T>(
        &mut self,
        work: impl for<'a> Fn(&'a mut Self) -> BoxFuture<'a, Result<T, ChainError>>,
    ) -> Result<T, ChainError> {
        let mut first_error = None;
        for _ in 0..self.endpoints().all.len() {
            let Endpoints { all, active, identity, .. } = self.endpoints();
            let result = match all[*active].identify(identity).await {
                Ok(()) => work(self).await,
                Err(error) => Err(error),
            };
            let endpoints = self.endpoints();
            endpoints.malformed_replies += u64::from(result.as_ref().is_err_and(ChainError::is_malformed));
            match result {
                Err(error) if error.is_of_endpoint() => {
                    if endpoints.all.len() > 1 {
                        tracing::warn!(%error, "trying the next RPC endpoint");
                    }
                    endpoints.active().forget_identity();
                    endpoints.active = (endpoints.active + 1) % endpoints.all.len();
                    first_error.get_or_insert(error);
                }
                result => return result,
            }
        }
        Err(first_error.unwrap_or(ChainError::NoEndpoint))
    }
}
