//! The deployment file: what was asked for, and how far it has come.

use alloy_primitives::{Address, B256};
use quorate_proto::Version;
use serde::{Deserialize, Serialize};

use crate::{Account, ChainError, Deployment};

const DAY_SECS: u64 = 86_400;

/// What the founders choose. None of it can be changed by deploying again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Charter {
    pub name: String,
    /// Announces validator sets, and grants Staking's roles.
    pub owner: Address,
    pub slashers: Vec<Address>,
    /// May cancel a slash.
    pub arbiter: Address,
    /// Receives what is slashed.
    pub treasury: Address,
    /// The collateral. With none, a test token is deployed, which the deployer mints.
    pub existing_token: Option<Address>,
}

/// An address is written here before its contract is sent, so it counts only once `is_complete` is set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub v: Version<1>,
    pub chain_id: u64,
    pub deployer: Address,
    pub charter: Charter,
    pub first_block: u64,
    /// Of set 0.
    pub active_from: u64,
    pub token: Option<Address>,
    pub project_registry: Option<Address>,
    pub staking: Option<Address>,
    pub validator_registry: Option<Address>,
    pub verifier: Option<Verifier>,
    pub is_complete: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verifier {
    pub address: Address,
    /// Of the set 0 that it was built from.
    pub validators_hash: B256,
    pub is_complete: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contracts {
    pub token: Address,
    pub staking: Address,
    pub project_registry: Address,
    pub validator_registry: Address,
    pub first_block: u64,
}

impl Contracts {
    pub fn deployment(&self, chain_id: u64) -> Deployment {
        let Self { staking, project_registry, first_block, .. } = *self;
        Deployment { chain_id, staking, project_registry, first_block }
    }
}

impl Record {
    /// With nothing deployed yet.
    pub async fn begin(account: &Account, charter: Charter) -> Result<Self, ChainError> {
        let head = account.rpc().head().await?;
        Ok(Self {
            v: Version,
            chain_id: account.chain_id(),
            deployer: account.address(),
            first_block: head.number.saturating_add(1),
            active_from: head.timestamp / DAY_SECS * DAY_SECS,
            token: charter.existing_token,
            charter,
            project_registry: None,
            staking: None,
            validator_registry: None,
            verifier: None,
            is_complete: false,
        })
    }

    /// `None` while a deployment is unfinished.
    pub fn contracts(&self) -> Option<Contracts> {
        self.is_complete.then_some(Contracts {
            token: self.token?,
            staking: self.staking?,
            project_registry: self.project_registry?,
            validator_registry: self.validator_registry?,
            first_block: self.first_block,
        })
    }
}
