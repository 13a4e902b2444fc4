//! Evidence that the builders make must verify, and evidence against an honest miner must not.

use alloy_primitives::B256;
use quorate_rules::necter::{
    Code,
    canon::{self, Canonical},
    evidence::{Evidence, Offence},
    finality::{Finality, FinalityVote},
};
use serde_json::json;

use crate::world::{EPOCH, Round, consensus, node, validator_keys};

const SUBSCRIPTION: B256 = B256::repeat_byte(5);

fn holds(evidence: &Evidence) -> bool {
    let received: Evidence = canon::exact(&json!(evidence), Code::InvalidEvidence).unwrap();
    received.verify(&validator_keys()).inspect_err(|invalid| assert_eq!(invalid.code, Code::InvalidEvidence)).is_ok()
}

/// On a record whose result is 7.
fn finality_votes(round: &Round, audited: bool, signers: &[u8]) -> Vec<FinalityVote> {
    let (tally, audit) = (round.tally(&[(0, 7), (1, 7), (2, 7)]), audited.then(|| round.receipt(7)));
    let record = Finality::new(&round.task, &tally, audit.as_ref()).unwrap();
    signers.iter().map(|&id| record.clone().sign(&node(id))).collect()
}

#[test]
fn equivocation_takes_two_results_by_one_key_in_one_round() {
    let (round, other) = (Round::new(0), Round::new(1));
    let against = |first, second| Evidence::equivocation(SUBSCRIPTION, [first, second]);
    let evidence = against(round.vote(0, 7), round.vote(0, 8));
    assert!(holds(&evidence));
    assert_eq!(against(round.vote(0, 8), round.vote(0, 7)).hash(), evidence.hash());
    assert_eq!(against(round.vote(0, 7), round.vote(0, 9)).offence_key(), evidence.offence_key());

    let seated_twice = (0..36).map(|both| (both / 6, both % 6)).find(|&(a, b)| round.member(a).1 == other.member(b).1);
    let (here, there) = seated_twice.unwrap();
    let mut unsigned = round.vote(0, 8);
    unsigned.round_signature = round.vote(0, 7).round_signature;
    for (why, evidence) in [
        ("one result", against(round.vote(0, 7), round.vote(0, 7))),
        ("two keys", against(round.vote(0, 7), round.vote(1, 8))),
        ("two rounds", against(round.vote(here, 7), other.vote(there, 8))),
        ("a bad signature", against(round.vote(0, 7), unsigned)),
        ("another epoch", Evidence { epoch: EPOCH + 1, ..evidence.clone() }),
        ("another project", Evidence { project_id: B256::ZERO, ..evidence.clone() }),
        ("another consensus", Evidence { consensus_hash: B256::ZERO, ..evidence.clone() }),
        ("another kind", Evidence { kind: Offence::InvalidResult, ..evidence.clone() }),
        ("a kind with no proof", Evidence { kind: Offence::MissedSla, ..evidence.clone() }),
    ] {
        assert!(!holds(&evidence), "{why}");
    }
}

#[test]
fn an_invalid_result_takes_a_quorums_audit_of_that_round() {
    let round = Round::new(0);
    let against = |gas, finality| Evidence::invalid_result(SUBSCRIPTION, &round.vote(3, gas), finality);
    let evidence = against(8, finality_votes(&round, true, &[101, 102, 103]));
    assert!(holds(&evidence));
    assert_eq!(against(8, finality_votes(&round, true, &[103, 101, 102])).hash(), evidence.hash());
    for (why, evidence) in [
        ("the vote was right", against(7, finality_votes(&round, true, &[101, 102, 103]))),
        ("no audit", against(8, finality_votes(&round, false, &[101, 102, 103]))),
        ("no quorum", against(8, finality_votes(&round, true, &[101, 102, 102, 1]))),
        ("another round", against(8, finality_votes(&Round::new(1), true, &[101, 102, 103]))),
    ] {
        assert!(!holds(&evidence), "{why}");
    }
}

#[test]
fn equivocation_costs_the_whole_bond_and_a_wrong_result_the_projects_share() {
    let cost = |offence: Offence| offence.slash_bp(consensus().economics.slashing_bp);
    assert_eq!([Offence::Equivocation, Offence::InvalidResult].map(cost), [10_000, 1000]);
}
