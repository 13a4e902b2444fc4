//! Bytes that other nodes and stored data depend on. A change here is a change of protocol.

use alloy_primitives::{Address, B256, b256, hex, keccak256};
use prost::Message;
use quorate_proto::{
    Attestation, Batch, CertifiedBatch, Claim, ClaimKey, Kind, attest_message,
    bls::{SecretKey, Signature},
    network_id,
    sealed::{Document, Proposal},
    wallet::{Wallet, digest_signer},
};

use crate::validators::{NETWORK, Validators, claim, identity, infinity};

fn rep(byte: &str, count: usize) -> String {
    byte.repeat(count)
}

const CLAIM: Claim =
    Claim { kind: Kind::Round, at: 300, subject: B256::repeat_byte(0xaa), digest: B256::repeat_byte(0xbb) };

#[test]
fn hashes_have_their_documented_preimages() {
    let hash = |preimage: String| keccak256(hex::decode(preimage).unwrap());
    let words = format!("{:064x}{:064x}{}{}", 2, 300, rep("aa", 32), rep("bb", 32));
    assert_eq!(CLAIM.leaf(), keccak256(hash(words)));
    assert_eq!(claim(3).subject, hash(format!("{}{:016x}{:016x}", rep("01", 32), 24, 3)));
    let network = format!("{}{:016x}{}{}", hex::encode("quorate-network-v1"), 5, rep("cc", 20), hex::encode("net"));
    assert_eq!(network_id(5, Address::repeat_byte(0xcc), "net"), hash(network));
    let message = hex::encode("quorate-attest-v1") + &rep("4e", 32) + &rep("aa", 32) + &rep("bb", 32);
    assert_eq!(attest_message(NETWORK, CLAIM.subject, CLAIM.digest), hash(message));
}

#[test]
fn roots_sets_and_derived_keys_are_pinned() {
    let root = Batch::new((0..5).map(claim).collect()).unwrap().root();
    let pinned = [
        b256!("95e994a8ed6c285e1bf85fec8b2cbaa47d3ad33020a9f568b0240a89ec7f4d2c"),
        b256!("dd282f18c4a997e6e8fcb29113887e3e1f8f71001a19319aa98e5aec4ca52bdf"),
        b256!("e3ed01d3282ef5c26156155f20b066fc02c275e4a70e30fe1fa81390a8c642ab"),
    ];
    assert_eq!([root, Validators::new(4).set.hash(), identity(0).node_key().public_key()], pinned);
}

#[test]
fn a_certified_batch_on_the_wire() {
    let (batch, signature) = (Batch::new(vec![CLAIM]).unwrap(), [0xdd; 96].into());
    let certified =
        CertifiedBatch { batch, validators_hash: B256::repeat_byte(0xcc), signers: vec![0, 1, 130], signature };
    let claim = format!("0802 10ac02 1a20{} 2220{}", rep("aa", 32), rep("bb", 32));
    let expected = format!("0a20{} 1249{claim} 1a04 00 01 8201 2260{}", rep("cc", 32), rep("dd", 96));
    assert_eq!(hex::encode(certified.to_wire().encode_to_vec()), expected.replace(' ', ""));
}

#[test]
fn an_attestation_on_the_wire() {
    let Validators { set, identities } = Validators::new(4);
    let (key, set_hash) = (identities[1].node_key(), hex::encode(set.hash()));
    let bytes =
        Attestation { signer: 1, root: CLAIM.subject, signature: [0xdd; 96].into() }.encode(NETWORK, &set, key, 5);
    let (root, signature) = (rep("aa", 32), rep("dd", 96));
    let signed = format!("{}{}{set_hash}{root}{signature}{:016x}", hex::encode("quorate-gossip-v1"), rep("4e", 32), 5);
    let proof = hex::encode(key.sign(hex::decode(signed).unwrap()));
    let expected = format!("0a20{set_hash} 1001 1a20{root} 2260{signature} 2805 3240{proof}");
    assert_eq!(hex::encode(bytes), expected.replace(' ', ""));
}

#[test]
fn a_sealed_proposal_on_the_wire() {
    let hub = Wallet::from_secret(B256::repeat_byte(3)).unwrap();
    let sealed = Proposal { project_id: vec![0xaa].into(), epoch: 24, ..Proposal::default() }.seal(NETWORK, &hub);
    let (head, signature) = sealed.split_last_chunk::<65>().unwrap();
    assert_eq!(head, hex!("0a05 0a01aa 1018 1241"));
    let digest = keccak256([b"quorate-proposal-v1".as_slice(), &NETWORK.0, &head[2..7]].concat());
    assert_eq!(digest_signer(digest, &signature.into()), Some(hub.address()));
}

#[test]
fn kinds_and_keys_have_their_documented_forms() {
    let (project, subject) =
        (B256::repeat_byte(1), keccak256(hex::decode(rep("01", 32) + "0000000000000018").unwrap()));
    let keys = [ClaimKey::snapshot, ClaimKey::rewards, ClaimKey::reputation].map(|key| key(project, 24));
    assert_eq!(keys.map(|key| (key.kind as u8, key.subject)), [(1, subject), (3, subject), (4, subject)]);
    assert_eq!(hex::encode(CLAIM.key().to_bytes()), format!("02{}", rep("aa", 32)));
    assert_eq!(CLAIM.key().to_string(), format!("round 0x{}", rep("aa", 32)));
}

/// The secret 1 has the generator as its key, and a signature's x is its compressed form without the flags.
#[test]
fn coordinates_are_in_the_order_that_the_precompiles_take() {
    let secret = SecretKey::from_bytes(&B256::with_last_byte(1).0).unwrap();
    let [x, y] = secret.public_key().coordinates().map(hex::encode);
    assert_eq!((&x[..16], &y[..16]), ("17f1d3a73197d794", "08b3f481e3aaa0f1"));
    let signature = secret.sign(b"");
    let ([real, imaginary, ..], mut compressed) = (signature.coordinates(), signature.to_bytes());
    compressed[0] &= 0x1f;
    assert_eq!([imaginary, real].concat(), compressed.as_slice());
    let infinity = Signature::from_bytes(&infinity::<96>().0).unwrap();
    assert_eq!((infinity.coordinates(), infinity.validate().is_err()), ([[0; 48]; 4], true));
}
