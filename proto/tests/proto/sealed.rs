//! The Hub's sealed documents.

use alloy_primitives::{Address, B256};
use bytes::Bytes;
use quorate_proto::{
    sealed::{Close, Document, Proposal, Submission},
    wallet::Wallet,
};

use crate::validators::NETWORK;

fn sealed() -> (Proposal, Bytes, Address) {
    let hub = Wallet::from_secret(B256::repeat_byte(3)).unwrap();
    let proposal = Proposal { epoch: 24, bindings: vec![5; 64].into(), ..Proposal::default() };
    (proposal.clone(), proposal.seal(NETWORK, &hub), hub.address())
}

#[test]
fn a_seal_holds_for_one_hub_one_network_and_one_kind_of_document() {
    let (proposal, bytes, hub) = sealed();
    assert_eq!(Proposal::open(&bytes, NETWORK, hub).as_ref(), Ok(&proposal));
    assert_eq!(Proposal::reopen(&bytes), Ok(proposal));
    assert!(Proposal::open(&bytes, NETWORK, Address::ZERO).is_err());
    assert!(Proposal::open(&bytes, B256::ZERO, hub).is_err());

    // An empty document decodes as either kind, so only the tag tells them apart.
    let wallet = Wallet::from_secret(B256::repeat_byte(3)).unwrap();
    assert!(Submission::open(&Submission::default().seal(NETWORK, &wallet), NETWORK, hub).is_ok());
    assert!(Submission::open(&Proposal::default().seal(NETWORK, &wallet), NETWORK, hub).is_err());
}

#[test]
fn nobody_but_the_hub_can_make_a_second_sealing() {
    let (_, bytes, hub) = sealed();
    let refused = |changed: Vec<u8>| Proposal::open(&changed.into(), NETWORK, hub).is_err();
    for at in 0..bytes.len() {
        let mut flipped = bytes.to_vec();
        flipped[at] ^= 1 << (at % 8);
        assert!(refused(flipped) && refused(bytes[..at].to_vec()), "byte {at}");
    }
    assert!(refused([&bytes[..], &[0x78, 1]].concat()), "an unknown field");
    assert!(refused(bytes.repeat(2)), "every field twice");
}

#[test]
fn binding_hashes_come_whole() {
    let (proposal, ..) = sealed();
    assert_eq!(proposal.binding_hashes(), Ok(vec![B256::repeat_byte(5); 2]));
    assert!(Proposal { bindings: vec![5; 33].into(), ..proposal }.binding_hashes().is_err());
    let close = Close { submissions: vec![6; 64].into(), ..Close::default() };
    assert_eq!(close.submission_hashes(), Ok(vec![B256::repeat_byte(6); 2]));
}
