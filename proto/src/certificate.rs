//! A certificate: a claim, its path to a root, and a quorum's signature over that root.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

use crate::{Claim, ValidatorSet, Version, bls, hash_parts, merkle};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    pub v: Version<1>,
    pub network_id: B256,
    pub validators_hash: B256,
    pub claim: Claim,
    pub proof: Vec<B256>,
    pub signers: Vec<u32>,
    #[schemars(with = "crate::schema::Hex<96>")]
    pub signature: bls::SignatureBytes,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("it is for network {0}, not this one")]
    OtherNetwork(B256),
    #[error("it names validator set {0}, which is not known")]
    UnknownSet(B256),
    #[error("its claim is at {at}, before its validator set became active at {active_from}")]
    BeforeSet { at: u64, active_from: u64 },
    #[error("its claim is at {at}, when its validator set had handed over to set {active}")]
    AfterSet { at: u64, active: u64 },
    #[error("its signers are not strictly ascending")]
    SignerOrder,
    #[error("it has {signers} signers, and a quorum is {quorum}")]
    NoQuorum { signers: usize, quorum: usize },
    #[error("its signer {0} is not in the validator set")]
    UnknownSigner(u32),
    #[error("its signature does not match its claim, proof and signers")]
    Signature,
}

/// The 32 bytes that validators sign.
pub fn attest_message(network_id: B256, validators_hash: B256, root: B256) -> B256 {
    hash_parts(&[b"quorate-attest-v1", &network_id.0, &validators_hash.0, &root.0])
}

impl Certificate {
    /// Assumes that `set` had no successor at the claim's time. [`crate::Lineage`] follows handovers.
    pub fn verify(&self, network_id: B256, set: &ValidatorSet) -> Result<(), Rejection> {
        if self.network_id != network_id {
            return Err(Rejection::OtherNetwork(self.network_id));
        }
        may_sign(set, self.validators_hash, &self.claim)?;
        check_signature(network_id, set, self.root(), &self.signers, &self.signature)
    }

    pub fn root(&self) -> B256 {
        merkle::root_from_proof(self.claim.leaf(), &self.proof)
    }
}

pub(crate) fn may_sign(set: &ValidatorSet, validators_hash: B256, claim: &Claim) -> Result<(), Rejection> {
    if validators_hash != set.hash() {
        return Err(Rejection::UnknownSet(validators_hash));
    }
    if claim.at < set.active_from() {
        return Err(Rejection::BeforeSet { at: claim.at, active_from: set.active_from() });
    }
    Ok(())
}

pub(crate) fn check_signature(
    network_id: B256,
    set: &ValidatorSet,
    root: B256,
    signers: &[u32],
    signature: &bls::SignatureBytes,
) -> Result<(), Rejection> {
    let keys = set.quorum_keys(signers)?;
    let message = attest_message(network_id, set.hash(), root);
    let holds = bls::Signature::from_bytes(signature.as_slice()).is_ok_and(|sum| sum.verify(message.as_slice(), keys));
    holds.then_some(()).ok_or(Rejection::Signature)
}
