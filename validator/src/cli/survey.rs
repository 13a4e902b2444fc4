//! What `doctor` and `history init` ask an endpoint.

use quorate_chain::{
    ChainError, Rpc, http,
    sets::{Announcement, read_announcements},
};
use quorate_proto::Network;
use quorate_rules::blocks::Block;
use url::Url;

/// anvil's, whose time has nothing to do with the clock.
const DEV_CHAIN_ID: u64 = 31_337;

pub fn follows_the_clock(chain_id: u64) -> bool {
    chain_id != DEV_CHAIN_ID
}

/// An endpoint and its head, once it is known to serve the chain.
pub async fn connect(url: &Url, expected: u64) -> Result<(Rpc, Block), ChainError> {
    let rpc = Rpc::new(url)?;
    let served = rpc.chain_id().await?;
    if served != expected {
        return Err(ChainError::WrongChain { endpoint: http::origin(url), expected, served });
    }
    let head = rpc.head().await?;
    Ok((rpc, head))
}

/// The sets after the network file's, finalized or not.
pub async fn announcements(rpc: &Rpc, network: &Network) -> Result<Vec<Announcement>, ChainError> {
    if network.validator_registry.is_zero() {
        return Ok(Vec::new());
    }
    read_announcements(rpc, network.validator_registry, network.validators.id()).await
}
