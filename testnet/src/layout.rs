//! The files in a testnet's folder.

use std::path::PathBuf;

use alloy_primitives::{Address, B256};
use anyhow::{Context, Result};
use quorate_chain::dev::Contracts;
use quorate_proto::{Version, interfold::Deployment, wallet::Wallet};
use quorate_rules::necter::epoch::EpochLength;
use serde::{Deserialize, Serialize};

pub use crate::miners::MinerKeys;

pub const TESTNET_FILE: &str = "testnet.json";
pub const HUB_DIR: &str = "hub";
pub const MINERS_DIR: &str = "miners";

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
    /// Of the first project.
    pub epoch_secs: EpochLength,
    pub validators: Vec<Validator>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Validator {
    pub name: String,
    pub api: String,
    pub config: PathBuf,
    pub data_dir: PathBuf,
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
