//! Ethereum's BLS signatures: keys in G1, signatures in G2, with proofs of possession.

use alloy_primitives::FixedBytes;
use blst::{BLST_ERROR::BLST_SUCCESS, min_pk};
use zeroize::Zeroizing;

const SIGNATURE_TAG: &[u8] = b"BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_";
const POSSESSION_TAG: &[u8] = b"BLS_POP_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_";

pub type PublicKeyBytes = FixedBytes<48>;
pub type SignatureBytes = FixedBytes<96>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PointError {
    #[error("not a compressed point of the BLS12-381 group")]
    Invalid,
    #[error("the point at infinity")]
    Infinity,
}

impl From<blst::BLST_ERROR> for PointError {
    fn from(error: blst::BLST_ERROR) -> Self {
        if error == blst::BLST_ERROR::BLST_PK_IS_INFINITY { Self::Infinity } else { Self::Invalid }
    }
}

/// No `Debug`: blst's own would print the secret.
#[derive(Clone)]
pub struct SecretKey(min_pk::SecretKey);

impl SecretKey {
    /// `None` unless these are 32 big-endian bytes of a non-zero scalar.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        min_pk::SecretKey::from_bytes(bytes).ok().map(Self)
    }

    /// The EIP-2333 master key. `None` for a seed under 32 bytes.
    pub fn from_seed(seed: &[u8]) -> Option<Self> {
        min_pk::SecretKey::derive_master_eip2333(seed).ok().map(Self)
    }

    /// The EIP-2333 child key.
    pub fn child(&self, index: u32) -> Self {
        Self(self.0.derive_child_eip2333(index))
    }

    pub fn to_bytes(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(self.0.to_bytes())
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.sk_to_pk())
    }

    pub fn sign(&self, message: &[u8]) -> Signature {
        Signature(self.0.sign(message, SIGNATURE_TAG, &[]))
    }

    pub fn prove_possession(&self) -> Signature {
        Signature(self.0.sign(self.public_key().to_bytes().as_slice(), POSSESSION_TAG, &[]))
    }
}

/// In the group and not at infinity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(min_pk::PublicKey);

impl PublicKey {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, PointError> {
        let key = min_pk::PublicKey::uncompress(bytes)?;
        key.validate()?;
        Ok(Self(key))
    }

    pub fn to_bytes(&self) -> PublicKeyBytes {
        self.0.compress().into()
    }

    /// x and y, big-endian.
    pub fn coordinates(&self) -> [[u8; 48]; 2] {
        let bytes = self.0.serialize();
        [0, 1].map(|index| bytes.as_chunks().0[index])
    }

    pub fn is_possessed(&self, proof: &Signature) -> bool {
        proof.0.verify(true, self.to_bytes().as_slice(), POSSESSION_TAG, &[], &self.0, false) == BLST_SUCCESS
    }
}

/// On the curve. The costly group check is part of [`Signature::verify`], so a sum of signatures pays it once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signature(min_pk::Signature);

impl Signature {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, PointError> {
        Ok(Self(min_pk::Signature::uncompress(bytes)?))
    }

    pub fn to_bytes(&self) -> SignatureBytes {
        self.0.compress().into()
    }

    /// x and y, each with its real part first, big-endian. All zero at infinity.
    pub fn coordinates(&self) -> [[u8; 48]; 4] {
        let mut bytes = self.0.serialize();
        // blst flags infinity in the top bits, and writes each imaginary part first.
        bytes[0] &= 0x1f;
        [1, 0, 3, 2].map(|index| bytes.as_chunks().0[index])
    }

    /// Requires the point to be in the group and not at infinity.
    pub fn validate(&self) -> Result<(), PointError> {
        Ok(self.0.validate(true)?)
    }

    /// `None` for no signatures.
    pub fn sum<'a>(signatures: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let points: Vec<_> = signatures.into_iter().map(|signature| &signature.0).collect();
        min_pk::AggregateSignature::aggregate(&points, false).ok().map(|sum| Self(sum.to_signature()))
    }

    /// Whether this is the sum of each key's signature over `message`. The keys must be known to be possessed.
    pub fn verify<'a>(&self, message: &[u8], keys: impl IntoIterator<Item = &'a PublicKey>) -> bool {
        let keys: Vec<_> = keys.into_iter().map(|key| &key.0).collect();
        self.validate().is_ok() && self.0.fast_aggregate_verify(false, message, SIGNATURE_TAG, &keys) == BLST_SUCCESS
    }
}
