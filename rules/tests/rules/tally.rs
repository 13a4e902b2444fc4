//! Tasks, votes, the tally and the finality record.

use alloy_primitives::{Address, B256};
use quorate_proto::word;
use quorate_rules::necter::{
    Code,
    audit::is_sampled,
    canon::Canonical,
    finality::{Finality, FinalityVote, finalized},
    receipt::Receipt,
    tally::Poll,
    task::Task,
    vote::{Ballot, Position, TaskVote},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::world::{EPOCH, Round, consensus, node, validator_keys};

#[test]
fn a_task_must_fit_its_epoch_and_its_project() {
    let original = Round::new(0).task;
    let verdict = |change: fn(&mut Task)| {
        let mut task = original.clone();
        change(&mut task);
        task.validate(&consensus(), original.consensus_hash, original.set_hash).map_err(|invalid| invalid.code)
    };
    assert_eq!(verdict(|task| (task.issued_at, task.seq) = (task.issued_at + 3599, u32::MAX.into())), Ok(()));
    let breaks: [fn(&mut Task); 9] = [
        |task| task.issued_at -= 1,
        |task| task.issued_at += 3600,
        |task| task.function.push('s'),
        |task| task.gas_limit = 0,
        |task| task.gas_limit += 1,
        |task| task.module_address = B256::ZERO,
        |task| task.consensus_hash = B256::ZERO,
        |task| task.set_hash = B256::ZERO,
        |task| task.seq = 1 << 32,
    ];
    assert_eq!(breaks.map(verdict), [Err(Code::InvalidTask); 9]);
}

#[test]
fn a_vote_that_fails_any_check_is_not_admitted() {
    let round = Round::new(0);
    let (good, other, (key, entry)) = (round.vote(0, 5000), round.vote(1, 1), round.member(0));
    let signed_for = |task: &Task, payout| Ballot::sign(&key, &task.round_id(), 0, payout, round.receipt(5000));
    let later = Task { issued_at: round.task.issued_at + 1, ..round.task.clone() };
    assert!(round.poll().admit(&good).is_ok());
    for (why, vote) in [
        ("kind", TaskVote { kind: "finality".into(), ..good.clone() }),
        ("node id", TaskVote { node_id: other.node_id, ..good.clone() }),
        ("round id", TaskVote { round_id: later.round_id(), ..good.clone() }),
        ("receipt hash", TaskVote { receipt: other.receipt, ..good.clone() }),
        ("signature", TaskVote { signature: other.signature, ..good.clone() }),
        ("another's seat", TaskVote { committee: Position { position: 1 }, ..good.clone() }),
        ("no seat", TaskVote { committee: Position { position: u32::MAX }, ..good.clone() }),
        ("gas", round.vote(0, 5001)),
        ("input", round.vote_for(0, Receipt { input_hash: B256::ZERO, ..round.receipt(1) })),
        ("module", round.vote_for(0, Receipt { module_address: B256::ZERO, ..round.receipt(1) })),
        ("function", round.vote_for(0, Receipt { function: "other".into(), ..round.receipt(1) })),
        ("payout", signed_for(&round.task, Address::ZERO).to_vote(&round.task)),
        ("another task", signed_for(&later, entry.payout_address).to_vote(&later)),
        ("replayed from another round", signed_for(&later, entry.payout_address).to_vote(&round.task)),
    ] {
        assert_eq!(round.poll().admit(&vote).unwrap_err().code, Code::InvalidVote, "{why}");
    }
    assert!(Poll::new(&round.roster, &Task { epoch: EPOCH + 1, ..round.task.clone() }).is_err());
}

#[test]
fn a_round_is_clean_only_with_a_quorum_and_no_dissent() {
    let round = Round::new(0);
    let agreed = |votes: &[_]| round.tally(votes).agreed.map(|agreed| agreed.gas_used);
    assert_eq!(agreed(&[(0, 7), (1, 7), (2, 7)]), Some(7));
    assert_eq!(agreed(&[(0, 7), (4, 7), (5, 7)]), Some(7), "backups count");
    assert_eq!(agreed(&[]), None);
    assert_eq!(agreed(&[(0, 7), (1, 7), (1, 7)]), None, "a repeat counts once");
    assert_eq!(agreed(&[(0, 7), (1, 7), (2, 7), (3, 8)]), None, "one dissent");
    assert_eq!(agreed(&[(0, 7), (1, 7), (2, 7), (3, 7), (3, 8)]), None, "one equivocator");
}

#[test]
fn a_tally_does_not_depend_on_the_order_or_repetition_of_votes() {
    for seed in 0..40 {
        let (mut rng, round) = (StdRng::seed_from_u64(seed), Round::new(seed));
        let vote = |_| (rng.random_range(0..6), u64::from(rng.random_bool(0.2)));
        let votes: Vec<_> = (0..seed % 10).map(vote).collect();
        let again: Vec<_> = votes.iter().rev().chain(&votes).copied().collect();
        assert_eq!(round.tally(&votes), round.tally(&again), "seed {seed}");
    }
}

#[test]
fn an_audit_decides_the_record_whatever_the_committee_said() {
    let round = Round::new(0);
    let record = |votes: &[_], audit: Option<u64>| {
        Finality::new(&round.task, &round.tally(votes), audit.map(|gas| round.receipt(gas)).as_ref())
    };
    let split = [(0, 7), (1, 7), (2, 7), (3, 8), (4, 7), (4, 8)];
    assert_eq!(record(&split, None).unwrap_err().code, Code::AuditRequired);
    let overruled = record(&split, Some(8)).unwrap();
    assert_eq!((overruled.audited, overruled.gas_used, overruled.receipt_hash), (true, 8, round.receipt(8).hash()));
    assert_eq!(overruled.voters.iter().map(|voter| voter.public_key).collect::<Vec<_>>(), [round.member(3).1.node_key]);

    assert_eq!(record(&split[..3], Some(8)).unwrap().voters, []);
    let clean = record(&split[..3], None).unwrap();
    assert!(!clean.audited && clean.voters.len() == 3 && clean.voters.is_sorted_by_key(|voter| voter.public_key));
}

#[test]
fn a_record_is_final_with_three_good_votes_from_four_validators() {
    let round = Round::new(0);
    let record = Finality::new(&round.task, &round.tally(&[(0, 7), (1, 7), (2, 7)]), None).unwrap();
    let sign = |id| record.clone().sign(&node(id));
    let is_final = |third| finalized(&[sign(101), sign(102), third], &validator_keys()) == Some(&record);
    assert!(is_final(sign(103)));
    for (why, third) in [
        ("a repeat", sign(102)),
        ("an outsider", sign(1)),
        ("another record", Finality { audited: true, ..record.clone() }.sign(&node(103))),
        ("node id", FinalityVote { node_id: sign(104).node_id, ..sign(103) }),
        ("signature", FinalityVote { signature: sign(104).signature, ..sign(103) }),
        ("round signature", FinalityVote { round_signature: sign(104).round_signature, ..sign(103) }),
        ("outer receipt hash", FinalityVote { receipt_hash: B256::ZERO, ..sign(103) }),
        ("outer round id", FinalityVote { round_id: Round::new(1).task.round_id(), ..sign(103) }),
    ] {
        assert!(!is_final(third), "{why}");
    }
    let padded = Finality { voters: vec![record.voters[0]; 2], ..record.clone() };
    assert_eq!(padded.sign(&node(101)).counted_for(&validator_keys()), None);
}

#[test]
fn a_thousand_basis_points_audit_a_little_over_a_tenth() {
    let audited = |bp| (0..65_536).filter(|&block| is_sampled(B256::ZERO, word(block), bp)).count();
    assert_eq!((audited(0), audited(10_000)), (0, 65_536));
    // 7000 are expected, give or take 80; an even draw would give 6554.
    assert!((6760..7240).contains(&audited(1000)));
}
