//! Drives an anvil that was started with `--no-mining`: nothing is mined, and no time passes, until the caller says.
//!
//! anvil's first account deploys and owns the contracts, and is their treasury, slasher, arbiter and relayer. Its
//! transactions run in the order in which they were queued.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::{Address, B256, Bytes, U64, U256, b256, hex};
use alloy_sol_types::SolCall;
use quorate_proto::{ValidatorSet, wallet::Wallet};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Mutex;

use crate::account::MAX_GAS;
use crate::contracts::{NectaToken, ProjectRegistry, Staking};
pub use crate::founding::Contracts;
use crate::founding::{Charter, DeployError, Deployer, Record, vault_code, verifier_code};
pub use crate::intent::Intent;
use crate::intent::Scope;
use crate::settlement::bindings::Terms;
use crate::{Account, ChainError, Rpc};

// Gas is stated, since an estimate would not see the transactions queued before this one.
const CALL_GAS: u64 = 1_000_000;
/// Far above the base fee, so that a run of full blocks strands nothing in the queue.
const MAX_FEE_PER_GAS: u64 = 1_000_000_000_000;
/// Public: anvil prints it at each start.
const OPERATOR_SECRET: B256 = b256!("0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80");

#[derive(Debug, thiserror::Error)]
pub enum DevError {
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Deploy(#[from] DeployError),
    #[error("transaction {0} is not mined")]
    Unmined(B256),
    #[error("transaction {0} reverted")]
    Reverted(B256),
}

#[derive(Debug, Clone)]
pub struct NewProject<'a> {
    pub slug: &'a str,
    pub consensus_hash: B256,
    pub manifest_hash: B256,
    pub epoch_secs: u32,
    pub min_collateral: U256,
    pub dispute_window_secs: u32,
}

#[derive(Debug, Clone)]
pub struct DevChain {
    rpc: Rpc,
    /// Each owner's last relayed transaction, and the scope of an intent queued behind it.
    relayed: Arc<Mutex<HashMap<Address, (B256, Scope)>>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    status: U64,
    block_number: U64,
    contract_address: Option<Address>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transaction {
    block_number: Option<U64>,
}

#[derive(Debug, Deserialize)]
struct Pool {
    pending: U64,
}

impl DevChain {
    /// The first account of anvil's default mnemonic.
    pub const OPERATOR: Address = alloy_primitives::address!("0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266");

    pub fn new(rpc: Rpc) -> Self {
        Self { rpc, relayed: Arc::default() }
    }

    pub fn rpc(&self) -> &Rpc {
        &self.rpc
    }

    /// Mines one block with what is queued and fits. `timestamp` may equal that of the head.
    pub async fn mine_at(&self, timestamp: u64) -> Result<(), DevError> {
        self.command("evm_mine", json!([timestamp])).await
    }

    pub async fn mine(&self, blocks: u64, interval_secs: u64) -> Result<(), DevError> {
        // Only a set interval keeps wall time out of the timestamps.
        self.command("anvil_setBlockTimestampInterval", json!([interval_secs])).await?;
        self.command("anvil_mine", json!([U64::from(blocks)])).await
    }

    /// Queues a call by the operator.
    pub async fn send(&self, to: Address, call: &impl SolCall) -> Result<B256, DevError> {
        self.queue(Self::OPERATOR, Some(to), hex::encode(call.abi_encode())).await
    }

    /// Queues a call by any account, and funds it for gas. Its place among other accounts' calls is not defined.
    pub async fn send_as(&self, from: Address, to: Address, call: &impl SolCall) -> Result<B256, DevError> {
        self.command("anvil_impersonateAccount", json!([from])).await?;
        self.set_ether(from, U256::from(u128::MAX)).await?;
        self.queue(from, Some(to), hex::encode(call.abi_encode())).await
    }

    /// Fails unless each of `transactions` is mined and succeeded.
    pub async fn confirm(&self, transactions: &[B256]) -> Result<(), DevError> {
        for &transaction in transactions {
            self.receipt(transaction).await?;
        }
        Ok(())
    }

    /// Mines a block for each contract, all at the head's timestamp.
    pub async fn deploy(&self) -> Result<Contracts, DevError> {
        let (mut account, operator) = (self.operator().await?, Self::OPERATOR);
        let record = Record::begin(&account, Self::charter("dev", vec![operator])).await?;
        let mut deployer = Deployer { account: &mut account, record, save: &|_| Ok(()), tell: &|_| {} };
        Ok(self.mine_while(deployer.deploy_contracts()).await??)
    }

    /// Gives the operator every role but the slashers'.
    pub fn charter(name: &str, slashers: Vec<Address>) -> Charter {
        let (name, operator) = (name.into(), Self::OPERATOR);
        Charter { name, owner: operator, slashers, arbiter: operator, treasury: operator, existing_token: None }
    }

    /// The operator as a wallet that signs. Use it only inside [`Self::mine_while`], with nothing else queued.
    pub async fn operator(&self) -> Result<Account, DevError> {
        self.account(Wallet::from_secret(OPERATOR_SECRET).expect("anvil's first secret is a key")).await
    }

    pub async fn account(&self, wallet: Wallet) -> Result<Account, DevError> {
        Ok(Account::open(&self.rpc, wallet, MAX_FEE_PER_GAS.into()).await?)
    }

