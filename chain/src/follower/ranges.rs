//! Walks a stretch of blocks in order, in ranges as wide and as many at once as one endpoint bears.

use std::collections::VecDeque;

use futures::FutureExt;
use futures::future::{BoxFuture, RemoteHandle};
use quorate_rules::blocks::Block;

use super::logs::{Logs, Query};
use super::span::MAX_IN_FLIGHT;
use crate::endpoints::Endpoints;
use crate::{ChainError, Refusal, Rpc};

/// An endpoint can claim any head, and then answer every range up to it with nothing. So a walk ends after this many
/// blocks in a row without a log, which are twelve years of Ethereum's...
const MAX_QUIET_BLOCKS: u64 = 1 << 25;
/// ...or after this many such ranges above the heads of all other endpoints.
const MAX_UNWITNESSED_RANGES: u32 = 256;

type Reply<E> = Result<Logs<E>, ChainError>;
type Fetch<E> = BoxFuture<'static, Reply<E>>;

pub(crate) struct Ranges<E> {
    fetch: Box<dyn Fn(Rpc, Query) -> Fetch<E> + Send>,
    rpc: Rpc,
    /// What is left, in order. A range has a reply once it is asked for; dropping that cancels the request.
    ahead: VecDeque<(Query, Option<RemoteHandle<Reply<E>>>)>,
    /// The block after the last range that held a log.
    quiet_from: u64,
    unwitnessed: u32,
}

impl<E: Send + 'static> Ranges<E> {
    pub fn new(rpc: &Rpc, first: u64, last: Block, fetch: impl Fn(Rpc, Query) -> Fetch<E> + Send + 'static) -> Self {
        let all = (first <= last.number).then_some((Query { from: first, to: last.number, head: last }, None));
        // A range's blocks are looked up as well, and that must not multiply the requests.
        let rpc = rpc.at_most_at_once(MAX_IN_FLIGHT);
        Self { fetch: Box::new(fetch), rpc, ahead: all.into_iter().collect(), quiet_from: first, unwitnessed: 0 }
    }

    /// The next range and its events, or `None` after the last block.
    pub async fn next(&mut self, endpoints: &mut Endpoints) -> Result<Option<(Query, Vec<E>)>, ChainError> {
        loop {
            let span = &mut endpoints.active().span;
            self.ask(span.in_flight(self.rpc.rate_limits()), span.blocks());
            let Some((query, Some(reply))) = self.ahead.pop_front() else { return Ok(None) };
            match reply.await {
                Ok(logs) => {
                    span.succeeded(query.blocks(), logs.events.len());
                    endpoints.dropped_logs += logs.dropped;
                    self.limit_quiet(query, logs.events.is_empty(), endpoints.witnessed_height())?;
                    return Ok(Some((query, logs.events)));
                }
                // The limit may be on requests at once, so the range gets one more try, alone.
                Err(ChainError::Refused { kind: Refusal::RateLimited, .. })
                    if self.ahead.iter().any(|(_, reply)| reply.is_some()) =>
                {
                    span.slow_down();
                    self.ahead = [(Query { to: query.head.number, ..query }, None)].into();
                }
                Err(error) => {
                    span.failed(query.blocks(), error)?;
                    self.ahead.push_front((query, None));
                }
            }
        }
    }

    /// Asks for the first `count` ranges. Each is a task of its own, so it goes on while an earlier one is stored.
    fn ask(&mut self, count: usize, blocks: u64) {
        let mut asked = self.ahead.iter().filter(|(_, reply)| reply.is_some()).count();
        for index in 0..count {
            let Some(&(left, None)) = self.ahead.get(index) else { continue };
            if asked >= count && index > 0 {
                return;
            }
            let query = Query { to: left.from.saturating_add(blocks - 1).min(left.to), ..left };
            let (task, reply) = (self.fetch)(self.rpc.clone(), query).remote_handle();
            tokio::spawn(task);
            asked += 1;
            self.ahead[index] = (query, Some(reply));
            if query.to < left.to {
                self.ahead.insert(index + 1, (Query { from: query.to + 1, ..left }, None));
            }
        }
    }

    fn limit_quiet(&mut self, query: Query, is_empty: bool, witnessed: Option<u64>) -> Result<(), ChainError> {
        if !is_empty {
            (self.quiet_from, self.unwitnessed) = (query.to.saturating_add(1), 0);
            return Ok(());
        }
        self.unwitnessed += u32::from(witnessed.is_some_and(|height| query.from > height));
        if query.from - self.quiet_from < MAX_QUIET_BLOCKS && self.unwitnessed <= MAX_UNWITNESSED_RANGES {
            return Ok(());
        }
        let (from, to, head) = (self.quiet_from, query.to, query.head.number);
        Err(ChainError::Barren { endpoint: self.rpc.origin(), from, to, head })
    }
}
