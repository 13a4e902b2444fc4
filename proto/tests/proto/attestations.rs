//! The Ed25519 envelope around a gossiped BLS signature.

use alloy_primitives::B256;
use quorate_proto::{Attestation, AttestationError};

use crate::validators::{NETWORK, Validators};

fn attestation(validators: &Validators, signer: u32) -> Attestation {
    let root = B256::repeat_byte(9);
    Attestation { signer, root, signature: validators.identities[1].sign_root(NETWORK, validators.set.hash(), root) }
}

/// As member 1 sends it, whoever it names.
fn sent(validators: &Validators, signer: u32, nonce: u64) -> Vec<u8> {
    attestation(validators, signer).encode(NETWORK, &validators.set, validators.identities[1].node_key(), nonce)
}

#[test]
fn a_resend_is_a_new_message_with_the_same_meaning() {
    let validators = Validators::new(4);
    let (first, second) = (sent(&validators, 1, 0), sent(&validators, 1, 1));
    assert_ne!(first, second);
    for bytes in [first, second] {
        assert_eq!(Attestation::authenticate(&bytes, NETWORK, &validators.set), Ok(attestation(&validators, 1)));
    }
}

#[test]
fn a_member_speaks_only_for_itself_in_its_own_network_and_set() {
    let validators = Validators::new(4);
    let read = |signer, network, set| Attestation::authenticate(&sent(&validators, signer, 0), network, set);
    assert_eq!(read(2, NETWORK, &validators.set), Err(AttestationError::Forged(2)));
    assert_eq!(read(u32::MAX, NETWORK, &validators.set), Err(AttestationError::Forged(u32::MAX)));
    assert_eq!(read(1, B256::ZERO, &validators.set), Err(AttestationError::Forged(1)));
    let other = Validators::new(5);
    assert_eq!(read(1, NETWORK, &other.set), Err(AttestationError::UnknownSet(validators.set.hash())));
}

#[test]
fn a_relay_cannot_make_a_second_valid_message_from_one() {
    let validators = Validators::new(4);
    let bytes = sent(&validators, 1, 7);
    let refused = |changed: &[u8]| Attestation::authenticate(changed, NETWORK, &validators.set).is_err();
    for bit in 0..8 * bytes.len() {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(refused(&flipped) && refused(&bytes[..bit / 8]), "bit {bit}");
    }
    // Protobuf reads each of these as the original: an unknown field, every field twice, and the first field last.
    assert!(refused(&[&bytes[..], &[0x78, 1]].concat()));
    assert!(refused(&bytes.repeat(2)));
    assert!(refused(&[&bytes[34..], &bytes[..34]].concat()));
}