    /// Mines what `work` sends while it waits for receipts, in blocks at the head's timestamp.
    pub async fn mine_while<T>(&self, work: impl Future<Output = T>) -> Result<T, DevError> {
        let mut work = pin!(work);
        loop {
            if let Ok(done) = tokio::time::timeout(Duration::from_millis(2), &mut work).await {
                return Ok(done);
            }
            if !self.rpc.request::<_, Pool>("txpool_status", json!([])).await?.pending.is_zero() {
                self.mine_at(self.rpc.head().await?.timestamp).await?;
            }
        }
    }

    /// Mines a block at the head's timestamp.
    pub async fn deploy_verifier(&self, network: B256, first: &ValidatorSet) -> Result<Address, DevError> {
        Ok(self.create(verifier_code(network, first)).await?.0)
    }

    /// Mines a block at the head's timestamp. Fund the vault with [`Self::mint`].
    pub async fn deploy_vault(&self, terms: Terms) -> Result<Address, DevError> {
        Ok(self.create(vault_code(terms)).await?.0)
    }

    /// Takes effect at once, with no block.
    pub async fn set_ether(&self, account: Address, wei: U256) -> Result<(), DevError> {
        self.command("anvil_setBalance", json!([account, wei])).await
    }

    pub async fn mint(&self, contracts: &Contracts, to: Address, amount: U256) -> Result<B256, DevError> {
        self.send(contracts.token, &NectaToken::mintCall { to, amount }).await
    }

    /// Queues the registration as `developer`. Mine it before queueing a bond for the project.
    pub async fn register_project(
        &self,
        contracts: &Contracts,
        developer: Address,
        project: &NewProject<'_>,
    ) -> Result<B256, DevError> {
        let first = ProjectRegistry::Version {
            consensusHash: project.consensus_hash,
            manifestHash: project.manifest_hash,
            minCollateral: project.min_collateral,
            disputeWindowSecs: project.dispute_window_secs,
        };
        let call = ProjectRegistry::registerCall { slug: project.slug.into(), epochSecs: project.epoch_secs, first };
        self.send_as(developer, contracts.project_registry, &call).await
    }

    /// Signs `intent` and queues it. One that reverts takes the owner's later intents in that block with it.
    pub async fn relay(&self, contracts: &Contracts, owner: &Wallet, intent: Intent) -> Result<B256, DevError> {
        let mut relayed = self.relayed.lock().await;
        let mut scope = match relayed.get(&owner.address()) {
            Some(&(last, scope)) if scope.staking == contracts.staking && self.is_queued(last).await? => scope,
            _ => self.scope(contracts, owner.address()).await?,
        };
        let data = hex::encode(intent.sign(owner, &scope));
        let transaction = self.queue(Self::OPERATOR, Some(contracts.staking), data).await?;
        scope.nonce = scope.nonce.saturating_add(U256::ONE);
        scope.permit_nonce = scope.permit_nonce.saturating_add(U256::from(matches!(intent, Intent::Bond { .. })));
        relayed.insert(owner.address(), (transaction, scope));
        Ok(transaction)
    }

    /// The scope of `owner`'s next intent as of the head, with no deadline.
    pub async fn scope(&self, contracts: &Contracts, owner: Address) -> Result<Scope, DevError> {
        Ok(Scope {
            chain_id: self.rpc.chain_id().await?,
            staking: contracts.staking,
            token: contracts.token,
            nonce: self.rpc.call(contracts.staking, &Staking::noncesCall { owner }).await?,
            permit_nonce: self.rpc.call(contracts.token, &NectaToken::noncesCall { owner }).await?,
            deadline: U256::MAX,
        })
    }

    /// Mines a block at the head's timestamp, and returns the contract's address and that block's number.
    pub(crate) async fn create(&self, code: Bytes) -> Result<(Address, u64), DevError> {
        let transaction = self.queue(Self::OPERATOR, None, hex::encode(code)).await?;
        self.mine_at(self.rpc.head().await?.timestamp).await?;
        let receipt = self.receipt(transaction).await?;
        Ok((receipt.contract_address.ok_or(DevError::Reverted(transaction))?, receipt.block_number.to()))
    }

    async fn queue(&self, from: Address, to: Option<Address>, data_hex: String) -> Result<B256, DevError> {
        let transaction = json!({
            "from": from,
            "to": to,
            "data": format!("0x{data_hex}"),
            "gas": U64::from(if to.is_some() { CALL_GAS } else { MAX_GAS }),
            "maxFeePerGas": U64::from(MAX_FEE_PER_GAS),
            "maxPriorityFeePerGas": U64::ZERO,
        });
        Ok(self.rpc.request("eth_sendTransaction", [transaction]).await?)
    }

    async fn is_queued(&self, transaction: B256) -> Result<bool, DevError> {
        let known: Option<Transaction> = self.rpc.request("eth_getTransactionByHash", [transaction]).await?;
        Ok(known.is_some_and(|known| known.block_number.is_none()))
    }

    async fn receipt(&self, transaction: B256) -> Result<Receipt, DevError> {
        match self.rpc.request::<_, Option<Receipt>>("eth_getTransactionReceipt", [transaction]).await? {
            None => Err(DevError::Unmined(transaction)),
            Some(receipt) if receipt.status.is_zero() => Err(DevError::Reverted(transaction)),
            Some(receipt) => Ok(receipt),
        }
    }

    async fn command(&self, method: &'static str, params: serde_json::Value) -> Result<(), DevError> {
        self.rpc.request::<_, IgnoredAny>(method, params).await?;
        Ok(())
    }
}
