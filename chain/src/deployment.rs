//! The contracts that a validator follows.

use std::fmt;

use alloy_primitives::Address;
use quorate_proto::Network;

/// A contract whose events are numbered from 0 without gaps and counted by its `eventCount()`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stream {
    Staking,
    Projects,
}

impl Stream {
    pub(crate) fn contract(self) -> &'static str {
        match self {
            Self::Staking => "Staking",
            Self::Projects => "ProjectRegistry",
        }
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.contract())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deployment {
    pub chain_id: u64,
    pub staking: Address,
    pub project_registry: Address,
    /// No event of either contract is in an earlier block.
    pub first_block: u64,
}

impl From<&Network> for Deployment {
    fn from(network: &Network) -> Self {
        let Network { chain_id, staking, project_registry, first_block, .. } = *network;
        Self { chain_id, staking, project_registry, first_block }
    }
}

impl Deployment {
    pub fn address(&self, stream: Stream) -> Address {
        match stream {
            Stream::Staking => self.staking,
            Stream::Projects => self.project_registry,
        }
    }
}
