//! One endpoint as the follower sees it: whether it serves our chain, and which blocks it takes for canonical.

use std::time::{Duration, Instant};

use alloy_primitives::{Address, Bytes};
use alloy_sol_types::SolCall;
use quorate_rules::blocks::Block;
use serde_json::json;

use super::record::BlockId;
use super::span::Span;
use crate::rpc::Header;
use crate::{ChainError, Refusal, Rpc};

const IDENTITY_CHECK_INTERVAL: Duration = Duration::from_secs(60);
/// Behind a load balancer, a request for a fresh block may reach a backend that does not have it yet.
const TRIES_FOR_A_FRESH_BLOCK: u32 = 3;

/// What an endpoint must serve.
pub(crate) struct Identity {
    pub chain_id: u64,
    pub contracts: Vec<(&'static str, Address)>,
}

pub(crate) struct Endpoint {
    pub rpc: Rpc,
    pub span: Span,
    identified_at: Option<Instant>,
}

impl Endpoint {
    pub fn new(rpc: Rpc, max_log_range: u64) -> Self {
        Self { rpc, span: Span::new(max_log_range), identified_at: None }
    }

    /// Checks the chain id and that the contracts exist, unless that was done a short while ago.
    pub async fn identify(&mut self, identity: &Identity) -> Result<(), ChainError> {
        if self.identified_at.is_some_and(|at| at.elapsed() < IDENTITY_CHECK_INTERVAL) {
            return Ok(());
        }
        let served = self.rpc.chain_id().await?;
        if served != identity.chain_id {
            return Err(ChainError::WrongChain { endpoint: self.rpc.origin(), expected: identity.chain_id, served });
        }
        for &(contract, address) in &identity.contracts {
            if self.rpc.request::<_, Bytes>("eth_getCode", (address, "latest")).await?.is_empty() {
                return Err(ChainError::NoContract { endpoint: self.rpc.origin(), contract, address });
            }
        }
        self.identified_at = Some(Instant::now());
        Ok(())
    }

    pub fn forget_identity(&mut self) {
        self.identified_at = None;
    }
}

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
