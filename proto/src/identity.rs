//! A validator's keys. The Ed25519 key follows from the BLS secret, so there is one secret to back up.

use alloy_primitives::B256;

use crate::{Member, attest_message, bls, ed25519::NodeKey, hash_parts};

#[derive(Clone)]
pub struct Identity {
    secret: bls::SecretKey,
    node_key: NodeKey,
}

impl Identity {
    pub fn new(secret: bls::SecretKey) -> Self {
        let node_key = NodeKey::from_seed(hash_parts(&[b"quorate-ed25519-v1", secret.to_bytes().as_slice()]));
        Self { secret, node_key }
    }

    /// Signs Necter's forms and gossip, and is the libp2p identity.
    pub fn node_key(&self) -> &NodeKey {
        &self.node_key
    }

    pub fn member(&self) -> Member {
        Member {
            bls_public_key: self.secret.public_key().to_bytes(),
            proof_of_possession: self.secret.prove_possession().to_bytes(),
            public_key: self.node_key.public_key(),
        }
    }

    /// The claims under `root` must already be in the signing log.
    pub fn sign_root(&self, network_id: B256, validators_hash: B256, root: B256) -> bls::SignatureBytes {
        self.secret.sign(attest_message(network_id, validators_hash, root).as_slice()).to_bytes()
    }
}
