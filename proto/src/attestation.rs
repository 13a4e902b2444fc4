//! One member's BLS signature over a root, as gossiped.
//!
//! BLS signatures are checked only in sum, so each travels under its signer's cheaper Ed25519 signature. Nobody can
//! then take another member's place in a count, and a bad BLS signature has a known author.

use alloy_primitives::B256;
use prost::Message;

use crate::{Malformed, ValidatorSet, bls, ed25519, field, to_bytes, wire};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attestation {
    pub signer: u32,
    pub root: B256,
    pub signature: bls::SignatureBytes,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AttestationError {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    /// Not the sender's fault: it may know a set that we do not.
    #[error("an attestation for the unknown validator set {0}")]
    UnknownSet(B256),
    #[error("an attestation that member {0} did not send")]
    Forged(u32),
}

impl Attestation {
    pub fn encode(&self, network_id: B256, set: &ValidatorSet, key: &ed25519::NodeKey, nonce: u64) -> Vec<u8> {
        let identity_signature = key.sign(self.identity_message(network_id, set, nonce));
        let message = wire::Attestation {
            validators_hash: to_bytes(set.hash()),
            signer: self.signer,
            root: to_bytes(self.root),
            signature: to_bytes(self.signature),
            nonce,
            identity_signature: to_bytes(identity_signature),
        };
        message.encode_to_vec()
    }

    /// Reads an attestation that provably comes from its signer.
    pub fn authenticate(bytes: &[u8], network_id: B256, set: &ValidatorSet) -> Result<Self, AttestationError> {
        Ok(Self::authenticate_among(bytes, network_id, [set])?.1)
    }

    /// Also gives the id of the set that it is for.
    pub fn authenticate_among<'a>(
        bytes: &[u8],
        network_id: B256,
        sets: impl IntoIterator<Item = &'a ValidatorSet>,
    ) -> Result<(u64, Self), AttestationError> {
        let message = wire::Attestation::decode(bytes).map_err(Malformed::from)?;
        // Otherwise a relay could turn one attestation into many distinct gossip messages.
        if message.encode_to_vec() != bytes {
            return Err(Malformed("an attestation that is not in its one encoding".into()).into());
        }
        let validators_hash = field("validators_hash", &message.validators_hash)?;
        let set = sets
            .into_iter()
            .find(|set| set.hash() == validators_hash)
            .ok_or(AttestationError::UnknownSet(validators_hash))?;
        let signer = message.signer;
        let read =
            Self { signer, root: field("root", &message.root)?, signature: field("signature", &message.signature)? };
        let proof = field("identity_signature", &message.identity_signature)?;
        let signed = read.identity_message(network_id, set, message.nonce);
        match set.members().get(signer as usize) {
            Some(member) if ed25519::verify(&member.public_key, signed, &proof) => Ok((set.id(), read)),
            _ => Err(AttestationError::Forged(signer)),
        }
    }

    fn identity_message(&self, network_id: B256, set: &ValidatorSet, nonce: u64) -> Vec<u8> {
        let tag = b"quorate-gossip-v1".as_slice();
        [tag, &network_id.0, &set.hash().0, &self.root.0, &self.signature.0, &nonce.to_be_bytes()].concat()
    }
}
