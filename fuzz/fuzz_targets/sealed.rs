//! What the Hub seals. The first byte picks the kind, and the rest is sealed here, so that it gets past the seal check.
#![no_main]

use std::{fmt::Debug, sync::LazyLock};

use alloy_primitives::{B256, keccak256};
use bytes::Bytes;
use libfuzzer_sys::fuzz_target;
use prost::Message;
use quorate::archive::epoch_of;
use quorate_fuzz::{SAMPLE, seed};
use quorate_proto::{
    hash_parts,
    sealed::{Close, Document, Pause, Proposal, Round, Sealed, Submission, document_hash, round::Route},
    to_bytes,
    wallet::Wallet,
};
use quorate_rules::{
    necter::{canon, canon::Canonical, pause::pause_message},
    sealed::{
        body::{RoundBody, is_body_of},
        close::{Closing, Obstacle},
        examine::{Verdict, examine},
        reputations::Reputations,
        round::{Form, SealedRound, ballots, write_vote},
    },
};

static HUB: LazyLock<Wallet> = LazyLock::new(|| Wallet::from_secret(B256::repeat_byte(1)).unwrap());

fuzz_target!(init: seed("sealed", seeds()), |data: &[u8]| match data {
    [0, envelope @ ..] => check_envelope(&to_bytes(envelope)),
    [1, document @ ..] => open(document).iter().for_each(check_proposal),
    [2, document @ ..] => open(document).iter().for_each(check_submission),
    [3, document @ ..] => open(document).iter().for_each(|close| check_close(close, &SAMPLE.submission)),
    _ => {}
});

fn check_envelope(sealed: &Bytes) {
    let (network_id, hub) = (SAMPLE.network.id(), SAMPLE.network.hub().unwrap().address);
    if Submission::open(sealed, network_id, hub).is_ok() {
        assert_eq!(document_hash(sealed), document_hash(&SAMPLE.round.submission.0), "a forged seal");
        assert!(Close::open(sealed, network_id, hub).is_err(), "a seal holds for one kind");
    }
}

fn open<D: Document + PartialEq + Debug>(document: &[u8]) -> Option<D> {
    let signature = to_bytes(HUB.sign_digest(hash_parts(&[D::TAG, &[0; 32], document])));
    let sealed = Bytes::from(Sealed { document: to_bytes(document), signature }.encode_to_vec());
    let opened = D::open(&sealed, B256::ZERO, HUB.address()).ok();
    assert_eq!(opened, D::reopen(&sealed).ok());
    assert_eq!(document_hash(&sealed), Ok(keccak256(document)));
    opened
}

fn check_proposal(proposal: &Proposal) {
    assert!(proposal.binding_hashes().ok().is_none_or(|hashes| hashes.concat() == proposal.bindings));
    proposal.pauses.iter().for_each(|pause| drop(pause_message(B256::ZERO, pause)));
}

fn check_submission(submission: &Submission) {
    let Ok(epoch) = epoch_of(submission) else { return };
    let read =
        submission.rounds.iter().filter_map(|round| SealedRound::read(epoch.project_id, epoch.epoch, round).ok());
    let (rounds, length): (Vec<_>, _) = (read.collect(), SAMPLE.epoch.consensus.work.epoch_secs);
    for (round, verdict) in rounds.iter().zip(examine(&rounds, length, Some(&SAMPLE.epoch))) {
        let alone = examine(std::slice::from_ref(round), length, Some(&SAMPLE.epoch)).remove(0);
        assert_eq!(format!("{verdict:?}"), format!("{alone:?}"), "a round's verdict does not depend on its company");
        let Form::Committee { task, transcript } = &round.form else { continue };
        let cast = ballots(task, transcript);
        assert!(cast.iter().all(|ballot| transcript.votes.contains(&write_vote(ballot))));
        let Verdict::Valid(case) = verdict else { continue };
        assert!(round.round_id == SAMPLE.round.round_id || case.body(None).is_none(), "agreement that nobody signed");
        for body in cast.into_iter().filter_map(|ballot| case.body(Some(ballot.receipt))) {
            assert!(is_body_of(&round.slot.key().claim(0, body.digest()), &body.canonical()));
        }
    }
    check_close(&close_of(submission), submission);
}

fn check_close(close: &Close, submission: &Submission) {
    assert!(close.submission_hashes().ok().is_none_or(|hashes| hashes.concat() == close.submissions));
    let Ok(mut closing) = Closing::new(close) else { return };
    let body: RoundBody = serde_json::from_str(SAMPLE.round.result.body.get()).unwrap();
    if closing.add::<Obstacle>(submission, Some(&SAMPLE.epoch), |_| Ok(Some(body.clone()))).is_ok() {
        for derived in closing.finish(1, &SAMPLE.epoch.consensus, Reputations::default()).claims {
            assert!(is_body_of(&derived.claim, &derived.body));
            assert_eq!(canon::encode(&canon::parse(&derived.body).unwrap()).unwrap(), derived.body);
        }
    }
}

fn close_of(submission: &Submission) -> Close {
    Close { project_id: submission.project_id.clone(), epoch: submission.epoch, ..Close::default() }
}

fn seeds() -> Vec<Vec<u8>> {
    let (real, hash) = (&SAMPLE.submission, to_bytes(SAMPLE.epoch.roster.set_hash));
    let fallback = Round { seq: 9, route: Some(Route::FallbackNonce(to_bytes([1; 16]))), ..real.rounds[0].clone() };
    let mixed = Submission { rounds: [&real.rounds[..], &[fallback]].concat(), ..real.clone() };
    let proposal = Proposal {
        project_id: real.project_id.clone(),
        epoch: real.epoch,
        set_hash: hash.clone(),
        bindings: SAMPLE.epoch.roster.snapshot.entries.iter().flat_map(|entry| entry.binding_hash.0).collect(),
        pauses: vec![Pause { subscription_id: hash.clone(), last_epoch: real.epoch, ..Pause::default() }],
        reputation_epoch: Some(real.epoch - 2),
    };
    let close = Close { submissions: hash, unpaid: vec![7, 9], reputation_epoch: Some(1), ..close_of(real) };
    let documents = [
        (0, SAMPLE.round.submission.0.to_vec()),
        (1, proposal.encode_to_vec()),
        (2, real.encode_to_vec()),
        (2, mixed.encode_to_vec()),
        (3, close.encode_to_vec()),
    ];
    documents.map(|(kind, document)| [vec![kind], document].concat()).into()
}
