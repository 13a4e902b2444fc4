//! CertificateVerifier against `proto`, on valid and damaged certificates.

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256, U256, uint};
use quorate_chain::settlement::bindings::{self, CertificateVerifier::verifyCall};
use quorate_proto::{Certificate, Kind, Rejection, bls};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::{anvil::*, world::*};

fn infinity() -> bls::SignatureBytes {
    bls::SignatureBytes::right_padding_from(&[0xc0])
}

/// On the curve, where almost no point is in the group.
fn outside_the_group(rng: &mut StdRng) -> bls::SignatureBytes {
    let mut candidate = || {
        let mut bytes = [0; 96];
        (bytes[0], bytes[47], bytes[95]) = (0x80, rng.random(), rng.random());
        bls::Signature::from_bytes(&bytes).ok().filter(|point| point.validate().is_err())
    };
    std::iter::repeat_with(&mut candidate).flatten().next().unwrap().to_bytes()
}

fn random_certificate(validators: &Validators, rng: &mut StdRng) -> Certificate {
    let (n, quorum) = (validators.set.members().len(), validators.set.quorum());
    let times = [ACTIVE_FROM, ACTIVE_FROM, GENESIS, u64::MAX];
    let mut claims: Vec<_> = (0..rng.random_range(1..20))
        .map(|_| claim(Kind::ALL[rng.random_range(0..6)], times[rng.random_range(0..4)], rng.random()))
        .collect();
    let mut signers = Vec::from_iter(0..n as u32);
    signers.shuffle(rng);
    signers.truncate(if rng.random() { quorum } else { rng.random_range(quorum..=n) });
    signers.sort_unstable();

    // The first faults are properly signed, so that only the rule in question can refuse them.
    let fault = rng.random_range(0..28);
    match fault {
        0 => claims[0].at = ACTIVE_FROM - 1,
        1 => signers.truncate((quorum - 1).max(1)),
        2 => signers.reverse(),
        3 => signers.insert(0, signers[0]),
        _ => {}
    }
    let mut certificate = validators.sign(&claims, &signers);
    match fault {
        4 => certificate.network_id = word(1),
        5 => certificate.validators_hash = word(1),
        6 => certificate.claim.kind = Kind::ALL[rng.random_range(0..6)],
        7 => certificate.claim.at ^= 1,
        8 => certificate.claim.subject = word(1),
        9 => certificate.claim.digest = word(1),
        10 => certificate.proof.push(B256::ZERO),
        11 => certificate.proof.reverse(),
        // Past the end, the table of keys reads as infinity, which would add nothing to their sum.
        12 => certificate.signers.push(if rng.random() { n as u32 } else { u32::MAX }),
        13 => certificate.signers = Vec::from_iter(0..signers.len() as u32),
        14 => certificate.signers.clear(),
        15 => certificate.signature = infinity(),
        16 => certificate.signature = outside_the_group(rng),
        17 => certificate.signature[0] ^= 0x20,
        18 => certificate.signature[rng.random_range(0..96)] ^= 1 << rng.random_range(0..8),
        _ => {}
    }
    certificate
}

/// Requires the same verdict from both, for the same reason, and returns it.
async fn compare(chain: &Anvil, verifier: Address, validators: &Validators, certificate: &Certificate) -> &'static str {
    let verdict = certificate.verify(NETWORK, &validators.set);
    let Ok(encoded) = certificate.try_into() else {
        assert_eq!(verdict, Err(Rejection::Signature));
        return "not a point";
    };
    let call = verifyCall { certificate: encoded };
    let signature = bls::Signature::from_bytes(certificate.signature.as_slice()).unwrap();
    let error = match verdict {
        Ok(()) => {
            let root = quorate_proto::merkle::root_from_proof(certificate.claim.leaf(), &certificate.proof);
            assert_eq!(chain.rpc.call(verifier, &call).await.unwrap(), root);
            return "valid";
        }
        Err(Rejection::OtherNetwork(_)) => "OtherNetwork()",
        Err(Rejection::UnknownSet(_)) => "UnknownSet()",
        Err(Rejection::BeforeSet { .. }) => "BeforeSet()",
        Err(Rejection::SignerOrder) => "SignerOrder()",
        Err(Rejection::NoQuorum { .. }) => "NoQuorum()",
        Err(Rejection::UnknownSigner(_)) => "UnknownSigner()",
        Err(_) if signature.validate() == Err(bls::PointError::Invalid) => "PrecompileRefused(address)",
        Err(_) => "BadSignature()",
    };
    chain.refuses(STRANGER, verifier, &call, error).await;
    error
}

#[tokio::test]
async fn the_contract_and_proto_agree_on_every_certificate() {
    let (chain, mut verdicts) = (Anvil::start().await, Vec::new());
    for n in [1, 2, 3, 4, 7, 16, 33] {
        let validators = Validators::new(n);
        let verifier = chain.dev.deploy_verifier(NETWORK, &validators.set).await.unwrap();
        let mut rng = StdRng::seed_from_u64(n.into());
        for _ in 0..100 {
            verdicts.push(compare(&chain, verifier, &validators, &random_certificate(&validators, &mut rng)).await);
        }
    }
    let valid = verdicts.iter().filter(|verdict| **verdict == "valid").count();
    println!("{valid} of {} certificates are valid", verdicts.len());
    assert!((200..=500).contains(&valid), "{valid}");
    assert_eq!(BTreeSet::from_iter(verdicts).len(), 10, "a verdict never came up");
}

#[tokio::test]
async fn keys_that_cancel_out_certify_nothing() {
    let order = uint!(0x73eda753299d7d483339d80809a1d80553bda402fffe5bfeffffffff00000001_U256);
    let secret = |scalar: U256| bls::SecretKey::from_bytes(&scalar.to_be_bytes::<32>()).unwrap();
    let validators = Validators::of(0, ACTIVE_FROM, [secret(U256::ONE), secret(order - U256::ONE)]);
    let chain = Anvil::start().await;
    let verifier = chain.dev.deploy_verifier(NETWORK, &validators.set).await.unwrap();
    let certificate = validators.certify(&[claim(Kind::Round, GENESIS, 1)]);
    assert_eq!(certificate.signature, infinity());
    assert_eq!(compare(&chain, verifier, &validators, &certificate).await, "BadSignature()");
}

#[tokio::test]
async fn what_proto_cannot_even_represent_is_refused() {
    let (chain, validators) = (Anvil::start().await, Validators::new(4));
    let verifier = chain.dev.deploy_verifier(NETWORK, &validators.set).await.unwrap();
    let good = bindings::Certificate::try_from(&validators.certify(&[claim(Kind::Round, GENESIS, 1)])).unwrap();
    for kind in [0, 7] {
        let certificate = bindings::Certificate { claim: bindings::Claim { kind, ..good.claim }, ..good.clone() };
        chain.refuses(STRANGER, verifier, &verifyCall { certificate }, "UnknownKind()").await;
    }
    let mut off_the_curve = good.clone();
    off_the_curve.signature[7] ^= U256::ONE;
    chain.refuses(STRANGER, verifier, &verifyCall { certificate: off_the_curve }, "PrecompileRefused(address)").await;

    let too_many = Validators::new(192);
    let refused = chain.dev.deploy_verifier(NETWORK, &too_many.set).await;
    assert!(matches!(refused, Err(quorate_chain::dev::DevError::Reverted(_))), "{refused:?}");
}
