//! Validator sets. A value of [`ValidatorSet`] has had every key and proof of possession checked.

use std::collections::BTreeSet;

use alloy_primitives::{B256, Keccak256};
use serde::{Deserialize, Serialize};

use crate::{Rejection, bls, ed25519};

pub const MAX_MEMBERS: usize = 4096;

/// Any two quorums share more than a third of the `n` members.
pub const fn quorum(n: usize) -> usize {
    2 * n / 3 + 1
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Member {
    #[schemars(with = "crate::schema::Hex<48>")]
    pub bls_public_key: bls::PublicKeyBytes,
    #[schemars(with = "crate::schema::Hex<96>")]
    pub proof_of_possession: bls::SignatureBytes,
    pub public_key: ed25519::PublicKey,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SetError {
    #[error("a validator set has 1 to {MAX_MEMBERS} members, not {0}")]
    Size(usize),
    #[error("the BLS key {0} is {1}")]
    BlsKey(bls::PublicKeyBytes, bls::PointError),
    #[error("the proof of possession of BLS key {0} does not verify")]
    Possession(bls::PublicKeyBytes),
    #[error("{0} is not a usable Ed25519 key")]
    Ed25519Key(B256),
    #[error("the member with BLS key {0} repeats another member's key")]
    Repeated(bls::PublicKeyBytes),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Listed")]
pub struct ValidatorSet {
    set_id: u64,
    active_from: u64,
    members: Vec<Member>,
    #[serde(skip)]
    keys: Vec<bls::PublicKey>,
    #[serde(skip)]
    hash: B256,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "ListedSet")]
pub(crate) struct Listed {
    set_id: u64,
    active_from: u64,
    members: Vec<Member>,
}

impl TryFrom<Listed> for ValidatorSet {
    type Error = SetError;

    fn try_from(listed: Listed) -> Result<Self, SetError> {
        Self::new(listed.set_id, listed.active_from, listed.members)
    }
}

impl ValidatorSet {
    /// Takes the members in any order; their indexes follow their BLS keys.
    pub fn new(set_id: u64, active_from: u64, mut members: Vec<Member>) -> Result<Self, SetError> {
        if !(1..=MAX_MEMBERS).contains(&members.len()) {
            return Err(SetError::Size(members.len()));
        }
        members.sort_by_key(|member| member.bls_public_key);
        let mut hasher = Keccak256::new();
        hasher
            .update([b"quorate-validators-v1".as_slice(), &set_id.to_be_bytes(), &active_from.to_be_bytes()].concat());
        let mut keys: Vec<bls::PublicKey> = Vec::with_capacity(members.len());
        let mut node_keys = BTreeSet::new();
        for member in &members {
            let key = member.checked_key()?;
            if keys.last() == Some(&key) || !node_keys.insert(member.public_key) {
                return Err(SetError::Repeated(member.bls_public_key));
            }
            keys.push(key);
            hasher.update(member.bls_public_key);
            hasher.update(member.public_key);
        }
        Ok(Self { set_id, active_from, members, keys, hash: hasher.finalize() })
    }

    pub fn id(&self) -> u64 {
        self.set_id
    }

    pub fn active_from(&self) -> u64 {
        self.active_from
    }

    pub fn hash(&self) -> B256 {
        self.hash
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn quorum(&self) -> usize {
        quorum(self.members.len())
    }

    pub fn node_keys(&self) -> Vec<ed25519::PublicKey> {
        self.members.iter().map(|member| member.public_key).collect()
    }

    pub fn index_of(&self, node_key: &ed25519::PublicKey) -> Option<u32> {
        self.members.iter().position(|member| member.public_key == *node_key).map(|index| index as u32)
    }

    /// The index of the member that has both of these keys.
    pub fn seat_of(&self, member: &Member) -> Option<u32> {
        self.index_of(&member.public_key).filter(|&index| self.members[index as usize] == *member)
    }

    pub fn key(&self, signer: u32) -> Option<&bls::PublicKey> {
        self.keys.get(signer as usize)
    }

    /// The keys of `signers`, if they are an ascending quorum of members.
    pub(crate) fn quorum_keys(&self, signers: &[u32]) -> Result<Vec<&bls::PublicKey>, Rejection> {
        if !signers.is_sorted_by(|a, b| a < b) {
            return Err(Rejection::SignerOrder);
        }
        if signers.len() < self.quorum() {
            return Err(Rejection::NoQuorum { signers: signers.len(), quorum: self.quorum() });
        }
        signers.iter().map(|&signer| self.key(signer).ok_or(Rejection::UnknownSigner(signer))).collect()
    }
}

impl Member {
    fn checked_key(&self) -> Result<bls::PublicKey, SetError> {
        let bytes = self.bls_public_key;
        let key = bls::PublicKey::from_bytes(bytes.as_slice()).map_err(|error| SetError::BlsKey(bytes, error))?;
        if !bls::Signature::from_bytes(self.proof_of_possession.as_slice()).is_ok_and(|proof| key.is_possessed(&proof))
        {
            return Err(SetError::Possession(bytes));
        }
        if !ed25519::is_usable_key(&self.public_key) {
            return Err(SetError::Ed25519Key(self.public_key));
        }
        Ok(key)
    }
}
