//! Brings the history to the head of one endpoint's chain. Nothing here shows that it is complete.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use quorate_rules::blocks::Block;
use quorate_rules::interfold::Replay;

use super::log::Log;
use super::{InterfoldFollower, Progress, Synced};
use crate::follower::MAX_LAGGING_SYNCS;
use crate::follower::logs::{Filter, InBlock, LOOKUPS_IN_FLIGHT, Logs, Query, RECENT_BLOCKS};
use crate::follower::ranges::Ranges;
use crate::interfold::decode::Deployment;
use crate::{ChainError, Rpc};

impl InterfoldFollower {
    pub(super) async fn advance(&mut self) -> Result<Synced, ChainError> {
        let rpc = self.endpoints.rpc().clone();
        let (finalized, head) = loop {
            let (finalized, head) = self.pick_blocks(&rpc).await?;
            if finalized.number < self.history.next_block().saturating_add(RECENT_BLOCKS) {
                break (finalized, head);
            }
            // A long search must not hang on a head that may be replaced, or whose state is gone by the end.
            // Nor must it move the cursor past logs that the endpoint has pruned.
            if let Some(landmark) = self.history.landmark() {
                landmark.require(&rpc).await?;
            }
            self.search(self.history.next_block(), finalized).await?;
        };
        self.history.tip = Some(head);
        self.search(self.history.next_block(), head).await?;
        Ok(Synced { head, finalized, replay: self.replay(&rpc, head).await? })
    }

    /// Replays what is held, with the hash of each block that seeds a request.
    pub(super) async fn replay(&mut self, rpc: &Rpc, head: Block) -> Result<Arc<Replay>, ChainError> {
        if let Err(reason) = self.history.apply_new_logs() {
            // The false log may be any earlier one.
            self.rewind(None)?;
            return Err(rpc.malformed(reason));
        }
        let seeding = self.history.replay().missing_block_hashes(head.number);
        for (number, block) in blocks(rpc, seeding, head).await? {
            self.history.learn_block_hash(number, block.hash);
        }
        Ok(self.history.replay().clone())
    }

    /// Searches `first..=last` and merges what it finds.
    pub(super) async fn search(&mut self, first: u64, last: Block) -> Result<(), ChainError> {
        let (deployment, mut from) = (self.history.deployment, first);
        'filter: loop {
            let filter = self.history.filter();
            let contracts = filter.addresses.len();
            let mut ranges = Ranges::new(self.endpoints.rpc(), from, last, move |rpc, query| {
                Box::pin(fetch(rpc, query, filter.clone(), deployment))
            });
            while let Some((query, logs)) = ranges.next(&mut self.endpoints).await? {
                if self.history.len_with(&logs) > self.max_logs {
                    let endpoint = self.endpoints.rpc().origin();
                    return Err(ChainError::TooManyLogs { endpoint, limit: self.max_logs });
                }
                self.history.merge(logs);
                // A new provider may have answered within the same range.
                if self.history.filter().addresses.len() > contracts {
                    from = query.from;
                    continue 'filter;
                }
                self.history.store_before(query.to.saturating_add(1))?;
                let logs = self.history.logs().len();
                (self.on_progress)(Progress { first, reached: query.to, last: last.number, logs });
            }
            return Ok(());
        }
    }

    /// The finalized block and the head, once what is held is known to lie on their chain.
    async fn pick_blocks(&mut self, rpc: &Rpc) -> Result<(Block, Block), ChainError> {
        self.endpoints.confirm_chain().await?;
        let finalized = rpc.finalized().await?;
        let head = rpc.head().await?;
        let tip_stands = match self.history.tip {
            Some(tip) => tip.number <= head.number && rpc.is_canonical(tip.into()).await?,
            None => false,
        };
        if !tip_stands {
            self.history.drop_unfinalized();
            self.drop_all_if_replaced(rpc, head).await?;
        }
        // An endpoint may have invented the block that is held. It is given up if no search got to it, or if no
        // endpoint has had it for long.
        let is_doubtful =
            |held: Block| self.history.next_block() <= held.number || self.lagging_answers >= MAX_LAGGING_SYNCS;
        if self.history.finalized.is_some_and(|held| held.number > head.number && is_doubtful(held)) {
            self.rewind(Some(finalized))?;
        }
        let finalized = self.history.finalized.filter(|held| held.number > finalized.number).unwrap_or(finalized);
        if head.number < finalized.number {
            return Err(ChainError::Lagging { endpoint: rpc.origin(), head: head.number, seen: finalized.number });
        }
        self.history.finalized = Some(finalized);
        Ok((finalized, head))
    }

    /// Finalized blocks do get replaced, most often because a local chain was started anew.
    async fn drop_all_if_replaced(&mut self, rpc: &Rpc, head: Block) -> Result<(), ChainError> {
        let held = self.history.logs().iter().map(Log::block).chain(self.history.finalized.map(Into::into));
        if let Some(block) = held.rev().find(|block| block.number <= head.number)
            && !rpc.is_canonical(block).await?
        {
            tracing::warn!(block = block.number, "a finalized block was replaced; Interfold's logs are fetched anew");
            self.rewind(None)?;
        }
        Ok(())
    }
}

async fn fetch(rpc: Rpc, query: Query, filter: Filter, deployment: Deployment) -> Result<Logs<Log>, ChainError> {
    let mut logs = query.fetch(&rpc, filter, move |replies| Log::arrange(&deployment, replies)).await?;
    // `blockTimestamp` is optional.
    let undated = logs.events.iter().filter(|log| log.timestamp == 0);
    let mut numbers: Vec<u64> = undated.map(|log| log.block().number).collect();
    numbers.dedup();
    let blocks = blocks(&rpc, numbers, query.head).await?;
    for log in &mut logs.events {
        match blocks.get(&log.block().number) {
            Some(block) if block.hash != log.block().hash => return Err(rpc.another_fork(block.number)),
            Some(block) => log.timestamp = block.timestamp,
            None => {}
        }
    }
    Ok(logs)
}

/// The ancestors of `head` at these heights.
async fn blocks(rpc: &Rpc, numbers: Vec<u64>, head: Block) -> Result<BTreeMap<u64, Block>, ChainError> {
    let read = |number| async move { rpc.known_header(number).await.map(|header| (number, header.block)) };
    let blocks: BTreeMap<_, _> = stream::iter(numbers).map(read).buffered(LOOKUPS_IN_FLIGHT).try_collect().await?;
    if !blocks.is_empty() {
        rpc.confirm_head(head).await?;
    }
    Ok(blocks)
}
