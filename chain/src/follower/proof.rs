//! Brings one history to a head and proves it complete there.
//!
//! The events are gapless from 0, the last is in an ancestor of the head, and there are as many as the contract counts
//! at the head. None can then be missing, whichever ranges were searched. So the search may start wherever it expects
//! the next event, and looks further back only when the numbers do not add up.

use quorate_rules::blocks::Block;

use super::failover::Endpoints;
use super::history::{History, Prefix};
use super::logs::{Query, RECENT_BLOCKS};
use super::numbered::{self, Event};
use super::ranges::Ranges;
use crate::ChainError;

/// How far before the cursor each search that finds nothing new starts: at it, a reorg's depth, then twice all the way.
const LOOKBACKS: [u64; 4] = [0, RECENT_BLOCKS, u64::MAX, u64::MAX];

pub(super) struct Proof<'a> {
    pub endpoints: &'a mut Endpoints,
    pub history: &'a mut History,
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
                Some(block) if !self.endpoints.rpc().is_canonical(block).await? => orphaned = len,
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
                self.endpoints.rpc().confirm_head(self.head).await?;
            }
            return Err(ChainError::Incomplete {
                endpoint: self.endpoints.rpc().origin(),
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
        let (stream, address) = (self.history.stream, self.history.address);
        let mut ranges =
            Ranges::new(first, self.head, move |rpc, query| Box::pin(numbered::fetch(rpc, query, stream, address)));
        while self.history.len() < self.count
            && let Some((query, events)) = ranges.next(self.endpoints).await?
            && self.store_until_gap(query, events)?
        {}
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
        self.endpoints.rpc().malformed(reason)
    }
}
