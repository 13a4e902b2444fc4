//! Brings one history to a head and proves it complete there.
//!
//! The events are gapless from 0, the last is in an ancestor of the head, and there are as many as the contract counts
//! at the head. None can then be missing, whichever ranges were searched. So the search may start wherever it expects
//! the next event, and looks further back only when the numbers do not add up.

use std::time::Duration;

use quorate_rules::blocks::Block;

use super::history::{History, Prefix};
use super::logs::{Query, RECENT_BLOCKS};
use super::numbered::{self, Event};
use super::ranges::Ranges;
use crate::ChainError;
use crate::contracts::CountedEvents::eventCountCall;
use crate::endpoints::Endpoints;

/// An endpoint may count an event a moment before it serves its log, or even while its block is being built.
const SETTLING_MILLIS: [u64; 3] = [50, 300, 1500];
/// How many blocks before a gap are read by their receipts. Each costs a request.
const MAX_RECEIPT_BLOCKS: u64 = 256;

pub(super) struct Proof<'a> {
    endpoints: &'a mut Endpoints,
    history: &'a mut History,
    head: Block,
    /// `eventCount()` at `head`.
    count: u64,
    /// The lowest block that was seen to hold an event past the next one.
    gap_ends: Option<u64>,
}

impl<'a> Proof<'a> {
    pub fn new(endpoints: &'a mut Endpoints, history: &'a mut History, head: Block, count: u64) -> Self {
        Self { endpoints, history, head, count, gap_ends: None }
    }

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
        while self.history.len() < self.count {
            self.gap_ends = None;
            if !self.find_next().await? {
                return Err(ChainError::Incomplete {
                    endpoint: self.endpoints.rpc().origin(),
                    stream: self.history.stream,
                    expected: self.count,
                    missing: self.history.len(),
                    from_block: self.history.earliest_next_block()?,
                });
            }
        }
        Ok(())
    }

    /// Tries ever costlier ways until fewer events are missing, and says whether that happened.
    async fn find_next(&mut self) -> Result<bool, ChainError> {
        let cursor = self.history.next_block().min(self.head.number);
        if self.finds_from(cursor).await? || self.finds_from(cursor.saturating_sub(RECENT_BLOCKS)).await? {
            return Ok(true);
        }
        for pause in SETTLING_MILLIS {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            if self.recount_is_met().await || self.finds_from(self.head.number.saturating_sub(RECENT_BLOCKS)).await? {
                return Ok(true);
            }
        }
        Ok(self.finds_from(0).await? || self.finds_in_receipts().await?)
    }

    /// After a long search the state at the head is pruned, and the first count stands.
    async fn recount_is_met(&mut self) -> bool {
        let count = self.endpoints.rpc().view(self.history.address, eventCountCall {}, self.head).await;
        // A log past the gap shows that the first count was the right one.
        let is_met = count.is_ok_and(|count| count == self.history.len()) && self.gap_ends.is_none();
        if is_met {
            self.count = self.history.len();
        }
        is_met
    }

    async fn finds_from(&mut self, first: u64) -> Result<bool, ChainError> {
        let len = self.history.len();
        self.search_from(first.max(self.history.earliest_next_block()?)).await?;
        if self.history.len() == len {
            // After a reorg the count is that of a dead fork, and no search could match it.
            self.endpoints.rpc().confirm_head(self.head).await?;
        }
        Ok(self.history.len() > len)
    }

    /// Makes up for a log index that has lost a log or a block, but not for one that has no old logs at all.
    async fn finds_in_receipts(&mut self) -> Result<bool, ChainError> {
        let (len, to) = (self.history.len(), self.gap_ends.unwrap_or(self.head.number));
        let Some(landmark) = self.history.landmark()? else { return Ok(false) };
        let from = to.saturating_sub(MAX_RECEIPT_BLOCKS - 1).max(self.history.earliest_next_block()?);
        let (rpc, query) = (self.endpoints.rpc().clone(), Query { from, to, head: self.head });
        let read = async {
            landmark.require(&rpc).await?;
            numbered::from_receipts(&rpc, query, self.history.stream, self.history.address).await
        };
        match read.await {
            Ok(events) => drop(self.store_until_gap(query, events)?),
            Err(error) => tracing::debug!(%error, "cannot read receipts in place of logs"),
        }
        let is_found = self.history.len() > len;
        if is_found {
            tracing::warn!(endpoint = %rpc.origin(), "receipts hold logs that eth_getLogs left out");
        }
        Ok(is_found)
    }

    /// Stores events range by range, until the count is reached, or a gap, or the head.
    async fn search_from(&mut self, first: u64) -> Result<(), ChainError> {
        let (stream, address) = (self.history.stream, self.history.address);
        let mut ranges = Ranges::new(self.endpoints.rpc(), first, self.head, move |rpc, query| {
            Box::pin(numbered::fetch(rpc, query, stream, address))
        });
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
        self.gap_ends = self.gap_ends.into_iter().chain(events.get(gapless).map(|event| event.block.number)).min();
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
