//! Brings one history to a head and proves it complete there.
//!
//! The events are gapless from 0, the last is in an ancestor of the head, and there are as many as the contract counts
//! at the head. None can then be missing, whichever ranges were searched. So the search may start wherever it expects
//! the next event, and looks further back only when the numbers do not add up.

use futures::StreamExt;
use futures::stream::FuturesOrdered;
use quorate_rules::blocks::Block;

use super::endpoint::Endpoint;
use super::history::{History, Prefix};
use super::logs::{Event, Query, RECENT_BLOCKS};
use crate::ChainError;

/// How far before the cursor each search that finds nothing new starts: at it, a reorg's depth, then twice all the way.
const LOOKBACKS: [u64; 4] = [0, RECENT_BLOCKS, u64::MAX, u64::MAX];

pub(super) struct Proof<'a> {
    pub endpoint: &'a mut Endpoint,
    pub history: &'a mut History,
    pub dropped_logs: &'a mut u64,
    pub head: Block,
    /// `eventCount()` at `head`.
    pub count: u64,
}

impl Proof<'_> {
    /// The proof holds once the caller has confirmed that the head still stands.
    pub async fn complete(mut self) -> Result<Prefix, ChainError> {
        let held = self.rewind_orphans().await?;
        if held > self.count {
            return Err(self.overcount());
        }
        // Events above the head stay while they are not in the way: the endpoint may only be lagging.
        if held < self.count {
            self.history.rewind(held)?;
            self.fetch_missing().await?;
        }
        self.history.append(&[], self.head.number.saturating_add(1))?;
        Ok(self.history.prefix(self.count)?)
    }

    /// Drops events whose blocks were replaced, and returns how many are left up to the head.
    async fn rewind_orphans(&mut self) -> Result<u64, ChainError> {
        let reached = self.history.up_to_block(self.history.len(), self.head.number)?.len;
        let (mut canonical, mut orphaned) = (0, reached + 1);
        let mut len = reached;
        while len > canonical {
            match self.history.prefix(len)?.last_block {
                Some(block) if !self.endpoint.rpc.is_canonical(block).await? => orphaned = len,
                _ => canonical = len,
            }
            len = canonical.midpoint(orphaned);
        }
        if canonical < reached {
            tracing::warn!(stream = %self.history.stream, from_seq = canonical, "a reorg replaced stored events");
            self.history.rewind(canonical)?;
        }
        Ok(canonical)
    }

    async fn fetch_missing(&mut self) -> Result<(), ChainError> {
        'progress: while self.history.len() < self.count {
            let (len, earliest) = (self.history.len(), self.history.earliest_next_block()?);
            let cursor = self.history.next_block().min(self.head.number);
            for lookback in LOOKBACKS {
                self.search_from(cursor.saturating_sub(lookback).max(earliest)).await?;
                if self.history.len() > len {
                    continue 'progress;
                }
                // After a reorg the count is that of a dead fork, and no search could match it.
                self.endpoint.rpc.confirm_head(self.head).await?;
            }
            return Err(ChainError::Incomplete {
                endpoint: self.endpoint.rpc.origin(),
                stream: self.history.stream,
                expected: self.count,
                missing: len,
                from_block: earliest,
            });
        }
        Ok(())
    }

    /// Stores events range by range, until the count is reached, or a gap, or the head.
    async fn search_from(&mut self, first: u64) -> Result<(), ChainError> {
        let rpc = &self.endpoint.rpc.clone();
        let (stream, address, head) = (self.history.stream, self.history.address, self.head);
        let mut next = Some(first);
        let mut in_flight = FuturesOrdered::new();
        while self.history.len() < self.count {
            while in_flight.len() < self.endpoint.span.in_flight()
                && let Some(from) = next.filter(|from| *from <= head.number)
            {
                let to = from.saturating_add(self.endpoint.span.blocks() - 1).min(head.number);
                let query = Query { stream, address, from, to, head };
                in_flight.push_back(async move { (query, query.fetch(rpc).await) });
                next = to.checked_add(1);
            }
            match in_flight.next().await {
                Some((query, Ok(logs))) => {
                    self.endpoint.span.succeeded(query.blocks(), logs.events.len());
                    *self.dropped_logs += logs.dropped;
                    if !self.store_until_gap(query, logs.events)? {
                        break;
                    }
                }
                Some((query, Err(error))) => {
                    self.endpoint.span.failed(query.blocks(), error)?;
                    in_flight = FuturesOrdered::new();
                    next = Some(query.from);
                }
                None => break,
            }
        }
        Ok(())
    }

    /// Whether there was no gap.
    fn store_until_gap(&mut self, query: Query, mut events: Vec<Event>) -> Result<bool, ChainError> {
        let len = self.history.len();
        events.retain(|event| event.seq >= len);
        if events.last().is_some_and(|event| event.seq >= self.count) {
            return Err(self.overcount());
        }
        let gapless = events.iter().zip(len..).take_while(|(event, due)| event.seq == *due).count();
        let has_gap = gapless < events.len();
        events.truncate(gapless);
        // An endpoint may cut a reply short without a word, so the last event's block is searched again.
        let next_block = match events.last() {
            Some(last) => last.block.number,
            None if has_gap => query.from,
            None => query.to.saturating_add(1),
        };
        self.history.append(&events.into_iter().map(|event| event.bytes).collect::<Vec<_>>(), next_block)?;
        Ok(!has_gap)
    }

    fn overcount(&self) -> ChainError {
        let Self { history, count, head, .. } = self;
        let reason =
            format!("{} counts {count} events at block {}, but its logs hold more", history.stream, head.number);
        self.endpoint.rpc.malformed(reason)
    }
}
