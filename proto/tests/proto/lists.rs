use alloy_primitives::B256;
use bytes::Bytes;
use prost::Message;
use quorate_proto::{
    MAX_BATCH_CLAIMS, MAX_DOCUMENT_ITEMS, MAX_MEMBERS, MAX_RESPONSE_ITEMS, Malformed,
    sealed::{Committee, Document, Proposal, Round, Submission, round::Route},
    wallet::Wallet,
    wire::{BatchWithBodies, Claims, Endorsements, JournalPage, Response, Seals, SignedBatch, response::Answer},
};

fn empty<T: Default + Clone>(count: usize) -> Vec<T> {
    vec![T::default(); count]
}

fn read(answer: Answer) -> Result<(), Malformed> {
    Response::read(Response { answer: Some(answer) }.encode_to_vec().into()).map(drop)
}

fn open<D: Document>(document: D) -> Result<(), Malformed> {
    let hub = Wallet::from_secret(B256::repeat_byte(1)).unwrap();
    D::open(&document.seal(B256::ZERO, &hub), B256::ZERO, hub.address()).map(drop)
}

#[track_caller]
fn holds_just(most: usize, with_items: impl Fn(usize) -> Result<(), Malformed>) {
    assert_eq!(with_items(most), Ok(()));
    assert!(with_items(most + 1).unwrap_err().0.contains("items in its lists"));
}

fn batch(signed: SignedBatch, bodies: Vec<Bytes>) -> Result<(), Malformed> {
    read(Answer::Batch(BatchWithBodies { batch: Some(signed), bodies }))
}

#[test]
fn every_list_in_a_response_is_counted_and_the_fullest_batch_fits() {
    // The messages around a list count too.
    let most = MAX_RESPONSE_ITEMS - 1;
    holds_just(most, |count| read(Answer::Journal(JournalPage { roots: empty(count), next: None })));
    holds_just(most, |count| read(Answer::Claims(Claims { claims: empty(count) })));
    holds_just(most, |count| read(Answer::Endorsements(Endorsements { endorsements: empty(count) })));
    holds_just(most, |count| read(Answer::Seals(Seals { seals: empty(count) })));
    holds_just(most - 1, |count| batch(SignedBatch::default(), empty(count)));
    holds_just(most - 1, |count| batch(SignedBatch { claims: empty(count), ..Default::default() }, Vec::new()));
    holds_just(most - 1, |count| batch(SignedBatch { signers: empty(count), ..Default::default() }, Vec::new()));

    let (claims, signers) = (empty(MAX_BATCH_CLAIMS), (0..MAX_MEMBERS as u32).collect());
    assert_eq!(batch(SignedBatch { claims, signers, ..Default::default() }, empty(MAX_BATCH_CLAIMS)), Ok(()));
}

#[test]
fn every_list_of_messages_in_a_sealed_document_is_counted() {
    let of_rounds = |rounds| open(Submission { rounds, ..Default::default() });
    let of_committee = |one| of_rounds(vec![Round { route: Some(Route::Committee(one)), ..Default::default() }]);
    holds_just(MAX_DOCUMENT_ITEMS, |count| open(Proposal { pauses: empty(count), ..Default::default() }));
    holds_just(MAX_DOCUMENT_ITEMS, |count| of_rounds(empty(count)));
    holds_just(MAX_DOCUMENT_ITEMS - 2, |count| of_committee(Committee { offers: empty(count), ..Default::default() }));
    holds_just(MAX_DOCUMENT_ITEMS - 2, |count| of_committee(Committee { votes: empty(count), ..Default::default() }));
}
