//! Where Interfold's contracts are.

use alloy_primitives::{Address, address};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    pub chain_id: u64,
    pub interfold: Address,
    pub registry: Address,
    pub bonding: Address,
    /// No log of any of them is in an earlier block.
    pub first_block: u64,
}

impl Deployment {
    /// From Interfold's manifest, like [`Self::SEPOLIA`]; neither was checked on chain.
    pub const MAINNET: Self = Self {
        chain_id: 1,
        interfold: address!("0x28cF63B459e6218C69EA97ea7D90541cf648c715"),
        registry: address!("0xC927A5B2d8F68697bC28C0670df05178c93df2d7"),
        bonding: address!("0x0ec90465095C21830BEcED07e032809A2Bd2915F"),
        first_block: 25_473_398,
    };

    pub const SEPOLIA: Self = Self {
        chain_id: 11_155_111,
        interfold: address!("0xBD5B6D1aDA9e0eB248B678469C9Cd6a63507E42b"),
        registry: address!("0xb1E8640CF8D0A927290E3d9E1b01c4899B5225Ef"),
        bonding: address!("0x8687bC7C8f055b41aD2C2447c04aCBD76C1075b2"),
        first_block: 11_873_232,
    };

    pub fn built_in(chain_id: u64) -> Option<Self> {
        [Self::MAINNET, Self::SEPOLIA].into_iter().find(|deployment| deployment.chain_id == chain_id)
    }
}
