//! Which blocks an endpoint takes for canonical, and its views at one of them.

use alloy_primitives::Address;
use alloy_sol_types::SolCall;
use quorate_rules::blocks::Block;
use serde_json::json;

use super::Header;
use crate::follower::record::BlockId;
use crate::{ChainError, Refusal, Rpc};

/// Behind a load balancer, a request for a fresh block may reach a backend that does not have it yet.
const TRIES_FOR_A_FRESH_BLOCK: u32 = 3;

impl From<Block> for BlockId {
    fn from(block: Block) -> Self {
        Self { number: block.number, hash: block.hash }
    }
}

impl Rpc {
    /// The canonical header at a height that the chain is known to have reached.
    pub(crate) async fn known_header(&self, number: u64) -> Result<Header, ChainError> {
        for _ in 0..TRIES_FOR_A_FRESH_BLOCK {
            if let Some(header) = self.header(number).await? {
                return Ok(header);
            }
        }
        Err(ChainError::MissingBlock { endpoint: self.origin(), number })
    }

    pub(crate) async fn is_canonical(&self, block: BlockId) -> Result<bool, ChainError> {
        Ok(self.known_header(block.number).await?.block.hash == block.hash)
    }

    /// Shows that what was read by number since `head` was seen belongs to its chain.
    pub(crate) async fn confirm_head(&self, head: Block) -> Result<(), ChainError> {
        if self.is_canonical(head.into()).await? {
            return Ok(());
        }
        Err(ChainError::Reorganized { endpoint: self.origin(), number: head.number })
    }

    /// Asks by hash, so that the answer cannot be that of another fork.
    pub(crate) async fn view<C: SolCall>(&self, to: Address, call: C, block: Block) -> Result<C::Return, ChainError> {
        let mut tries = 1;
        loop {
            match self.call_at(to, &call, json!({"blockHash": block.hash})).await {
                Err(ChainError::Refused { kind: Refusal::Other, .. }) if tries < TRIES_FOR_A_FRESH_BLOCK => tries += 1,
                result => return result,
            }
        }
    }
}
