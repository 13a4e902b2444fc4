//! Reads a request's logs a second way, from receipts.
//!
//! No view lists the tickets that lost. Without this, a lost ticket log would look like a wrong committee, or could
//! hide one.

use std::collections::BTreeSet;

use alloy_primitives::{B256, U256};
use futures::{StreamExt, TryStreamExt, future, stream};
use quorate_rules::blocks::Block;
use quorate_rules::interfold::Sortition;

use super::history::History;
use super::log::Log;
use crate::follower::logs::{Filter, InBlock, LOOKUPS_IN_FLIGHT};
use crate::follower::receipts::Outline;
use crate::{ChainError, Rpc};

/// Nine days of Ethereum's. Without a limit, an endpoint whose time stands still would never reach the deadline.
const MAX_WINDOW_BLOCKS: u64 = 1 << 16;

/// The followed logs of each block that holds a log of the request, or that may hold one while it took tickets.
/// Where the request differs, every block of that time is read that may hold a log of the followed contracts.
pub(super) async fn around_request(
    rpc: &Rpc,
    history: &History,
    e3_id: U256,
    sortition: Option<&Sortition>,
    head: Block,
) -> Result<Vec<Log>, ChainError> {
    let (filter, topic) = (history.filter(), B256::from(e3_id));
    let mentions = history.logs().iter().filter(|log| log.topic(1) == Some(topic));
    let mut numbers: BTreeSet<u64> = mentions.map(|log| log.block().number).collect();
    if let Some(sortition) = sortition {
        let (first, deadline) = (sortition.terms.at.block, sortition.deadline());
        let (differs, beyond) = (!sortition.differences.is_empty(), first.saturating_add(MAX_WINDOW_BLOCKS));
        if beyond <= head.number && rpc.known_header(beyond).await?.block.timestamp <= deadline {
            return Err(rpc.malformed(format_args!("a request took tickets for over {MAX_WINDOW_BLOCKS} blocks")));
        }
        let mut window = stream::iter(first..=head.number.min(beyond))
            .map(|number| Outline::read(rpc, number))
            .buffered(LOOKUPS_IN_FLIGHT)
            .try_take_while(|block| future::ok(block.timestamp.to::<u64>() <= deadline));
        while let Some(block) = window.try_next().await? {
            if block.may_hold(&filter) && (differs || block.may_mention(&topic.0)) {
                numbers.insert(block.number.to());
            }
        }
    }
    let reads = stream::iter(numbers).map(|number| followed_logs(rpc, history, &filter, number));
    let logs = reads.buffered(LOOKUPS_IN_FLIGHT).try_concat().await?;
    rpc.confirm_head(head).await?;
    Ok(logs)
}

async fn followed_logs(rpc: &Rpc, history: &History, filter: &Filter, number: u64) -> Result<Vec<Log>, ChainError> {
    let block = Outline::read(rpc, number).await?;
    let logs = Log::arrange(&history.deployment, block.logs(rpc, filter).await?);
    let mut logs = logs.map_err(|reason| rpc.malformed(reason))?;
    logs.iter_mut().for_each(|log| log.timestamp = block.timestamp.to());
    Ok(logs)
}
