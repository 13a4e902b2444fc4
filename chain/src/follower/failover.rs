//! Uses one endpoint at a time: the one that answered last, until it fails.

use futures::future::BoxFuture;

use super::endpoint::{Endpoint, Identity};
use crate::{ChainError, Rpc};

pub(crate) struct Endpoints {
    identity: Identity,
    all: Vec<Endpoint>,
    active: usize,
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
        Ok(Self { identity, all, active: 0, dropped_logs: 0, malformed_replies: 0 })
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
