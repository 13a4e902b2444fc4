//! A finalized committee, and the claim that validators certify about it.

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256, U256, keccak256};
use quorate_proto::{Claim, ClaimKey, Kind, hash_parts};
use serde::{Deserialize, Serialize};

/// As the chain logged it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Committee {
    /// A member's index is its party id, which an expulsion does not shift.
    pub members: Vec<Address>,
    pub scores: Vec<B256>,
    /// Party ids, in the order of expulsion.
    pub expelled: Vec<usize>,
}

impl Committee {
    pub fn party(&self, operator: Address) -> Option<usize> {
        self.members.iter().position(|member| *member == operator)
    }

    pub fn hash(&self) -> B256 {
        committee_hash(&self.members)
    }

    pub fn active_count(&self) -> usize {
        self.members.len().saturating_sub(self.expelled.len())
    }

    /// All that logs can say: time-outs are local to each member.
    pub fn first_aggregator(&self) -> Option<usize> {
        aggregator(self.members.len(), &self.expelled.iter().copied().collect())
    }
}

pub fn committee_hash(members: &[Address]) -> B256 {
    keccak256(members.iter().flat_map(|member| member.into_array()).collect::<Vec<_>>())
}

/// The lowest party id that is not skipped.
pub fn aggregator(parties: usize, skipped: &BTreeSet<usize>) -> Option<usize> {
    (0..parties).find(|party| !skipped.contains(party))
}

pub fn claim_key(chain_id: u64, registry: Address, e3_id: U256) -> ClaimKey {
    let subject = hash_parts(&[&chain_id.to_be_bytes(), registry.as_slice(), &e3_id.to_be_bytes::<32>()]);
    ClaimKey { kind: Kind::Interfold, subject }
}

/// The body of an `interfold` claim. The claim covers every field, so a body from a peer needs no other check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommitteeRecord {
    pub chain_id: u64,
    pub registry: Address,
    pub e3_id: B256,
    pub request_time: u64,
    pub seed: B256,
    /// By party id.
    pub members: Vec<Address>,
}

impl CommitteeRecord {
    pub fn claim(&self) -> Claim {
        let digest = hash_parts(&[&self.seed.0, &committee_hash(&self.members).0]);
        claim_key(self.chain_id, self.registry, self.e3_id.into()).claim(self.request_time, digest)
    }
}
