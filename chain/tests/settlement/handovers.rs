//! The verifier follows a chain of sets, and remembers roots.

use alloy_primitives::U256;
use quorate_chain::settlement::{bindings::CertificateVerifier::*, hand_over_call};
use quorate_proto::{Certificate, Claim, Kind};

use crate::{anvil::*, world::*};

fn handover(next: &Validators) -> Claim {
    let set = &next.set;
    Claim { kind: Kind::Validators, at: set.active_from() - 1, subject: word(set.id()), digest: set.hash() }
}

fn verify(certificate: &Certificate) -> verifyCall {
    verifyCall { certificate: certificate.try_into().unwrap() }
}

pub fn remembered(certificate: &Certificate) -> verifyRememberedCall {
    let Certificate { validators_hash, claim, proof, .. } = certificate;
    verifyRememberedCall { validatorsHash: *validators_hash, claim: claim.into(), proof: proof.clone() }
}

#[tokio::test]
async fn each_set_certifies_its_successor_and_then_only_the_past() {
    let chain = Anvil::start().await;
    let sets = [Validators::new(4), Validators::numbered(1, GENESIS, 7), Validators::numbered(2, GENESIS + DAY, 1)];
    let verifier = chain.dev.deploy_verifier(NETWORK, &sets[0].set).await.unwrap();
    let signed = |set: usize, at| sets[set].certify(&[claim(Kind::Round, at, 1)]);
    let hand_over =
        |by: usize, claim, next: &Validators| hand_over_call(&sets[by].certify(&[claim]), &next.set).unwrap();

    chain.run(STRANGER, verifier, &rememberCall { certificate: verify(&signed(0, GENESIS)).certificate }).await;
    chain.rpc.call(verifier, &remembered(&signed(0, GENESIS))).await.unwrap();
    chain.refuses(STRANGER, verifier, &verify(&signed(1, GENESIS)), "UnknownSet()").await;

    chain.run(STRANGER, verifier, &hand_over(0, handover(&sets[1]), &sets[1])).await;
    assert_eq!(chain.rpc.call(verifier, &latestSetHashCall {}).await.unwrap(), sets[1].set.hash());
    chain.refuses(STRANGER, verifier, &verify(&signed(0, GENESIS)), "AfterSet()").await;
    chain.refuses(STRANGER, verifier, &remembered(&signed(0, GENESIS)), "AfterSet()").await;
    chain.refuses(STRANGER, verifier, &verify(&signed(1, GENESIS - 1)), "BeforeSet()").await;

    // Set 0 cannot repeat its handover, or name set 2 with a time that is still its own.
    let rival = Validators::numbered(2, GENESIS, 1);
    for next in [&sets[1], &rival] {
        chain.refuses(STRANGER, verifier, &hand_over(0, handover(next), next), "NotTheHandover()").await;
    }
    chain.run(STRANGER, verifier, &hand_over(1, handover(&sets[2]), &sets[2])).await;
    assert_eq!(chain.rpc.call(verifier, &latestSetIdCall {}).await.unwrap(), 2);
    for (set, at) in [(0, GENESIS - 1), (1, GENESIS), (1, GENESIS + DAY - 1), (2, GENESIS + DAY)] {
        chain.rpc.call(verifier, &verify(&signed(set, at))).await.unwrap();
    }
}

#[tokio::test]
async fn a_handover_adds_exactly_the_certified_keys() {
    let (chain, old, new) = (Anvil::start().await, Validators::new(4), Validators::numbered(1, GENESIS, 4));
    let verifier = chain.dev.deploy_verifier(NETWORK, &old.set).await.unwrap();
    let right = handover(&new);
    for wrong in [
        Claim { kind: Kind::Round, ..right },
        Claim { at: right.at - 1, ..right },
        Claim { subject: word(2), ..right },
        Claim { digest: old.set.hash(), ..right },
    ] {
        let call = hand_over_call(&old.certify(&[wrong]), &new.set).unwrap();
        chain.refuses(STRANGER, verifier, &call, "NotTheHandover()").await;
    }
    let changed = |change: fn(&mut handOverCall)| {
        let mut call = hand_over_call(&old.certify(&[right]), &new.set).unwrap();
        change(&mut call);
        call
    };
    for (call, error) in [
        (changed(|call| call.certificate.signers[2] = 3), "BadSignature()"),
        (changed(|call| call.members.truncate(3)), "NotTheHandover()"),
        (changed(|call| call.members[0].ed25519Key = word(1)), "NotTheHandover()"),
        // It compresses to the certified bytes.
        (changed(|call| call.members[0].blsKey[3] ^= U256::ONE), "PrecompileRefused(address)"),
        (changed(|call| call.members[0].blsKey = [U256::ZERO; 4]), "KeyAtInfinity()"),
        (changed(|call| call.members.swap(0, 1)), "NotAscending(uint256)"),
        (changed(|call| call.members[1] = call.members[0].clone()), "NotAscending(uint256)"),
        (changed(|call| call.members.clear()), "SetSize()"),
    ] {
        chain.refuses(STRANGER, verifier, &call, error).await;
    }
    chain.run(STRANGER, verifier, &changed(|_| {})).await;
}

#[tokio::test]
async fn a_remembered_root_vouches_for_its_own_claims_and_for_no_signature() {
    let (chain, validators) = (Anvil::start().await, Validators::new(4));
    let verifier = chain.dev.deploy_verifier(NETWORK, &validators.set).await.unwrap();
    let [a, b, early] = [claim(Kind::Round, GENESIS, 1), claim(Kind::Round, GENESIS, 2), claim(Kind::Round, 0, 3)];
    let (first, second) = (validators.certify(&[a, b, early]), validators.certify(&[b, a, early]));
    let forged = verify(&Certificate { signers: vec![1, 2, 3], ..first.clone() });

    chain.refuses(STRANGER, verifier, &remembered(&second), "UnknownRoot()").await;
    let remember_forged = rememberCall { certificate: forged.certificate.clone() };
    chain.refuses(STRANGER, verifier, &remember_forged, "BadSignature()").await;
    chain.run(STRANGER, verifier, &rememberCall { certificate: verify(&first).certificate }).await;
    chain.rpc.call(verifier, &remembered(&second)).await.unwrap();

    chain.refuses(STRANGER, verifier, &remembered(&Certificate { claim: a, ..second }), "UnknownRoot()").await;
    chain.refuses(STRANGER, verifier, &remembered(&validators.certify(&[early, a, b])), "BeforeSet()").await;
    chain.refuses(STRANGER, verifier, &forged, "BadSignature()").await;
}
