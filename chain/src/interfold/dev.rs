//! Deploys and drives the contracts that stand in for Interfold on a [`DevChain`].
//!
//! A method that returns a transaction hash only queues it, as on the chain itself.

use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::SolConstructor;

use super::calls::{Bonding, Registry};
use super::decode::Deployment;
use super::stand_ins::{self, TestnetBonding, TestnetInterfold, TestnetRandomness, TestnetRegistry};
use crate::dev::{DevChain, DevError};
use crate::founding::creation_code;

/// Apart from the operator's account, so that two processes never draw on one nonce.
const RESPONDER: Address = Address::repeat_byte(0x7e);

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub ticket_price: U256,
    pub submission_window_secs: u64,
    pub randomness_timeout_secs: u64,
    pub dkg_window_secs: u64,
}

impl Default for Settings {
    /// Mainnet's price and DKG window, and the shortest other times that Interfold allows.
    fn default() -> Self {
        Self {
            ticket_price: U256::from(1000 * 10u128.pow(18)),
            submission_window_secs: 60,
            randomness_timeout_secs: 60,
            dkg_window_secs: 21_600,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct NewOperator {
    pub address: Address,
    pub owner: Address,
    pub tickets: U256,
}

#[derive(Debug, Clone)]
pub struct DevInterfold {
    pub chain: DevChain,
    pub deployment: Deployment,
}

impl DevInterfold {
    /// Mines five blocks, all at the head's timestamp. Size 0 is a committee of 3, size 1 of 9 and size 2 of 19.
    pub async fn deploy(chain: &DevChain, settings: Settings) -> Result<Self, DevError> {
        let arguments = TestnetBonding::constructorCall { price: settings.ticket_price }.abi_encode();
        let (bonding, first_block) = chain.create(creation_code(stand_ins::BONDING, &arguments)).await?;
        let (provider, _) = chain.create(creation_code(stand_ins::RANDOMNESS, &[])).await?;
        let (window, timeout) = (settings.submission_window_secs, settings.randomness_timeout_secs);
        let arguments = TestnetRegistry::constructorCall { bonding, provider, window, timeout }.abi_encode();
        let (registry, _) = chain.create(creation_code(stand_ins::REGISTRY, &arguments)).await?;
        let arguments = TestnetInterfold::constructorCall { registry, dkgWindow: U256::from(settings.dkg_window_secs) };
        let (interfold, _) = chain.create(creation_code(stand_ins::INTERFOLD, &arguments.abi_encode())).await?;
        let links = [
            chain.send(bonding, &TestnetBonding::setRegistryCall { next: registry }).await?,
            chain.send(registry, &TestnetRegistry::setInterfoldCall { next: interfold }).await?,
        ];
        let chain_id = chain.rpc().chain_id().await?;
        let deployment = Deployment { chain_id, interfold, registry, bonding, first_block };
        let this = Self { chain: chain.clone(), deployment };
        this.settle(0, &links).await?;
        Ok(this)
    }

    /// Mines one block, `secs` after the last, in which `transactions` must succeed.
    pub async fn settle(&self, secs: u64, transactions: &[B256]) -> Result<(), DevError> {
        self.chain.mine_at(self.chain.rpc().head().await?.timestamp + secs).await?;
        self.chain.confirm(transactions).await
    }

    /// Mines blocks at the head's timestamp. The operators count for requests from the next second on.
    pub async fn register(&self, operators: &[NewOperator]) -> Result<(), DevError> {
        const FIT_IN_A_BLOCK: usize = 24;
        let bonding = self.deployment.bonding;
        let price = self.chain.rpc().call(bonding, &Bonding::ticketPriceCall {}).await?;
        for together in operators.chunks(FIT_IN_A_BLOCK) {
            let mut transactions = Vec::new();
            for &NewOperator { address, owner, tickets } in together {
                let balance = tickets.saturating_mul(price);
                let call = TestnetBonding::registerCall { operator: address, bondOwner: owner, balance };
                transactions.push(self.chain.send(bonding, &call).await?);
            }
            self.settle(0, &transactions).await?;
        }
        Ok(())
    }

    /// Mines a request one second after the head, and returns its id.
    pub async fn request(&self, size: u8) -> Result<U256, DevError> {
        let interfold = self.deployment.interfold;
        let e3_id = self.chain.rpc().call(interfold, &TestnetInterfold::nextE3IdCall {}).await?;
        let request = self.chain.send(interfold, &TestnetInterfold::requestCall { committeeSize: size }).await?;
        self.settle(1, &[request]).await?;
        Ok(e3_id)
    }

    /// Answers through the registry's current provider.
    pub async fn respond(&self, e3_id: U256, word: U256) -> Result<B256, DevError> {
        let provider =
            self.chain.rpc().call(self.deployment.registry, &TestnetRegistry::randomnessProviderCall {}).await?;
        self.chain.send_as(RESPONDER, provider, &TestnetRandomness::fulfillCall { e3Id: e3_id, randomWord: word }).await
    }

    /// Mines two blocks at the head's timestamp.
    pub async fn replace_provider(&self) -> Result<Address, DevError> {
        let (provider, _) = self.chain.create(creation_code(stand_ins::RANDOMNESS, &[])).await?;
        let call = TestnetRegistry::setRandomnessProviderCall { provider };
        self.settle(0, &[self.chain.send(self.deployment.registry, &call).await?]).await?;
        Ok(provider)
    }

    pub async fn submit(&self, e3_id: U256, operator: Address, ticket: U256) -> Result<B256, DevError> {
        let call = Registry::submitTicketCall { e3Id: e3_id, ticketNumber: ticket };
        self.chain.send_as(operator, self.deployment.registry, &call).await
    }

    pub async fn finalize(&self, e3_id: U256) -> Result<B256, DevError> {
        self.chain.send(self.deployment.registry, &Registry::finalizeCommitteeCall { e3Id: e3_id }).await
    }

    pub async fn publish_ciphertext(&self, e3_id: U256) -> Result<B256, DevError> {
        let call = TestnetInterfold::publishCiphertextCall { e3Id: e3_id };
        self.chain.send_as(RESPONDER, self.deployment.interfold, &call).await
    }

    /// While on, the registry gives a winner's seat to a losing ticket, if a request has one.
    pub async fn drill_wrong_committee(&self, on: bool) -> Result<B256, DevError> {
        self.chain.send(self.deployment.registry, &TestnetRegistry::setDrillSeatsALoserCall { on }).await
    }
}
