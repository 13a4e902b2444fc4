//! A wallet at an endpoint, for commands that send a few transactions and wait for each.

use std::time::{Duration, Instant};

use alloy_primitives::{Address, B256, Bytes, U64, U256, hex, keccak256};
use alloy_rlp::Encodable;
use alloy_sol_types::SolCall;
use quorate_proto::wallet::Wallet;
use serde::Deserialize;
use serde_json::json;

use crate::settlement::{Sender, Setback, Transaction};
use crate::{ChainError, Rpc};

const PATIENCE: Duration = Duration::from_secs(600);
/// The pause between looks doubles from the first to the last, so that a local chain is as quick as it can be.
const PAUSES: (Duration, Duration) = (Duration::from_millis(4), Duration::from_secs(2));
/// An endpoint may count a transaction a moment before it serves the receipt.
const RECEIPT_PATIENCE: Duration = Duration::from_secs(5);
/// The most that EIP-7825 allows a transaction.
pub(crate) const MAX_GAS: u64 = 1 << 24;

/// The contracts' errors that a person can cause, and what each means.
const REVERTS: [(&str, &str); 9] = [
    ("OwnableUnauthorizedAccount(address)", "this wallet is not the contract's owner"),
    ("AccessControlUnauthorizedAccount(address,bytes32)", "this wallet lacks the role"),
    ("ERC20InsufficientBalance(address,uint256,uint256)", "the wallet holds too few tokens"),
    ("UnknownProject()", "no such project is registered"),
    ("BelowMinimum()", "a first bond must reach the project's minimum"),
    ("Unbonding()", "the subscription is unbonding"),
    ("NotNextSet()", "another set was announced first"),
    ("ShortNotice()", "a set needs two days' notice"),
    ("SetSize()", "the verifier holds at most 191 members"),
];

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Setback(#[from] Setback),
    #[error("the transaction would fail, so it was not sent: {0}")]
    WouldRevert(&'static str),
    #[error("transaction {0} was mined, and reverted")]
    Reverted(B256),
    #[error("another transaction of {address} took nonce {nonce}\nfix: let nothing else use the wallet, and run again")]
    Displaced { address: Address, nonce: u64 },
    #[error("the transaction is not mined after {secs} s: {0}\nfix: run again, which replaces it", secs = PATIENCE.as_secs())]
    NotMined(String),
}

/// Like its [`Sender`], it replaces whatever holds the wallet's next nonce. So a command that is run again takes the
/// place of its own unmined transaction.
pub struct Account {
    rpc: Rpc,
    sender: Sender,
    chain_id: u64,
}

#[derive(Debug, Deserialize)]
struct Receipt {
    status: U64,
}

impl Account {
    /// `fee_ceiling` is in wei per gas.
    pub async fn open(rpc: &Rpc, wallet: Wallet, fee_ceiling: u128) -> Result<Self, ChainError> {
        let chain_id = rpc.chain_id().await?;
        Ok(Self { rpc: rpc.clone(), sender: Sender::new(wallet, chain_id, fee_ceiling), chain_id })
    }

    pub fn address(&self) -> Address {
        self.sender.address()
    }

    pub fn chain_id(&self) -> u64 {
        self.chain_id
    }

    pub fn rpc(&self) -> &Rpc {
        &self.rpc
    }

    /// Returns the transaction's hash once it is mined and has succeeded.
    pub async fn call(&mut self, to: Address, call: &impl SolCall) -> Result<B256, SendError> {
        self.send(self.next_nonce().await?, Some(to), U256::ZERO, call.abi_encode().into()).await
    }

    pub async fn pay(&mut self, to: Address, wei: U256) -> Result<B256, SendError> {
        self.send(self.next_nonce().await?, Some(to), wei, Bytes::new()).await
    }

    /// Deploys `code`, which is creation code with its arguments.
    pub async fn create(&mut self, code: Bytes) -> Result<Address, SendError> {
        let nonce = self.next_nonce().await?;
        self.send(nonce, None, U256::ZERO, code).await?;
        Ok(self.contract_address(nonce))
    }

    /// Of the contract that the transaction with `nonce` creates.
    pub(crate) fn contract_address(&self, nonce: u64) -> Address {
        let mut encoded = Vec::new();
        alloy_rlp::encode_list::<_, dyn Encodable>(
            &[&self.address().as_slice() as &dyn Encodable, &nonce],
            &mut encoded,
        );
        Address::from_word(keccak256(encoded))
    }

    pub(crate) async fn next_nonce(&self) -> Result<u64, ChainError> {
        Ok(self.rpc.request::<_, U64>("eth_getTransactionCount", (self.address(), "latest")).await?.to())
    }

    /// Sends at `nonce` and no other, so however often it is priced again it is mined at most once.
    pub(crate) async fn send(
        &mut self,
        nonce: u64,
        to: Option<Address>,
        value: U256,
        data: Bytes,
    ) -> Result<B256, SendError> {
        let transaction =
            Transaction { gas: estimate(&self.rpc, self.address(), to, value, &data).await?, to, value, data };
        let (started, mut pause, mut sent) = (Instant::now(), PAUSES.0, Vec::new());
        loop {
            let delay = match self.offer(nonce, &transaction, &mut sent).await {
                Ok(true) => return self.outcome(nonce, &sent).await,
                Ok(false) => "no block has included it".into(),
                Err(setback) if sent.is_empty() => return Err(setback.into()),
                // What is already out may still be mined.
                Err(setback) => setback.to_string(),
            };
            if started.elapsed() > PATIENCE {
                return Err(SendError::NotMined(delay));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 3 / 2).min(PAUSES.1);
        }
    }

    /// Says whether the chain has used `nonce`. Until then it keeps the transaction in the pool at a fair price.
    async fn offer(&mut self, nonce: u64, transaction: &Transaction, sent: &mut Vec<B256>) -> Result<bool, Setback> {
        let slot = self.sender.slot(&self.rpc, self.rpc.head().await?.number).await?;
        if slot.nonce == nonce && !slot.is_busy() {
            let result = self.sender.send(&self.rpc, slot, keccak256(&transaction.data), transaction.clone()).await;
            sent.extend(self.sender.last().filter(|last| last.nonce == nonce).map(|last| last.hash));
            result?;
        }
        Ok(slot.nonce > nonce)
    }

    async fn outcome(&self, nonce: u64, sent: &[B256]) -> Result<B256, SendError> {
        let started = Instant::now();
        while !sent.is_empty() && started.elapsed() < RECEIPT_PATIENCE {
            for &hash in sent {
                match self.rpc.request::<_, Option<Receipt>>("eth_getTransactionReceipt", [hash]).await? {
                    Some(receipt) if receipt.status.is_zero() => return Err(SendError::Reverted(hash)),
                    Some(_) => return Ok(hash),
                    None => {}
                }
            }
            tokio::time::sleep(RECEIPT_PATIENCE / 20).await;
        }
        Err(SendError::Displaced { address: self.address(), nonce })
    }
}

/// The gas to give a transaction, with a quarter to spare.
pub(crate) async fn estimate(
    rpc: &Rpc,
    from: Address,
    to: Option<Address>,
    value: U256,
    data: &Bytes,
) -> Result<u64, SendError> {
    let trial = json!({"from": from, "to": to, "value": value, "data": data});
    match rpc.request::<_, U64>("eth_estimateGas", (trial, "latest")).await.map(|gas| gas.to::<u64>()) {
        Ok(gas) if gas > MAX_GAS => Err(SendError::WouldRevert("it needs more gas than a transaction may use")),
        Ok(gas) => Ok((gas + gas / 4).min(MAX_GAS)),
        Err(error) => Err(meaning(&error).map_or(error.into(), SendError::WouldRevert)),
    }
}

fn meaning(error: &ChainError) -> Option<&'static str> {
    let ChainError::Refused { message, .. } = error else { return None };
    let is_named = |signature: &str| message.contains(&hex::encode_prefixed(&keccak256(signature)[..4]));
    REVERTS.iter().find(|(signature, _)| is_named(signature)).map(|(_, meaning)| *meaning)
}
