//! The network file: everything that validators and auditors must agree on beforehand.

use alloy_primitives::{Address, B256};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use crate::{ValidatorSet, Version, hash_parts};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub v: Version<1>,
    #[serde(deserialize_with = "checked_name")]
    pub name: String,
    pub chain_id: u64,
    /// The collateral token.
    pub token: Address,
    pub staking: Address,
    pub project_registry: Address,
    pub validator_registry: Address,
    /// No contract above has an event before this block.
    pub first_block: u64,
    pub hub: Hub,
    /// Set 0.
    pub validators: ValidatorSet,
    /// Members' libp2p addresses, each ending in `/p2p/<peer id>`.
    #[serde(default)]
    pub peers: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hub {
    pub url: String,
    /// Of the key that seals the Hub's documents.
    pub address: Address,
}

impl Network {
    pub fn id(&self) -> B256 {
        network_id(self.chain_id, self.staking, &self.name)
    }

    pub fn is_valid_name(name: &str) -> bool {
        (1..=64).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    }
}

pub fn network_id(chain_id: u64, staking: Address, name: &str) -> B256 {
    hash_parts(&[b"quorate-network-v1", &chain_id.to_be_bytes(), staking.as_slice(), name.as_bytes()])
}

fn checked_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    if !Network::is_valid_name(&name) {
        return Err(D::Error::custom(format!("the network name {name:?} is not 1 to 64 of a-z, 0-9 and -")));
    }
    Ok(name)
}
