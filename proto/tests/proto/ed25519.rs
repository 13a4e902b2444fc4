//! Single and batched checks must give one verdict, above all on the signatures that libraries disagree about.

use alloy_primitives::{B256, B512, U256};
use curve25519_dalek::{EdwardsPoint, Scalar, constants::EIGHT_TORSION};
use quorate_proto::ed25519::{Check, NodeKey, is_usable_key, verify, verify_each};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use sha2::{Digest, Sha512};

const MESSAGE: &[u8] = b"a vote";

type Signed = (B256, B512);

fn encode(scalar: u64, torsion: usize) -> B256 {
    (EdwardsPoint::mul_base(&scalar.into()) + EIGHT_TORSION[torsion]).compress().0.into()
}

/// Satisfies the cofactored equation whenever `key` and `r` are `secret` and `nonce` times the base, plus any torsion.
fn forge(key: B256, secret: u64, r: B256, nonce: u64) -> Signed {
    let challenge = Scalar::from_bytes_mod_order_wide(&Sha512::digest([&r.0, &key.0, MESSAGE].concat()).into());
    let s = Scalar::from(nonce) + challenge * Scalar::from(secret);
    (key, r.concat_const(B256::new(s.to_bytes())))
}

/// Every encoding of a point of small order, the non-canonical ones too.
fn small_order_encodings() -> Vec<B256> {
    let prime = (U256::ONE << 255) - U256::from(19);
    let unreduced = [prime, prime + U256::ONE].map(|y: U256| B256::new(y.to_le_bytes()));
    let encodings = (0..8).map(|torsion| encode(0, torsion)).chain(unreduced);
    encodings.flat_map(|encoding| [encoding, encoding ^ B256::with_last_byte(0x80)]).collect()
}

/// Each signature with the verdict that it must get.
fn cases() -> Vec<(Signed, bool)> {
    let node = NodeKey::from_seed(B256::repeat_byte(1));
    let (key, signature) = (node.public_key(), node.sign(MESSAGE));
    let mut unreduced_s = signature;
    let order = U256::from_le_bytes((-Scalar::ONE).to_bytes()) + U256::ONE;
    unreduced_s[32..].copy_from_slice(&(U256::from_le_slice(&signature[32..]) + order).to_le_bytes::<32>());
    let off_curve = B256::right_padding_from(&[2]);
    let mut cases = vec![
        ((key, signature), true),
        ((key, node.sign("another vote")), false),
        ((key, unreduced_s), false),
        ((off_curve, signature), false),
        (forge(encode(5, 0), 5, off_curve, 0), false),
    ];
    for (in_key, in_r) in (0..64).map(|both| (both / 8, both % 8)) {
        cases.push((forge(encode(5, in_key), 5, encode(7, in_r), 7), true));
    }
    for weak in small_order_encodings() {
        cases.extend([(forge(weak, 0, encode(7, 0), 7), false), (forge(encode(5, 0), 5, weak, 0), false)]);
    }
    cases
}

fn assert_batch(cases: &[(Signed, bool)], label: u64) {
    let checks: Vec<_> = cases.iter().map(|((key, signature), _)| Check::new(key, MESSAGE, signature)).collect();
    assert_eq!(verify_each(&checks), cases.iter().map(|(_, valid)| *valid).collect::<Vec<_>>(), "batch {label}");
}

#[test]
fn mixed_torsion_passes_and_weak_or_non_canonical_points_fail_singly_and_in_a_batch() {
    let cases = cases();
    for (index, case @ ((key, signature), valid)) in cases.iter().enumerate() {
        assert_eq!(verify(key, MESSAGE, signature), *valid, "case {index}");
        assert_batch(&[cases[0], *case], index as u64);
    }
}

#[test]
fn a_verdict_does_not_depend_on_its_neighbours() {
    let cases = cases();
    for seed in 0..30 {
        let mut rng = StdRng::seed_from_u64(seed);
        let size = if seed == 0 { 1100 } else { rng.random_range(0..20) };
        assert_batch(&(0..size).map(|_| *cases.choose(&mut rng).unwrap()).collect::<Vec<_>>(), seed);
    }
}

#[test]
fn two_errors_that_cancel_in_a_plain_sum_are_both_found() {
    let (key, r) = (encode(5, 0), encode(7, 0));
    assert_batch(&[(forge(key, 5, r, 6), false), (forge(key, 5, r, 8), false)], 0);
}

#[test]
fn a_key_is_usable_only_in_its_canonical_form() {
    let prime = (U256::ONE << 255) - U256::from(19);
    let key = |y: U256| B256::new(y.to_le_bytes());
    // y = 3 is on the curve, and of large order.
    assert!(is_usable_key(&key(U256::from(3))) && !is_usable_key(&key(prime + U256::from(3))));
    assert!(!small_order_encodings().iter().any(is_usable_key));
}

#[test]
fn a_key_gives_back_its_seed() {
    assert_eq!(NodeKey::from_seed(B256::repeat_byte(7)).seed(), B256::repeat_byte(7));
}
