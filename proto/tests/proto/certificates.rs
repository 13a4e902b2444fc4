//! Certificates, and each reason to reject one.

use alloy_primitives::B256;
use quorate_proto::{Certificate, CertifiedBatch, Claim, Kind, Lineage, Rejection};
use serde_json::json;

use crate::validators::{ACTIVE_FROM, NETWORK, Validators, claim, infinity};

fn sample(validators: &Validators) -> Certificate {
    validators.certify((0..5).map(claim).collect(), &[0, 1, 3]).certificate(NETWORK, &claim(2)).unwrap()
}

#[test]
fn any_quorum_certifies_and_one_signer_fewer_does_not() {
    for (n, quorum) in [(1, 1), (2, 2), (3, 3), (4, 3), (5, 4), (6, 5), (7, 5)] {
        let validators = Validators::new(n);
        for subset in 1..1_u32 << n {
            let signers: Vec<_> = (0..n.into()).filter(|signer| subset >> signer & 1 == 1).collect();
            let short = Rejection::NoQuorum { signers: signers.len(), quorum };
            let expected = if signers.len() >= quorum { Ok(()) } else { Err(short) };
            assert_eq!(validators.certify(vec![claim(0)], &signers).verify(NETWORK, &validators.set), expected);
        }
    }
}

#[test]
fn a_batch_certifies_each_of_its_claims_and_survives_the_wire() {
    let validators = Validators::new(4);
    let certified = validators.certify((0..7).map(claim).collect(), &[1, 2, 3]);
    assert_eq!(CertifiedBatch::from_wire(&certified.to_wire()).as_ref(), Ok(&certified));
    for seq in 0..7 {
        assert_eq!(certified.certificate(NETWORK, &claim(seq)).unwrap().verify(NETWORK, &validators.set), Ok(()));
    }
    assert_eq!(certified.certificate(NETWORK, &claim(7)), None);
}

#[test]
fn each_change_is_rejected_even_after_the_original_was_accepted() {
    type Change = fn(&mut Certificate);
    let changes: [(Change, Rejection); 14] = [
        (|c| c.network_id = B256::ZERO, Rejection::OtherNetwork(B256::ZERO)),
        (|c| c.validators_hash = B256::ZERO, Rejection::UnknownSet(B256::ZERO)),
        (|c| c.claim.at -= 1, Rejection::BeforeSet { at: ACTIVE_FROM - 1, active_from: ACTIVE_FROM }),
        (|c| c.signers = vec![1, 0, 3], Rejection::SignerOrder),
        (|c| c.signers = vec![0, 1, 1], Rejection::SignerOrder),
        (|c| c.signers = vec![0, 1, 4], Rejection::UnknownSigner(4)),
        (|c| c.signers = vec![0, 1, 2], Rejection::Signature),
        (|c| c.claim.at += 1, Rejection::Signature),
        (|c| c.claim.kind = Kind::Snapshot, Rejection::Signature),
        (|c| c.claim.subject = B256::ZERO, Rejection::Signature),
        (|c| c.claim.digest = B256::ZERO, Rejection::Signature),
        (|c| c.proof.clear(), Rejection::Signature),
        (|c| c.signature = infinity(), Rejection::Signature),
        (|c| c.signature[95] ^= 1, Rejection::Signature),
    ];
    let validators = Validators::new(4);
    let (original, mut verifier) = (sample(&validators), Lineage::new(NETWORK, validators.set.clone()));
    assert_eq!(verifier.verify(&original), Ok(()));
    for (change, rejection) in changes {
        let mut changed = original.clone();
        change(&mut changed);
        // Twice, since a failure must not be remembered as a success.
        assert_eq!([verifier.verify(&changed), verifier.verify(&changed)], [Err(rejection.clone()), Err(rejection)]);
    }
}

#[test]
fn a_signature_does_not_carry_over_to_another_network() {
    let validators = Validators::new(4);
    let moved = Certificate { network_id: B256::ZERO, ..sample(&validators) };
    assert_eq!(moved.verify(B256::ZERO, &validators.set), Err(Rejection::Signature));
}

#[test]
fn one_claim_from_before_the_set_spoils_its_batch() {
    let validators = Validators::new(1);
    let certified = validators.certify(vec![claim(0), Claim { at: 0, ..claim(1) }], &[0]);
    assert_eq!(
        certified.verify(NETWORK, &validators.set),
        Err(Rejection::BeforeSet { at: 0, active_from: ACTIVE_FROM })
    );
}

#[test]
fn json_has_one_version_and_no_other_keys() {
    let certificate = sample(&Validators::new(4));
    assert_eq!(json!(certificate)["claim"]["kind"], "round");
    assert_eq!(serde_json::from_value::<Certificate>(json!(certificate)).unwrap(), certificate);
    for (key, value) in [("v", json!(2)), ("extra", json!(1)), ("signers", json!([-1])), ("signature", json!("0x00"))] {
        let mut changed = json!(certificate);
        changed[key] = value;
        assert!(serde_json::from_value::<Certificate>(changed).is_err(), "{key}");
    }
}
