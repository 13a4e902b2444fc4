//! What peers send. The same bytes are read as an attestation, a request and a response.
#![no_main]

use std::sync::LazyLock;

use alloy_primitives::B256;
use bytes::Bytes;
use libfuzzer_sys::fuzz_target;
use prost::Message;
use quorate::audit::bundle::Certified;
use quorate_fuzz::{SAMPLE, seed};
use quorate_proto::{
    Attestation, Batch, CertifiedBatch, Claim, Identity, MAX_RESPONSE_ITEMS, ValidatorSet,
    bls::SecretKey,
    to_bytes,
    wire::{self, Request, Response, request::Query, response::Answer},
};
use quorate_rules::sealed::body::is_body_of;

static SIGNER: LazyLock<(ValidatorSet, Vec<u8>)> = LazyLock::new(|| {
    let identity = Identity::new(SecretKey::from_seed(&[1; 32]).unwrap());
    let (set, root) = (ValidatorSet::new(0, 0, vec![identity.member()]).unwrap(), B256::repeat_byte(7));
    let attestation = Attestation { signer: 0, root, signature: identity.sign_root(B256::ZERO, set.hash(), root) };
    let sent = attestation.encode(B256::ZERO, &set, identity.node_key(), 300);
    (set, sent)
});

fuzz_target!(init: seed("wire", seeds()), |data: &[u8]| {
    let is_authentic = Attestation::authenticate(data, B256::ZERO, &SIGNER.0).is_ok();
    assert_eq!(is_authentic, data == SIGNER.1, "an attestation has one encoding, and only its signer can make it");

    if let Ok(Request { query: Some(Query::Endorsements(claim)) }) = Request::decode(data) {
        assert!(Claim::try_from(&claim).ok().is_none_or(|read| wire::Claim::from(&read) == claim));
    }

    let response = Response::read(to_bytes(data)).ok();
    if data.len() <= MAX_RESPONSE_ITEMS {
        assert_eq!(response, Response::decode(data).ok(), "counting items refuses only what has too many");
    }
    match response.and_then(|response| response.answer) {
        Some(Answer::Claims(claims)) => check_claims(&claims.claims),
        Some(Answer::Batch(wire::BatchWithBodies { batch: Some(signed), bodies })) => check_batch(&signed, &bodies),
        _ => {}
    }
});

fn check_claims(claims: &[wire::Claim]) {
    let Ok(batch) = Batch::from_wire(claims) else { return };
    assert_eq!(batch.to_wire(), claims);
    let reversed = Batch::new(batch.claims().iter().rev().copied().collect()).unwrap();
    assert_eq!(reversed.root(), batch.root());
}

fn check_batch(signed: &wire::SignedBatch, bodies: &[Bytes]) {
    let Ok(certified) = CertifiedBatch::from_wire(signed) else { return };
    assert_eq!(certified.to_wire(), *signed);
    let (network, claims) = (&SAMPLE.network, certified.batch.claims());
    assert_eq!(certified.certificate(network.id(), &claims[0]).unwrap().root(), certified.batch.root());
    let holds = certified.verify(network.id(), &network.validators).is_ok();
    for (claim, body) in claims.iter().zip(bodies) {
        let real = real().into_iter().find(|real| real.certificate.claim == *claim);
        assert_eq!(is_body_of(claim, body) && real.is_some(), real.is_some_and(|real| real.body.get() == body));
    }
    let is_real = |claim: &Claim| {
        real().iter().any(|real| (real.certificate.claim, &real.certificate.signers) == (*claim, &certified.signers))
    };
    assert!(!holds || claims.iter().all(is_real), "a forged certificate");
}

fn real() -> [&'static Certified; 2] {
    [&SAMPLE.snapshot, &SAMPLE.round.result]
}

fn seeds() -> Vec<Vec<u8>> {
    let claims: Vec<wire::Claim> = real().iter().map(|real| (&real.certificate.claim).into()).collect();
    let batch = |Certified { body, certificate }: &Certified| {
        let (validators_hash, signature) = (certificate.validators_hash, certificate.signature);
        let (batch, signers) = (Batch::new(vec![certificate.claim]).unwrap(), certificate.signers.clone());
        let certified = CertifiedBatch { batch, validators_hash, signers, signature };
        certified.verify(SAMPLE.network.id(), &SAMPLE.network.validators).expect("a sample's batch is its one claim");
        Answer::Batch(wire::BatchWithBodies { batch: Some(certified.to_wire()), bodies: vec![to_bytes(body.get())] })
    };
    let root = to_bytes(SAMPLE.snapshot.certificate.root());
    let others = [
        Answer::Claims(wire::Claims { claims: claims.clone() }),
        Answer::Journal(wire::JournalPage { roots: vec![root], next: Some(wire::JournalCursor { id: 9, next: 1 }) }),
        Answer::Sealed(SAMPLE.round.submission.0.clone()),
    ];
    let responses = real().map(batch).into_iter().chain(others).map(|answer| Response { answer: Some(answer) });
    let request = Request { query: Some(Query::Endorsements(claims[0].clone())) };
    responses.map(|response| response.encode_to_vec()).chain([request.encode_to_vec(), SIGNER.1.clone()]).collect()
}
