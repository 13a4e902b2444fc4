//! From a sealed submission of clean rounds to the root over their claims. No audit, BLS signature, socket or disk.

use std::collections::HashMap;

use alloy_primitives::{B256, keccak256};
use bytes::Bytes;
use quorate_proto::{
    Batch, Version,
    ed25519::{self, NodeKey, PublicKey, Signature},
    sealed::{Committee, Document, Offer, Round, Submission, offer::Answer, round::Route},
    to_bytes,
    wallet::Wallet,
};
use quorate_rules::{
    necter::{
        canon::Canonical,
        keys::Purpose,
        receipt::{Effects, Receipt},
        task::Task,
        vote::{Ballot, task_round_message},
    },
    sealed::{
        body::RoundBody,
        examine::{CertifiedEpoch, Verdict, examine},
        lease::answer_message,
        round::{SealedRound, write_vote},
    },
};
use rand::{RngExt, rngs::StdRng};

use crate::{
    miners::{Miners, PROJECT_ID},
    quorum::NETWORK_ID,
    row::{MICROS, Row},
    timing::side_by_side,
};

const ROUNDS: u32 = 256;
pub const VOTERS: usize = 7;

/// A round as the Hub seals it, with each signature in it and the receipt that all voted for.
pub struct Played {
    pub round: Round,
    signatures: Vec<(PublicKey, String, Signature)>,
    receipt_hash: B256,
}

pub fn measure(rng: &mut StdRng, miners: &Miners, certified: &CertifiedEpoch) -> Row {
    let (epoch, epoch_length) = (certified.roster.snapshot.epoch, certified.roster.snapshot.epoch_secs);
    let keys = miners.keys.iter().map(|key| (key.public_key(), key)).collect();
    let played: Vec<_> = (0..ROUNDS).map(|seq| play(rng, &keys, certified, seq)).collect();
    let hub = Wallet::from_secret(B256::new(rng.random())).expect("a random scalar");
    let rounds = played.iter().map(|played| played.round.clone()).collect();
    let sealed = Submission { cursor: 0, project_id: to_bytes(PROJECT_ID), epoch, rounds }.seal(NETWORK_ID, &hub);
    let hub = hub.address();

    let derive = || {
        let submission = Submission::open(&sealed, NETWORK_ID, hub).ok()?;
        let read = submission.rounds.iter().map(|round| SealedRound::read(PROJECT_ID, epoch, round).ok());
        let rounds: Vec<_> = read.collect::<Option<_>>()?;
        let (mut claims, mut bodies) = (Vec::new(), Vec::new());
        for (round, verdict) in rounds.iter().zip(examine(&rounds, epoch_length, Some(certified))) {
            let Verdict::Valid(case) = verdict else { return None };
            let body = case.body(None)?;
            claims.push(round.slot.key().claim(epoch_length.start(epoch), body.digest()));
            bodies.push(body.canonical());
        }
        Some((Batch::new(claims)?, bodies))
    };
    let singly =
        || played.iter().flat_map(|played| &played.signatures).all(|(key, text, by)| ed25519::verify(key, text, by));
    let (ours, baseline) = side_by_side(9, derive, singly);

    let (batch, bodies) = ours.result.expect("every round is clean");
    assert!(baseline.result && batch.claims().len() == played.len());
    for (body, played) in bodies.iter().zip(&played) {
        let Ok(RoundBody::Committee(finality)) = serde_json::from_slice(body) else { panic!("no finality record") };
        assert_eq!((finality.receipt_hash, finality.voters.len()), (played.receipt_hash, VOTERS));
    }
    Row::new("round-to-claim", MICROS, (ours.time / ROUNDS, baseline.time / ROUNDS), "Its 21 signatures checked singly")
}

pub fn play(rng: &mut StdRng, keys: &HashMap<PublicKey, &NodeKey>, certified: &CertifiedEpoch, seq: u32) -> Played {
    let CertifiedEpoch { roster, consensus } = certified;
    let input = Bytes::copy_from_slice(&rng.random::<[u8; 32]>());
    let task = Task {
        consensus_hash: roster.snapshot.consensus_hash,
        epoch: roster.snapshot.epoch,
        function: consensus.work.functions[0].clone(),
        gas_limit: consensus.work.max_gas_limit,
        input_hash: keccak256(&input),
        issued_at: consensus.work.epoch_secs.start(roster.snapshot.epoch),
        module_address: consensus.modules.worker,
        project_id: PROJECT_ID,
        seq: seq.into(),
        set_hash: roster.set_hash,
        v: Version,
    };
    let effects = Effects { success: true, gas_used: 1200, output: seq.to_string(), events: vec![] };
    let (round_id, receipt) = (task.round_id(), Receipt::new(task.module_address, &task.function, &input, &effects));
    let (receipt_hash, acceptance) = (receipt.hash(), answer_message(&round_id, Answer::Accepted));
    let (mut offers, mut votes, mut signatures) = (Vec::new(), Vec::new(), Vec::new());
    for (position, entry) in (0..).zip(roster.members(&roster.draw(task.seq))).take(VOTERS) {
        let key = keys[&entry.node_key];
        let (lease, ballot) =
            (key.sign(&acceptance), Ballot::sign(key, &round_id, position, entry.payout_address, receipt.clone()));
        offers.push(Offer {
            position,
            answer: Answer::Accepted.into(),
            signature: to_bytes(lease),
            ..Offer::default()
        });
        votes.push(write_vote(&ballot));
        signatures.extend([
            (entry.node_key, acceptance.clone(), lease),
            (entry.node_key, Purpose::Receipt.message(receipt_hash), ballot.signature),
            (entry.node_key, task_round_message(&round_id, receipt_hash, entry.payout_address), ballot.round_signature),
        ]);
    }
    let (consensus_hash, set_hash) = (to_bytes(task.consensus_hash), to_bytes(task.set_hash));
    let round = Round {
        seq,
        module_address: to_bytes(task.module_address),
        function: task.function,
        input,
        gas_limit: task.gas_limit,
        issued_at: task.issued_at,
        route: Some(Route::Committee(Committee { consensus_hash, set_hash, offers, votes })),
    };
    Played { round, signatures, receipt_hash }
}
