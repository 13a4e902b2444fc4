//! Reads a request's logs a second way, from receipts, which do not pass through an endpoint's log index.
//!
//! No view lists the tickets that lost. Without this, a lost ticket log would look like a wrong committee, or could
//! hide one.

use std::collections::BTreeSet;

use alloy_primitives::{B256, Bloom, BloomInput, U64, U256};
use futures::{StreamExt, TryStreamExt, future, stream};
use quorate_rules::blocks::Block;
use quorate_rules::interfold::Sortition;
use serde::Deserialize;

use super::history::History;
use super::log::Log;
use crate::follower::logs::{Filter, InBlock, LOOKUPS_IN_FLIGHT, LogReply};
use crate::{ChainError, Refusal, Rpc};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outline {
    number: U64,
    hash: B256,
    timestamp: U64,
    logs_bloom: Bloom,
    transactions: Vec<B256>,
}

#[derive(Debug, Deserialize)]
struct Receipt {
    logs: Vec<LogReply>,
}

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
    let mut blocks = Vec::new();
    if let Some(sortition) = sortition {
        let (deadline, differs) = (sortition.deadline(), !sortition.differences.is_empty());
        let mut window = stream::iter(sortition.terms.at.block..=head.number)
            .map(|number| outline(rpc, number))
            .buffered(LOOKUPS_IN_FLIGHT)
            .try_take_while(|block| future::ok(block.timestamp.to::<u64>() <= deadline));
        while let Some(block) = window.try_next().await? {
            let has = |bytes: &[u8]| block.logs_bloom.contains_input(BloomInput::Raw(bytes));
            let may_hold = filter.addresses.iter().any(|address| has(address.as_slice())) && (differs || has(&topic.0));
            if numbers.remove(&block.number.to()) || may_hold {
                blocks.push(block);
            }
        }
    }
    let rest = stream::iter(numbers).map(|number| outline(rpc, number)).buffered(LOOKUPS_IN_FLIGHT);
    blocks.extend(rest.try_collect::<Vec<_>>().await?);

    let reads = stream::iter(blocks).map(|block| followed_logs(rpc, history, &filter, block));
    let logs = reads.buffered(LOOKUPS_IN_FLIGHT).try_concat().await?;
    rpc.confirm_head(head).await?;
    Ok(logs)
}

async fn outline(rpc: &Rpc, number: u64) -> Result<Outline, ChainError> {
    let block: Option<Outline> = rpc.request("eth_getBlockByNumber", (U64::from(number), false)).await?;
    block.filter(|block| block.number == number).ok_or(ChainError::MissingBlock { endpoint: rpc.origin(), number })
}

async fn followed_logs(rpc: &Rpc, history: &History, filter: &Filter, block: Outline) -> Result<Vec<Log>, ChainError> {
    let number = block.number.to();
    let receipts = receipts(rpc, &block).await?.filter(|receipts| receipts.len() >= block.transactions.len());
    let receipts = receipts.ok_or(ChainError::HidesLogs { endpoint: rpc.origin(), block: number })?;
    let replies = receipts.into_iter().flat_map(|receipt| receipt.logs).filter(|log| filter.admits(log)).collect();
    let mut logs = Log::arrange(&history.deployment, replies).map_err(|reason| rpc.malformed(reason))?;
    for log in &mut logs {
        if (log.block().number, log.block().hash) != (number, block.hash) {
            return Err(rpc.another_fork(number));
        }
        log.timestamp = block.timestamp.to();
    }
    Ok(logs)
}

async fn receipts(rpc: &Rpc, block: &Outline) -> Result<Option<Vec<Receipt>>, ChainError> {
    match rpc.request("eth_getBlockReceipts", [block.number]).await {
        // Not every endpoint has the method.
        Err(ChainError::Refused { kind: Refusal::Other, .. }) => {
            let each = stream::iter(block.transactions.clone())
                .map(|hash| rpc.request::<_, Option<Receipt>>("eth_getTransactionReceipt", [hash]));
            Ok(each.buffered(LOOKUPS_IN_FLIGHT).try_collect::<Vec<_>>().await?.into_iter().collect())
        }
        result => result,
    }
}
