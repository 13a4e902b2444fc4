//! The round duty.

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{Batch, ClaimKey};
use quorate_rules::{
    duties::{Action, Input, Intake, Report, Resume, Setback},
    necter::{execution::ExecRound, keys::Nonce},
    sealed::{
        examine::{Case, Hearing, Verdict},
        round::{Job, RoundState},
    },
};

use crate::validator::{NOW, Validator, epoch};

fn examining(validator: &mut Validator) -> Vec<(u64, Vec<u32>)> {
    validator.take(
        |action| if let Action::Examine { cursor, seqs, .. } = action { Some((*cursor, seqs.clone())) } else { None },
    )
}

fn executing(validator: &mut Validator) -> Vec<ClaimKey> {
    validator.take(|action| if let Action::Execute { key, .. } = action { Some(*key) } else { None })
}

/// Pulls a submission of fallback rounds, finds them valid, and gives their keys.
fn take_in(validator: &mut Validator, of: u64, rounds: u32, input: &Bytes) -> Vec<ClaimKey> {
    validator.pull(of, rounds, 0);
    let [(cursor, seqs)] = examining(validator).try_into().unwrap();
    let (function, module_address, input_hash, gas_limit) = (String::from("f"), B256::ZERO, B256::ZERO, 1);
    let job = Job { module_address, function: function.clone(), input: input.clone(), gas_limit };
    let round =
        ExecRound { function, gas_limit, input_hash, issued_at: 0, module_address, nonce: Nonce([0; 16].into()) };
    let valid = Verdict::Valid(Case { job, hearing: Hearing::Fallback(round) }.into());
    validator.step(Input::Examined { cursor, result: Ok(seqs.iter().map(|&seq| (seq, valid.clone())).collect()) });
    seqs.into_iter().map(|seq| epoch(of).slot(seq).key()).collect()
}

fn certify(validator: &mut Validator, of: u64, keys: &[ClaimKey]) {
    let claims = keys.iter().map(|key| key.claim(of * 3600, B256::ZERO)).collect();
    validator.step(Input::Certified(Batch::new(claims).unwrap()));
}

#[test]
fn pulling_pauses_at_32768_open_rounds_or_256_mib_and_goes_on_when_there_is_room() {
    for (rounds, bytes, pulled) in [(1024, 0, 32), (1, 16 << 20, 16)] {
        let mut validator = Validator::new(1, Resume::default());
        assert_eq!((validator.pull_all(NOW, rounds, bytes), examining(&mut validator).len()), (pulled, 4));
        certify(&mut validator, NOW, &[epoch(NOW).slot(0).key()]);
        assert_eq!(validator.pull_all(NOW, rounds, bytes), 1);
    }
}

#[test]
fn rounds_that_peers_certify_do_not_pile_up_behind_stuck_workers() {
    let (mut validator, input) = (Validator::new(1, Resume::default()), Bytes::from(vec![1]));
    take_in(&mut validator, NOW, 100, &Bytes::new());
    assert_eq!(executing(&mut validator).len(), 64);
    let keys = take_in(&mut validator, NOW, 100, &input);
    assert!(!input.is_unique());
    certify(&mut validator, NOW, &keys);
    assert!(input.is_unique());
}

#[test]
fn a_returning_validator_serves_the_open_epoch_first() {
    let intake = |cursor| Intake { cursor, epoch: epoch(NOW - 9 + cursor), seqs: vec![0], bytes: 0 };
    let resume = Resume { next_cursor: 10, open: (0..10).map(intake).collect(), ..Resume::default() };
    let first = examining(&mut Validator::new(1, resume));
    assert_eq!(Vec::from_iter(first.into_iter().map(|(cursor, _)| cursor)), [9, 8, 7, 6]);

    let mut validator = Validator::new(1, Resume::default());
    let old = take_in(&mut validator, NOW - 5, 100, &Bytes::new());
    assert_eq!(executing(&mut validator), old[..8]);
    let open = take_in(&mut validator, NOW, 100, &Bytes::new());
    assert_eq!(executing(&mut validator), open[..56]);
    validator.step(Input::Executed { key: old[0], result: Err(Setback::Final(String::new())) });
    assert_eq!(executing(&mut validator), [open[56]]);
}

#[test]
fn an_overdue_round_fails_only_once_peers_have_stopped_bringing_old_certificates() {
    let (mut validator, later) = (Validator::new(1, Resume::default()), (NOW + 25) * 3600);
    let keys = take_in(&mut validator, NOW, 2, &Bytes::new());
    assert_eq!(validator.head(later).wait(29_000).head(later).reports(), []);
    certify(&mut validator, NOW, &keys[..1]);
    assert_eq!(validator.wait(29_000).head(later).reports(), []);
    let reports = validator.wait(1000).head(later).reports();
    assert!(matches!(reports[..], [Report::RoundFailed { slot, .. }] if slot.key() == keys[1]));
}

#[test]
fn rounds_that_are_overdue_when_we_meet_them_take_no_room_and_no_work() {
    let mut validator = Validator::new(1, Resume::default());
    (0..100).for_each(|cursor| assert_eq!(validator.pull(NOW - 25, 1024, 0), Some(cursor)));
    assert_eq!(
        (examining(&mut validator), validator.reports(), validator.duties.status().open_rounds),
        (vec![], vec![], 0)
    );
    let state = |validator: &mut Validator| validator.duties.round_state(&epoch(NOW - 25).slot(0).key(), 0);
    assert_eq!([state(validator.wait(29_000)), state(validator.wait(1000))], [Some(RoundState::Pending), None]);
}
