//! Reads a RewardVault.

use alloy_primitives::{Address, Bytes, U64, U256, hex};
use alloy_sol_types::SolCall;
use serde_json::{Value, json};

use super::bindings::{RewardVault, Settlement, Terms, bytecode};
use crate::{ChainError, Rpc};

/// What is at an address that a project names as its vault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    RewardVault,
    Other,
    None,
}

#[derive(Debug, Clone)]
pub struct Vault<'a> {
    rpc: &'a Rpc,
    address: Address,
    block: Value,
}

impl<'a> Vault<'a> {
    /// Reads at the head.
    pub fn new(rpc: &'a Rpc, address: Address) -> Self {
        Self { rpc, address, block: json!("latest") }
    }

    pub fn at(&self, block: u64) -> Self {
        Self { block: json!(U64::from(block)), ..*self }
    }

    /// Reads what the endpoint expects of the next block.
    pub fn pending(&self) -> Self {
        Self { block: json!("pending"), ..*self }
    }

    /// The other views mean nothing unless this is [`Code::RewardVault`].
    pub async fn code(&self) -> Result<Code, ChainError> {
        let code: Bytes = self.rpc.request("eth_getCode", (self.address, self.block.clone())).await?;
        Ok(match hex::encode(code).as_str() {
            bytecode::DEPLOYED_REWARD_VAULT => Code::RewardVault,
            "" => Code::None,
            _ => Code::Other,
        })
    }

    pub async fn terms(&self) -> Result<Terms, ChainError> {
        self.view(&RewardVault::termsCall {}).await
    }

    /// The balance that no settled epoch has a claim on.
    pub async fn unreserved(&self) -> Result<U256, ChainError> {
        self.view(&RewardVault::unreservedCall {}).await
    }

    pub async fn settlement(&self, epoch: u64) -> Result<Settlement, ChainError> {
        self.view(&RewardVault::settlementsCall { epoch }).await
    }

    pub async fn is_claimed(&self, epoch: u64, miner: Address) -> Result<bool, ChainError> {
        self.view(&RewardVault::isClaimedCall { epoch, miner }).await
    }

    async fn view<C: SolCall>(&self, call: &C) -> Result<C::Return, ChainError> {
        self.rpc.call_at(self.address, call, self.block.clone()).await
    }
}
