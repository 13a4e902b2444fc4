//! The files in a testnet's folder.

use std::{net::SocketAddr, path::PathBuf};

use alloy_primitives::{Address, B256};
use anyhow::{Context, Result};
use quorate_chain::dev::Contracts;
use quorate_proto::{Network, Version, ed25519::NodeKey, interfold::Deployment, wallet::Wallet};
use quorate_rules::necter::{
    binding::{Binding, BindingAction, Statement},
    keys::Nonce,
    project::subscription_id,
};
use serde::{Deserialize, Serialize};

pub const TESTNET_FILE: &str = "testnet.json";
pub const MINERS_FILE: &str = "miners/miners.json";

/// `testnet.json`. URLs have no final slash, and paths are absolute.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    pub v: Version<1>,
    pub chain_id: u64,
    pub network: String,
    pub chain_rpc: String,
    #[serde(flatten)]
    pub contracts: Contracts,
    /// The contract that checks certificates for the vaults.
    pub verifier: Address,
    pub interfold: Deployment,
    pub hub: String,
    /// Where the miners take their scripted faults.
    pub miners: String,
    /// Where the ciphernodes take theirs.
    pub ciphernodes: String,
    pub network_file: PathBuf,
    pub projects: Vec<B256>,
    pub validators: Vec<Validator>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Validator {
    pub name: String,
    pub api: String,
    pub config: PathBuf,
    pub data_dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct HubConfig {
    pub network_file: PathBuf,
    pub chain_rpc: String,
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    pub sealing_secret: B256,
    /// Of the wallet that proposes and executes slashes.
    pub slashing_secret: B256,
}

#[derive(Serialize, Deserialize)]
pub struct MinersConfig {
    pub network_file: PathBuf,
    pub listen: SocketAddr,
    pub miners: Vec<MinerKeys>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MinerKeys {
    node_seed: B256,
    owner_secret: B256,
}

impl MinerKeys {
    pub fn random() -> Self {
        Self { node_seed: random_secret(), owner_secret: random_secret() }
    }

    pub fn node_key(&self) -> NodeKey {
        NodeKey::from_seed(self.node_seed)
    }

    pub fn owner(&self) -> Result<Wallet> {
        wallet(self.owner_secret)
    }

    /// Signed by both keys.
    pub fn binding(&self, action: BindingAction, network: &Network, issued_at: u64) -> Result<Binding> {
        let (node, owner) = (self.node_key(), self.owner()?);
        let statement = Statement {
            action,
            network: network.name.clone(),
            chain_id: network.chain_id,
            owner: owner.address(),
            public_key: node.public_key(),
            issued_at,
            nonce: Nonce(rand::random::<u128>().into()),
        };
        Ok(statement.sign(Some(&node), Some(&owner)))
    }

    pub fn subscription_id(&self, project_id: B256) -> Result<B256> {
        Ok(subscription_id(project_id, self.owner()?.address(), self.node_key().public_key()))
    }
}

pub fn random_secret() -> B256 {
    rand::random::<[u8; 32]>().into()
}

pub fn random_address() -> Address {
    Address::from_word(random_secret())
}

pub fn wallet(secret: B256) -> Result<Wallet> {
    Wallet::from_secret(secret).context("a wallet's secret is not a secp256k1 key")
}
