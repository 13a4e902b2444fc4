//! Sends whatever a deployment still lacks.
//!
//! A contract's address follows from the wallet's nonce, and is saved before the transaction is sent. A later run
//! finds the contract there, or else takes the same nonce, so nothing is deployed twice wherever a run was cut off.

use alloy_primitives::{Address, B256, Bytes, U256, keccak256};
use alloy_sol_types::{SolCall, SolConstructor};
use quorate_proto::{ValidatorSet, network_id};

use super::{Charter, Contract, Contracts, Record, Verifier, code::code_at, creation_code, verifier_code};
use crate::contracts::{NectaToken, Staking, ValidatorRegistry};
use crate::{Account, ChainError, SendError};

const ADMIN_ROLE: B256 = B256::ZERO;

#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error("cannot {step}: {cause}")]
    Send { step: String, cause: Box<SendError> },
    #[error("{0}")]
    Save(String),
    #[error(
        "the deployment has its {contract} at {address}, but the endpoint shows none there\n\
         fix: use a synced endpoint of the chain that it was deployed on, or a new deployment file"
    )]
    Vanished { contract: &'static str, address: Address },
}

pub struct Deployer<'a> {
    pub account: &'a mut Account,
    pub record: Record,
    /// Must have the record on disk when it returns.
    pub save: &'a (dyn Fn(&Record) -> Result<(), String> + Sync),
    /// Hears of each transaction before it is sent.
    pub tell: &'a (dyn Fn(&str) + Sync),
}

impl Deployer<'_> {
    pub async fn deploy_contracts(&mut self) -> Result<Contracts, DeployError> {
        let Record { deployer, first_block, charter: Charter { owner, treasury, existing_token, .. }, .. } =
            self.record;
        let token = match existing_token {
            Some(address) if code_at(self.account.rpc(), address).await?.is_empty() => {
                let endpoint = self.account.rpc().origin();
                return Err(ChainError::NoContract { endpoint, contract: "token", address }.into());
            }
            Some(address) => address,
            None => {
                let arguments = NectaToken::constructorCall { minter: deployer }.abi_encode();
                self.ensure(Contract::Token, &arguments, |record| &mut record.token).await?
            }
        };
        let registry = self.ensure(Contract::ProjectRegistry, &[], |record| &mut record.project_registry).await?;
        let arguments = Staking::constructorCall { token, registry, treasury, admin: deployer }.abi_encode();
        let staking = self.ensure(Contract::Staking, &arguments, |record| &mut record.staking).await?;
        let arguments = ValidatorRegistry::constructorCall { announcer: owner }.abi_encode();
        let validator_registry =
            self.ensure(Contract::ValidatorRegistry, &arguments, |record| &mut record.validator_registry).await?;
        // Once handed over, the roles are the owner's to change.
        if !self.record.is_complete {
            self.hand_over_roles(staking).await?;
            self.change(|record| record.is_complete = true)?;
        }
        Ok(Contracts { token, staking, project_registry: registry, validator_registry, first_block })
    }

    /// One for another set 0 is replaced.
    pub async fn deploy_verifier(&mut self, staking: Address, first: &ValidatorSet) -> Result<Address, DeployError> {
        let code = verifier_code(network_id(self.record.chain_id, staking, &self.record.charter.name), first);
        let validators_hash = first.hash();
        let recorded = self.record.verifier.filter(|verifier| verifier.validators_hash == validators_hash);
        let recorded = recorded.map(|verifier| (verifier.address, verifier.is_complete));
        let entry = |address, is_complete| Some(Verifier { address, validators_hash, is_complete });
        let note = |record: &mut Record, address| record.verifier = entry(address, false);
        let address = self.create(Contract::Verifier, code, recorded, note).await?;
        self.change(|record| record.verifier = entry(address, true))?;
        Ok(address)
    }

    async fn ensure(
        &mut self,
        contract: Contract,
        arguments: &[u8],
        field: fn(&mut Record) -> &mut Option<Address>,
    ) -> Result<Address, DeployError> {
        let code = creation_code(contract.bytecode(), arguments);
        let recorded = field(&mut self.record).map(|address| (address, self.record.is_complete));
        self.create(contract, code, recorded, |record, address| *field(record) = Some(address)).await
    }

    /// `recorded` is the address from an earlier run, and whether that run saw it mined.
    async fn create(
        &mut self,
        contract: Contract,
        code: Bytes,
        recorded: Option<(Address, bool)>,
        note: impl FnOnce(&mut Record, Address),
    ) -> Result<Address, DeployError> {
        // Read first: a contract that is mined after the look at its address then collides with this nonce.
        let nonce = self.account.next_nonce().await?;
        if let Some((address, was_mined)) = recorded {
            if contract.is_at(self.account.rpc(), address).await? {
                return Ok(address);
            } else if was_mined {
                return Err(DeployError::Vanished { contract: contract.name(), address });
            }
        }
        let address = self.account.contract_address(nonce);
        self.change(|record| note(record, address))?;
        let step = format!("deploy {} at {address}", contract.name());
        (self.tell)(&step);
        match self.account.send(nonce, None, U256::ZERO, code).await {
            Err(SendError::Displaced { .. })
                if recorded == Some((address, false)) && contract.is_at(self.account.rpc(), address).await? => {}
            Err(cause) => return Err(DeployError::Send { step, cause: cause.into() }),
            Ok(_) => {}
        }
        Ok(address)
    }

    /// The deployer starts with every role, and keeps only those that the charter gives it.
    async fn hand_over_roles(&mut self, staking: Address) -> Result<(), DeployError> {
        let (deployer, Charter { owner, slashers, arbiter, .. }) = (self.record.deployer, self.record.charter.clone());
        // The admin role goes last, since it grants the others.
        let roles = [
            ("slasher", keccak256("SLASHER_ROLE"), slashers),
            ("arbiter", keccak256("ARBITER_ROLE"), vec![arbiter]),
            ("admin", ADMIN_ROLE, vec![owner]),
        ];
        let rpc = self.account.rpc().clone();
        let holds = async |role, account| rpc.call(staking, &Staking::hasRoleCall { role, account }).await;
        if !holds(ADMIN_ROLE, deployer).await? {
            return Ok(());
        }
        for (name, role, holders) in roles {
            for &account in &holders {
                if !holds(role, account).await? {
                    let step = format!("make {account} Staking's {name}");
                    self.call(step, staking, &Staking::grantRoleCall { role, account }).await?;
                }
            }
            if !holders.contains(&deployer) && holds(role, deployer).await? {
                let step = format!("give up the deployer's {name} role");
                self.call(step, staking, &Staking::renounceRoleCall { role, account: deployer }).await?;
            }
        }
        Ok(())
    }

    async fn call(&mut self, step: String, to: Address, call: &impl SolCall) -> Result<B256, DeployError> {
        (self.tell)(&step);
        self.account.call(to, call).await.map_err(|cause| DeployError::Send { step, cause: cause.into() })
    }

    fn change(&mut self, change: impl FnOnce(&mut Record)) -> Result<(), DeployError> {
        change(&mut self.record);
        (self.save)(&self.record).map_err(DeployError::Save)
    }
}
