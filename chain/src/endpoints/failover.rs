//! Gives a piece of work to one endpoint after another, best first.

use futures::future::BoxFuture;

use super::Endpoints;
use crate::ChainError;

/// Something that reads a chain through [`Endpoints`].
pub(crate) trait Failover: Sized {
    fn endpoints(&mut self) -> &mut Endpoints;

    /// Even the worst endpoint is tried before giving up. The error is then that of the best.
    async fn on_any_endpoint<T>(
        &mut self,
        work: impl for<'a> Fn(&'a mut Self) -> BoxFuture<'a, Result<T, ChainError>>,
    ) -> Result<T, ChainError> {
        let (order, mut first_error) = (self.endpoints().health.ranking.lock().order(), None);
        for index in order {
            let result = match self.endpoints().turn_to(index).await {
                Ok(()) => work(self).await,
                Err(error) => Err(error),
            };
            let endpoints = self.endpoints();
            match result {
                Ok(answer) => {
                    endpoints.succeeded();
                    return Ok(answer);
                }
                Err(error) if error.is_of_endpoint() => {
                    tracing::debug!(%error, "endpoint {index} failed");
                    endpoints.blame(&error);
                    first_error.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        Err(first_error.unwrap_or(ChainError::NoEndpoint))
    }
}

impl Failover for Endpoints {
    fn endpoints(&mut self) -> &mut Endpoints {
        self
    }
}

impl Endpoints {
    async fn turn_to(&mut self, index: usize) -> Result<(), ChainError> {
        if index != self.active {
            self.active().is_identified = false;
            self.active = index;
        }
        if !self.active().is_identified {
            self.identity.check(self.rpc()).await?;
            self.active().is_identified = true;
        }
        Ok(())
    }

    fn succeeded(&self) {
        let (index, purpose) = (self.active, self.health.purpose);
        let before = self.health.ranking.lock().succeeded(index);
        if before != index {
            let report = self.health.report();
            tracing::warn!("{purpose} now uses endpoint {index} ({}); {}", report[index].origin, report[before]);
        }
    }
}
