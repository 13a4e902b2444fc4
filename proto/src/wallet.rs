//! Ethereum wallet signatures: secp256k1, encoded `r ‖ s ‖ v`, with low `s` and `v` 27 or 28.

use alloy_primitives::{Address, B256, FixedBytes, eip191_hash_message};
use k256::ecdsa::{RecoveryId, SigningKey, VerifyingKey};

pub type Signature = FixedBytes<65>;

#[derive(Clone)]
pub struct Wallet(SigningKey);

impl Wallet {
    /// `None` unless the secret is a non-zero scalar.
    pub fn from_secret(secret: B256) -> Option<Self> {
        SigningKey::from_slice(secret.as_slice()).ok().map(Self)
    }

    pub fn address(&self) -> Address {
        address_of(self.0.verifying_key())
    }

    pub fn sign_digest(&self, digest: B256) -> Signature {
        let (signature, recovery) = self.0.sign_prehash_recoverable(digest.as_slice());
        let mut encoded = [27 + u8::from(recovery.is_y_odd()); 65];
        encoded[..64].copy_from_slice(&signature.to_bytes());
        encoded.into()
    }

    /// Signs by EIP-191.
    pub fn sign_message(&self, message: impl AsRef<[u8]>) -> Signature {
        self.sign_digest(eip191_hash_message(message))
    }
}

pub fn digest_signer(digest: B256, signature: &Signature) -> Option<Address> {
    let y_is_odd = match signature[64] {
        27 => false,
        28 => true,
        _ => return None,
    };
    let parsed = k256::ecdsa::Signature::from_slice(&signature[..64]).ok().filter(|s| s.normalize_s() == *s)?;
    let key = VerifyingKey::recover_from_prehash(digest.as_slice(), &parsed, RecoveryId::new(y_is_odd, false)).ok()?;
    Some(address_of(&key))
}

/// The address that signed `message` by EIP-191.
pub fn message_signer(message: impl AsRef<[u8]>, signature: &Signature) -> Option<Address> {
    digest_signer(eip191_hash_message(message), signature)
}

fn address_of(key: &VerifyingKey) -> Address {
    Address::from_raw_public_key(&key.to_sec1_point(false).as_bytes()[1..])
}
