//! Validators' signatures, real or modelled. The model lives only here, so no shipped program can reach it.

use alloy_primitives::B256;
use quorate_proto::{
    CertifiedBatch, Lineage, Rejection, ValidatorSet, attest_message,
    bls::{PublicKeyBytes, Signature, SignatureBytes},
    evidence::{DoubleSigning, SignedClaim, Unproven},
    merkle::root_from_proof,
};
use quorate_rules::quorum::{Checked, SumCheck, Summable};

use crate::{project::NETWORK_ID, sets::Keys};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signatures {
    Real,
    Modelled,
}

/// The key times the message. Like BLS, it adds up, and holds for one message and one list of signers.
#[derive(Clone, Copy)]
struct Model(u64);

impl Model {
    fn sign(key: &PublicKeyBytes, message: B256) -> Self {
        let number = |bytes: &[u8]| u64::from_le_bytes(*bytes.last_chunk().unwrap()) | 1;
        Self(number(&key.0).wrapping_mul(number(&message.0)))
    }
}

impl Summable for Model {
    fn decode(bytes: &SignatureBytes) -> Option<Self> {
        (bytes[0] == 0).then(|| Self(u64::from_be_bytes(*bytes.last_chunk().unwrap())))
    }

    fn encode(&self) -> SignatureBytes {
        SignatureBytes::left_padding_from(&self.0.to_be_bytes())
    }

    fn sum<'a>(parts: impl Iterator<Item = &'a Self>) -> Option<Self> {
        parts.map(|part| part.0).reduce(u64::wrapping_add).map(Self)
    }

    fn is_usable(&self) -> bool {
        self.0 != 0
    }

    fn holds(&self, message: B256, set: &ValidatorSet, signers: &[u32]) -> bool {
        let parts = signers.iter().map(|&signer| Self::sign(&set.members()[signer as usize].bls_public_key, message).0);
        parts.reduce(u64::wrapping_add) == Some(self.0)
    }
}

impl Signatures {
    pub fn sign(self, keys: &Keys, set: &ValidatorSet, root: B256) -> SignatureBytes {
        match self {
            Self::Real => keys.identity.sign_root(NETWORK_ID, set.hash(), root),
            Self::Modelled => Model::sign(&keys.member.bls_public_key, message(set, root)).encode(),
        }
    }

    pub fn sum(self, parts: &[SignatureBytes]) -> SignatureBytes {
        fn sum<S: Summable>(parts: &[SignatureBytes]) -> SignatureBytes {
            S::sum(parts.iter().filter_map(S::decode).collect::<Vec<_>>().iter()).unwrap().encode()
        }
        if self == Self::Real { sum::<Signature>(parts) } else { sum::<Model>(parts) }
    }

    pub fn check(self, check: &SumCheck) -> Checked {
        if self == Self::Real { check.run() } else { check.run_as::<Model>() }
    }

    /// The real check comes to the signature last, so the model stands in for that step alone.
    pub fn is_certified(self, lineage: &Lineage, certified: &CertifiedBatch) -> bool {
        let CertifiedBatch { batch, validators_hash, signers, signature } = certified;
        match lineage.verify_batch(certified) {
            Err(Rejection::Signature) if self == Self::Modelled => {
                model_holds(signature, lineage.by_hash(*validators_hash).unwrap(), batch.root(), signers)
            }
            verified => verified.is_ok(),
        }
    }

    pub fn is_proven(self, set: &ValidatorSet, signing: &DoubleSigning) -> bool {
        let holds = |SignedClaim { claim, proof, signature }: &SignedClaim| {
            model_holds(signature, set, root_from_proof(claim.leaf(), proof), &[signing.signer])
        };
        match signing.verify(NETWORK_ID, set) {
            Err(Unproven::Signature(_)) if self == Self::Modelled => holds(&signing.first) && holds(&signing.second),
            verified => verified.is_ok(),
        }
    }
}

fn model_holds(signature: &SignatureBytes, set: &ValidatorSet, root: B256, signers: &[u32]) -> bool {
    Model::decode(signature).is_some_and(|model| model.holds(message(set, root), set, signers))
}

fn message(set: &ValidatorSet, root: B256) -> B256 {
    attest_message(NETWORK_ID, set.hash(), root)
}
