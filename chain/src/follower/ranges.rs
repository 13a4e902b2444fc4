//! Walks a stretch of blocks in order, in ranges as wide and as many at once as the endpoint bears.

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use quorate_rules::blocks::Block;

use super::failover::Endpoints;
use super::logs::{Logs, Query};
use crate::{ChainError, Rpc};

type Reply<E> = Result<Logs<E>, ChainError>;
type Fetch<E> = BoxFuture<'static, Reply<E>>;

pub(crate) struct Ranges<E> {
    fetch: Box<dyn Fn(Rpc, Query) -> Fetch<E> + Send>,
    next: Option<u64>,
    last: Block,
    in_flight: FuturesOrdered<BoxFuture<'static, (Query, Reply<E>)>>,
}

impl<E: 'static> Ranges<E> {
    pub fn new(first: u64, last: Block, fetch: impl Fn(Rpc, Query) -> Fetch<E> + Send + 'static) -> Self {
        Self { fetch: Box::new(fetch), next: Some(first), last, in_flight: FuturesOrdered::new() }
    }

    /// The next range and its events, or `None` after the last block.
    pub async fn next(&mut self, endpoints: &mut Endpoints) -> Result<Option<(Query, Vec<E>)>, ChainError> {
        loop {
            let endpoint = endpoints.active();
            while self.in_flight.len() < endpoint.span.in_flight()
                && let Some(from) = self.next.filter(|from| *from <= self.last.number)
            {
                let to = from.saturating_add(endpoint.span.blocks() - 1).min(self.last.number);
                let query = Query { from, to, head: self.last };
                let logs = (self.fetch)(endpoint.rpc.clone(), query);
                self.in_flight.push_back(Box::pin(async move { (query, logs.await) }));
                self.next = to.checked_add(1);
            }
            match self.in_flight.next().await {
                Some((query, Ok(logs))) => {
                    endpoint.span.succeeded(query.blocks(), logs.events.len());
                    endpoints.dropped_logs += logs.dropped;
                    return Ok(Some((query, logs.events)));
                }
                Some((query, Err(error))) => {
                    endpoint.span.failed(query.blocks(), error)?;
                    self.in_flight = FuturesOrdered::new();
                    self.next = Some(query.from);
                }
                None => return Ok(None),
            }
        }
    }
}
