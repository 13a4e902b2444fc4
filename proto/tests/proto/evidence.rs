//! Evidence against a validator and against the Hub.

use alloy_primitives::B256;
use quorate_proto::{
    Batch, Claim, Version, bls,
    evidence::{DocumentKind, DoubleSealing, DoubleSigning, SignedClaim, Unproven},
    sealed::{Close, Document, Proposal, Round, Submission},
    wallet::Wallet,
};

use crate::validators::{NETWORK, Validators, claim, infinity};

#[test]
fn only_two_digests_for_one_subject_signed_by_one_key_convict_it() {
    let validators = Validators::new(4);
    let signed = |signer: usize, claim: Claim| {
        let batch = Batch::new(vec![claim, self::claim(9)]).unwrap();
        let signature = validators.identities[signer].sign_root(NETWORK, validators.set.hash(), batch.root());
        SignedClaim::new(claim, &batch, signature).unwrap()
    };
    let verdict = |first, second| {
        DoubleSigning {
            v: Version,
            network_id: NETWORK,
            validators_hash: validators.set.hash(),
            signer: 1,
            first,
            second,
        }
        .verify(NETWORK, &validators.set)
    };
    let other = |seq| Claim { digest: B256::ZERO, ..claim(seq) };
    assert_eq!(verdict(signed(1, claim(0)), signed(1, other(0))), Ok(()));
    assert_eq!(verdict(signed(1, claim(0)), signed(1, claim(0))), Err(Unproven::NoConflict));
    assert_eq!(verdict(signed(1, claim(0)), signed(1, other(1))), Err(Unproven::NoConflict));
    assert_eq!(verdict(signed(1, claim(0)), signed(2, other(0))), Err(Unproven::Signature("second")));

    // The two signatures add up to the right sum, and neither holds alone.
    let (first, second) = (signed(1, claim(0)), signed(1, other(0)));
    let points = [first.signature, second.signature].map(|bytes| bls::Signature::from_bytes(&bytes.0).unwrap());
    let signature = bls::Signature::sum(&points).unwrap().to_bytes();
    let shifted = verdict(SignedClaim { signature, ..first }, SignedClaim { signature: infinity(), ..second });
    assert_eq!(shifted, Err(Unproven::Signature("first")));
}

fn verdict<D: Document>(document: DocumentKind, first: D, second: D) -> Result<String, Unproven> {
    let hub = Wallet::from_secret(B256::repeat_byte(3)).unwrap();
    let [first, second] = [first, second].map(|document| document.seal(NETWORK, &hub).into());
    DoubleSealing { v: Version, document, first, second }.verify(NETWORK, hub.address())
}

#[test]
fn the_hub_is_convicted_only_for_two_documents_of_one_epoch_cursor_or_slot() {
    let none = Err(Unproven::NoConflict);
    let proposal = |epoch, hash: u8| Proposal { epoch, set_hash: vec![hash].into(), ..Proposal::default() };
    let proposals = |first, second| verdict(DocumentKind::Proposal, first, second);
    assert_eq!(proposals(proposal(4, 0), proposal(4, 1)).unwrap(), "the proposal for epoch 4 of project 0x");
    assert_eq!(
        [proposals(proposal(4, 0), proposal(5, 1)), proposals(proposal(4, 0), proposal(4, 0))],
        [none.clone(), none.clone()]
    );

    let submission = |cursor, epoch, seq| Submission {
        cursor,
        epoch,
        rounds: vec![Round { seq, ..Round::default() }],
        ..Submission::default()
    };
    let submissions = |second| verdict(DocumentKind::Submission, submission(0, 4, 7), second);
    assert_eq!(submissions(submission(0, 5, 8)).unwrap(), "submission 0");
    assert_eq!(submissions(submission(1, 4, 7)).unwrap(), "round 7 of epoch 4 of project 0x");
    assert_eq!([submissions(submission(1, 4, 8)), submissions(submission(1, 5, 7))], [none.clone(), none.clone()]);

    let close = |cursor, epoch| Close { cursor, epoch, ..Close::default() };
    let closes = |second| verdict(DocumentKind::Close, close(0, 4), second);
    assert_eq!(
        [closes(close(1, 4)).unwrap(), closes(close(0, 5)).unwrap()],
        ["the close of epoch 4 of project 0x", "close 0"]
    );
    assert_eq!(closes(close(1, 5)), none);
    assert!(matches!(verdict(DocumentKind::Proposal, close(0, 4), close(1, 4)), Err(Unproven::Document(_))));
}
