//! What the cryptography costs on this machine, on one core.

use std::time::Duration;

use alloy_primitives::{B256, keccak256};
use quorate_proto::{
    bls::SecretKey,
    ed25519::{self, Check, NodeKey},
    wallet::{self, Wallet},
};
use rand::{RngExt, rngs::StdRng};

use crate::{
    quorum::{NETWORK_ID, Signed},
    row::MICROS,
    timing::best_of,
};

const RUNS: usize = 25;
const BATCH: u32 = 1024;

pub fn print(rng: &mut StdRng) {
    let show =
        |step: &str, time: Duration, times: u32| println!("| {step} | {:.2} |", MICROS.of(time) / f64::from(times));
    let show_check = |step: &str, times: u32, check: &dyn Fn() -> bool| {
        let timed = best_of(RUNS, check);
        assert!(timed.result, "{step} failed");
        show(step, timed.time, times);
    };
    println!("| Step | us |\n|---|--:|");
    let message = B256::new(rng.random());

    let secret = SecretKey::from_seed(&rng.random::<[u8; 32]>()).expect("32 bytes of seed");
    let signing = best_of(RUNS, || secret.sign(message.as_slice()));
    assert!(signing.result.verify(message.as_slice(), [&secret.public_key()]));
    show("BLS sign", signing.time, 1);
    for members in [4, 100, 1000] {
        let signed = Signed::new(rng, members);
        let certified = signed.certified();
        show_check(&format!("Verify a certificate, n = {members}"), 1, &|| {
            certified.verify(NETWORK_ID, &signed.set).is_ok()
        });
    }

    let keys: Vec<_> = (0..BATCH).map(|_| NodeKey::from_seed(B256::new(rng.random()))).collect();
    let mut signed_by = |keys: &[NodeKey]| {
        let sign = |key: &NodeKey| {
            let text: [u8; 32] = rng.random();
            (key.public_key(), text, key.sign(text))
        };
        keys.iter().cycle().take(BATCH as usize).map(sign).collect::<Vec<_>>()
    };
    let (distinct, repeated) = (signed_by(&keys), signed_by(&keys[..32]));
    show_check("Ed25519, single", 32, &|| distinct[..32].iter().all(|(key, text, by)| ed25519::verify(key, text, by)));
    for (signers, signed) in [("distinct keys", &distinct), ("32 keys", &repeated)] {
        show_check(&format!("Ed25519, each of 1,024 from {signers}"), BATCH, &|| {
            let checks: Vec<_> = signed.iter().map(|(key, text, by)| Check::new(key, text, by)).collect();
            !ed25519::verify_each(&checks).contains(&false)
        });
    }

    let owner = Wallet::from_secret(B256::new(rng.random())).expect("a random scalar is in range");
    let (address, signature) = (owner.address(), owner.sign_digest(message));
    show_check("secp256k1 recovery (k256)", 1, &|| wallet::digest_signer(message, &signature) == Some(address));
    let hashing = best_of(RUNS, || (0..BATCH).fold(message, |hash, _| keccak256(hash)));
    show("Keccak-256 of one block (alloy)", hashing.time, BATCH);
    println!();
}
