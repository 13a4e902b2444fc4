//! A validator set whose secrets the tests hold.

use alloy_primitives::B256;
use quorate_proto::{Batch, CertifiedBatch, Claim, ClaimKey, Identity, Member, ValidatorSet, bls};

pub const NETWORK: B256 = B256::repeat_byte(0x4e);
pub const ACTIVE_FROM: u64 = 86_400;

pub struct Validators {
    pub set: ValidatorSet,
    /// By index in the set.
    pub identities: Vec<Identity>,
}

pub fn identity(seed: u8) -> Identity {
    Identity::new(bls::SecretKey::from_seed(&[seed; 32]).unwrap())
}

pub fn members(n: u8) -> Vec<Member> {
    (0..n).map(|seed| identity(seed).member()).collect()
}

pub fn claim(seq: u64) -> Claim {
    ClaimKey::round(B256::repeat_byte(1), 24, seq).claim(ACTIVE_FROM, B256::repeat_byte(2))
}

impl Validators {
    pub fn new(n: u8) -> Self {
        let set = ValidatorSet::new(1, ACTIVE_FROM, members(n)).unwrap();
        let mut identities: Vec<_> = (0..n).map(identity).collect();
        identities.sort_by_key(|identity| set.index_of(&identity.node_key().public_key()));
        Self { set, identities }
    }

    pub fn certify(&self, claims: Vec<Claim>, signers: &[u32]) -> CertifiedBatch {
        let (batch, validators_hash) = (Batch::new(claims).unwrap(), self.set.hash());
        let sign = |&signer: &u32| self.identities[signer as usize].sign_root(NETWORK, validators_hash, batch.root());
        let signatures: Vec<_> = signers.iter().map(sign).map(|s| bls::Signature::from_bytes(&s.0).unwrap()).collect();
        let signature = bls::Signature::sum(&signatures).unwrap().to_bytes();
        CertifiedBatch { batch, validators_hash, signers: signers.into(), signature }
    }
}

/// The compressed point at infinity.
pub fn infinity<const N: usize>() -> alloy_primitives::FixedBytes<N> {
    alloy_primitives::FixedBytes::right_padding_from(&[0xc0])
}
