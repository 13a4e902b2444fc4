//! Ed25519, with one definition of a valid signature.
//!
//! Single and batched checks must accept the same signatures, or one crafted vote would split the validators. Both
//! refuse small-order and non-canonical points, then use the cofactored equation of ZIP-215.

use std::sync::LazyLock;

use alloy_primitives::{B256, B512, U256, uint};
use ed25519_zebra::{SigningKey, VerificationKey, VerificationKeyBytes, batch};

pub type PublicKey = B256;
pub type Signature = B512;

const FIELD_ORDER: U256 = uint!(0x7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed_U256);

/// Past this size a batch gains little, and one bad signature costs more to find.
const BATCH_SIZE: usize = 512;

#[derive(Clone)]
pub struct NodeKey(SigningKey);

impl NodeKey {
    pub fn from_seed(seed: B256) -> Self {
        Self(SigningKey::from(seed.0))
    }

    pub fn seed(&self) -> B256 {
        self.0.to_bytes().into()
    }

    pub fn public_key(&self) -> PublicKey {
        <[u8; 32]>::from(VerificationKeyBytes::from(&self.0)).into()
    }

    pub fn sign(&self, message: impl AsRef<[u8]>) -> Signature {
        self.0.sign(message.as_ref()).to_bytes().into()
    }
}

/// Whether any signature by this key could be valid.
pub fn is_usable_key(key: &PublicKey) -> bool {
    is_strict_point(key.as_slice()) && VerificationKey::try_from(key.0).is_ok()
}

pub fn verify(key: &PublicKey, message: impl AsRef<[u8]>, signature: &Signature) -> bool {
    Check::new(key, message, signature).passes()
}

/// A signature waiting to be checked, alone or by [`verify_each`].
pub struct Check(Option<batch::Item>);

impl Check {
    pub fn new(key: &PublicKey, message: impl AsRef<[u8]>, signature: &Signature) -> Self {
        let strict = is_strict_point(key.as_slice()) && is_strict_point(&signature[..32]);
        let signature = ed25519_zebra::Signature::from_bytes(&signature.0);
        Self(strict.then(|| (VerificationKeyBytes::from(key.0), signature, message.as_ref()).into()))
    }

    pub fn passes(&self) -> bool {
        self.0.clone().is_some_and(|item| item.verify_single().is_ok())
    }
}

/// The result of each check, as if made singly.
pub fn verify_each(checks: &[Check]) -> Vec<bool> {
    let mut results = Vec::with_capacity(checks.len());
    for chunk in checks.chunks(BATCH_SIZE) {
        let mut batch = batch::Verifier::new();
        chunk.iter().filter_map(|check| check.0.clone()).for_each(|item| batch.queue(item));
        let all_hold = batch.verify(rand::rng()).is_ok();
        results.extend(chunk.iter().map(|check| if all_hold { check.0.is_some() } else { check.passes() }));
    }
    results
}

/// Judged on `y` alone: a point and its negation have one order, and only small-order points have `x = 0`.
fn is_strict_point(encoded: &[u8]) -> bool {
    static SMALL_ORDER: LazyLock<[U256; 8]> =
        LazyLock::new(|| curve25519_dalek::constants::EIGHT_TORSION.map(|point| y_of(point.compress().as_bytes())));
    let y = y_of(encoded);
    y < FIELD_ORDER && !SMALL_ORDER.contains(&y)
}

fn y_of(encoded: &[u8]) -> U256 {
    let mut y = U256::from_le_slice(encoded);
    y.set_bit(255, false);
    y
}
