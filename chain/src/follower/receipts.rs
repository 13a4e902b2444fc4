//! Reads a block's logs a second way: from its receipts, which do not pass through an endpoint's log index.

use alloy_primitives::{B256, Bloom, BloomInput, U64};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::logs::{Filter, LOOKUPS_IN_FLIGHT, LogReply};
use super::record::BlockId;
use crate::{ChainError, Refusal, Rpc};

/// A block with what it takes to find its receipts, and to tell whether they are worth reading.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outline {
    pub number: U64,
    hash: B256,
    pub timestamp: U64,
    logs_bloom: Bloom,
    transactions: Vec<B256>,
}

#[derive(Debug, Deserialize)]
struct Receipt {
    logs: Vec<LogReply>,
}

impl Outline {
    pub async fn read(rpc: &Rpc, number: u64) -> Result<Self, ChainError> {
        let block: Option<Self> = rpc.request("eth_getBlockByNumber", (U64::from(number), false)).await?;
        block.filter(|block| block.number == number).ok_or(ChainError::MissingBlock { endpoint: rpc.origin(), number })
    }

    /// `bytes` are an address or a topic.
    pub fn may_mention(&self, bytes: &[u8]) -> bool {
        self.logs_bloom.contains_input(BloomInput::Raw(bytes))
    }

    pub fn may_hold(&self, filter: &Filter) -> bool {
        filter.addresses.iter().any(|address| self.may_mention(address.as_slice()))
    }

    pub async fn logs(&self, rpc: &Rpc, filter: &Filter) -> Result<Vec<LogReply>, ChainError> {
        let block = BlockId { number: self.number.to(), hash: self.hash };
        let receipts = self.receipts(rpc).await?.filter(|receipts| receipts.len() >= self.transactions.len());
        let receipts = receipts.ok_or(ChainError::HidesLogs { endpoint: rpc.origin(), block: block.number })?;
        let logs: Vec<_> =
            receipts.into_iter().flat_map(|receipt| receipt.logs).filter(|log| filter.admits(log)).collect();
        if logs.iter().any(|log| log.block() != block) {
            return Err(rpc.another_fork(block.number));
        }
        Ok(logs)
    }

    async fn receipts(&self, rpc: &Rpc) -> Result<Option<Vec<Receipt>>, ChainError> {
        match rpc.request("eth_getBlockReceipts", [self.number]).await {
            // Not every endpoint has the method.
            Err(ChainError::Refused { kind: Refusal::Other, .. }) => {
                let each = stream::iter(self.transactions.clone())
                    .map(|hash| rpc.request::<_, Option<Receipt>>("eth_getTransactionReceipt", [hash]));
                Ok(each.buffered(LOOKUPS_IN_FLIGHT).try_collect::<Vec<_>>().await?.into_iter().collect())
            }
            result => result,
        }
    }
}
