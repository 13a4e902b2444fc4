//! Where a request's seed comes from, and the deadline that follows from it.

use alloy_primitives::{Address, B256, U256};
use quorate_proto::{hash_parts, word};

use super::Moment;

pub fn block_hash_seed(block_hash: B256, e3_id: U256) -> B256 {
    hash_parts(&[&block_hash.0, &e3_id.to_be_bytes::<32>()])
}

pub fn vrf_seed(random_word: U256, chain_id: u64, registry: Address, e3_id: U256, request_id: U256) -> B256 {
    let [random_word, e3_id, request_id] = [random_word, e3_id, request_id].map(B256::from);
    hash_parts(&[&random_word.0, &word(chain_id).0, &registry.into_word().0, &e3_id.0, &request_id.0])
}

/// A request for a random word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct VrfRequest {
    pub provider: Address,
    pub request_id: U256,
    /// The last second in which a response counts.
    pub response_deadline: u64,
    /// How long tickets are taken after the response.
    pub window: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Response {
    pub word: U256,
    pub fulfilled_at: u64,
    pub block: u64,
}

/// A provider logs these responses too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("it came after the randomness deadline")]
    Late,
    #[error("it came no later than the request's own block")]
    Early,
    #[error("its time or block is impossible")]
    Impossible,
}

impl VrfRequest {
    pub fn check(&self, requested: Moment, response: &Response, now: Moment) -> Result<(), Unusable> {
        let Response { fulfilled_at, block, .. } = *response;
        if fulfilled_at == 0 || fulfilled_at > now.timestamp || block > now.block {
            Err(Unusable::Impossible)
        } else if fulfilled_at < requested.timestamp || block <= requested.block {
            Err(Unusable::Early)
        } else if fulfilled_at > self.response_deadline {
            Err(Unusable::Late)
        } else {
            Ok(())
        }
    }

    /// The last second for tickets, given the response if it is usable.
    pub fn ticket_deadline(&self, usable: Option<&Response>) -> u64 {
        usable.map_or(self.response_deadline, |response| response.fulfilled_at.saturating_add(self.window))
    }
}
