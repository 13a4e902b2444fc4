//! Each way in which the contracts can depart from the rules is named, and gives nothing to sign.

use alloy_primitives::{B256, U256, keccak256};
use quorate_proto::Kind;
use quorate_rules::interfold::{
    CommitteeRecord, Difference, Insertion, OperatorChange, Reason, RequestChange, Revert, Setting, Unusable, Verdict,
};

use crate::chain::*;

#[track_caller]
fn assert_differs(chain: &Chain, id: U256, differences: &[Difference]) {
    let sortition = chain.sortition(id);
    assert_eq!(sortition.differences, differences);
    assert!(matches!(sortition.verdict(), Verdict::Differs | Verdict::Failed { rightly: false, .. }));
    assert_eq!(sortition.record(), None);
}

fn fail_formation(chain: &mut Chain, id: U256, candidates: u64, reason: Reason) {
    chain.log(id, RequestChange::FormationFailed { candidates, required: 3 });
    chain.log(id, RequestChange::Failed { reason: reason.0 });
}

#[test]
fn an_agreeing_committee_gives_a_claim_that_its_body_recomputes() {
    let mut chain = Chain::five();
    let requested = chain.time;
    let id = chain.ripe(0..5);
    let open = chain.now();
    chain.wait(1);
    chain.finalize(id);
    assert_eq!(chain.replay().sortition(id, open).unwrap().verdict(), Verdict::Open);

    let sortition = chain.sortition(id);
    let body = serde_json::to_vec(&sortition.record().unwrap()).unwrap();
    let claim = serde_json::from_slice::<CommitteeRecord>(&body).unwrap().claim();
    let members: Vec<u8> = chain.winners(id).0.iter().flat_map(|member| member.to_vec()).collect();
    assert_eq!((claim.kind, claim.at), (Kind::Interfold, requested));
    assert_eq!(claim.subject, keccak256([&CHAIN_ID.to_be_bytes(), &REGISTRY[..], &B256::from(id)[..]].concat()));
    assert_eq!(claim.digest, keccak256([sortition.seed().unwrap(), keccak256(members)].concat()));
}

#[test]
fn a_wrong_member_order_or_score_is_named() {
    let mut chain = Chain::five();
    let id = chain.ripe(0..3);
    let (members, scores) = chain.winners(id);
    let [a, b, c, stranger] = [0, 1, 2, 4].map(operator);
    for (members, scores, differences) in [
        (vec![a, b, stranger], scores.clone(), vec![Difference::Seated(stranger), Difference::LeftOut(c)]),
        (vec![b, a, c], scores.clone(), vec![Difference::MemberOrder]),
        (vec![a, b, c, c], scores.clone(), vec![Difference::MemberOrder]),
        (members, vec![B256::ZERO; 3], vec![Difference::MemberScores]),
    ] {
        let mut chain = chain.clone();
        chain.log(id, RequestChange::Finalized { members, scores });
        assert_differs(&chain, id, &differences);
    }
}

#[test]
fn a_second_seat_for_one_owner_is_right_only_without_the_cap() {
    for capped in [true, false] {
        let mut chain = Chain::new(&[(0, 1), (0, 1), (1, 1), (2, 1)]);
        let id = if capped { chain.request() } else { chain.open(&[chain.ask_provider()]) };
        chain.wait(1);
        chain.respond_as(PROVIDER, id);
        (0..3).for_each(|index| chain.submit(id, index, 1));
        chain.wait(WINDOW + 1);
        chain.finalize(id);
        let sortition = chain.sortition(id);
        assert_eq!(sortition.submissions[1].effect == Ok(Insertion::Added), !capped);
        assert_eq!(sortition.differences, capped.then_some(Difference::ShouldHaveFailed(Reason::TOO_FEW)).as_slice());
    }
}

#[test]
fn a_ticket_that_should_have_reverted_is_named_and_takes_no_seat() {
    type Setup = fn(&mut Chain, U256);
    let cases: [(Setup, u64, Revert); 7] = [
        (|_, _| {}, 0, Revert::InvalidTicketNumber),
        (|chain, _| chain.update(0, OperatorChange::Balance(U256::MAX)), 6, Revert::InvalidTicketNumber),
        (|chain, _| chain.wait(WINDOW + 1), 1, Revert::CommitteeDeadlineReached),
        (|chain, _| chain.update(0, OperatorChange::Registered(false)), 1, Revert::NodeNotEligible),
        (|chain, _| chain.set(Setting::EligibilityReset), 1, Revert::NodeNotEligible),
        (|chain, id| chain.log(id, RequestChange::Released), 1, Revert::CommitteeAlreadyFinalized),
        (|chain, id| chain.submit(id, 0, 2), 1, Revert::NodeAlreadySubmitted),
    ];
    for (setup, ticket, revert) in cases {
        let mut chain = Chain::five();
        let id = chain.seeded();
        setup(&mut chain, id);
        let before = chain.sortition(id).candidates;
        chain.submit(id, 0, ticket);
        let ticket = U256::from(ticket);
        assert_differs(&chain, id, &[Difference::TicketAccepted { operator: operator(0), ticket, revert }]);
        assert_eq!(chain.sortition(id).candidates, before);
    }
}

#[test]
fn a_forged_score_is_recomputed() {
    let mut chain = Chain::five();
    let (id, operator) = (chain.seeded(), operator(0));
    chain.log(id, RequestChange::TicketSubmitted { operator, ticket: U256::ONE, score: B256::ZERO });
    let rebuilt = chain.sortition(id).draw().unwrap().score(operator, U256::ONE);
    assert_differs(&chain, id, &[Difference::TicketScore { operator, logged: B256::ZERO, rebuilt }]);
    assert_eq!(chain.sortition(id).candidates.list()[0].score, rebuilt);
}

#[test]
fn finalization_counts_only_between_the_two_deadlines() {
    for (wait, revert) in [
        (WINDOW, Some(Revert::SubmissionWindowNotClosed)),
        (WINDOW + 1, None),
        (WINDOW + DKG_WINDOW, None),
        (WINDOW + DKG_WINDOW + 1, Some(Revert::DKGDeadlinePassed)),
    ] {
        let mut chain = Chain::five();
        let id = chain.seeded();
        (0..3).for_each(|index| chain.submit(id, index, 1));
        chain.wait(wait);
        chain.finalize(id);
        assert_eq!(chain.sortition(id).differences, revert.map(Difference::FinalizeAccepted).as_slice());
    }
}

#[test]
fn a_late_response_ends_in_a_timeout_and_degrades_until_the_provider_is_set() {
    let mut chain = Chain::five();
    let id = chain.request();
    chain.wait(TIMEOUT + 1);
    chain.respond_as(PROVIDER, id);
    fail_formation(&mut chain, id, 0, Reason::TIMEOUT);
    chain.log(id, RequestChange::BreakerTripped);
    let sortition = chain.sortition(id);
    assert_eq!((sortition.response.unwrap().1, sortition.seed()), (Err(Unusable::Late), None));
    assert_eq!(sortition.verdict(), Verdict::Failed { reason: Reason::TIMEOUT, rightly: true });
    assert!(chain.replay().randomness_degraded(chain.now()));
    chain.set(Setting::Provider(owner(9)));
    assert!(!chain.replay().randomness_degraded(chain.now()));
}

#[test]
fn only_the_requests_own_provider_seeds_it() {
    let mut chain = Chain::five();
    let id = chain.request();
    chain.wait(1);
    let (successor, deadline) = (owner(9), chain.time + TIMEOUT);
    chain.open(&[RequestChange::RandomnessRequested { request_id: U256::ONE, provider: successor, deadline }]);
    chain.respond_as(successor, id);
    chain.respond_as(owner(8), id);
    assert_eq!(chain.sortition(id).response, None);
    chain.respond_as(PROVIDER, id);
    assert!(chain.sortition(id).seed().is_some());
    chain.respond_as(PROVIDER, id);
    chain.log(id, RequestChange::BreakerTripped);
    assert_differs(&chain, id, &[Difference::SecondResponse, Difference::BreakerTripped]);
}

#[test]
fn a_wrong_failure_is_named() {
    let (timeout, too_few) = (Reason::TIMEOUT, Reason::TOO_FEW);
    for (submitters, candidates, reason, difference) in [
        (3, 3, too_few, Difference::ShouldHaveFormed),
        (2, 2, timeout, Difference::FailureReason { logged: timeout, rebuilt: too_few }),
        (2, 1, too_few, Difference::CandidateCount { logged: (1, 3), rebuilt: (2, 3) }),
    ] {
        let mut chain = Chain::five();
        let id = chain.ripe(0..submitters);
        fail_formation(&mut chain, id, candidates, reason);
        assert_differs(&chain, id, &[difference]);
    }
    // A full list may be finalized until the DKG deadline, so nobody may time it out before.
    let mut chain = Chain::five();
    let id = chain.ripe(0..3);
    chain.log(id, RequestChange::Failed { reason: timeout.0 });
    assert_differs(&chain, id, &[Difference::FailureNotAllowed(timeout)]);
}

#[test]
fn an_expulsion_moves_the_aggregator_but_neither_ids_nor_the_claim() {
    let mut chain = Chain::five();
    let id = chain.ripe(0..3);
    chain.finalize(id);
    let record = chain.sortition(id).record();
    for (party, viable) in [(0, true), (1, false)] {
        chain.log(id, RequestChange::Expelled { operator: operator(party), active_after: 2 - u64::from(party) });
        let sortition = chain.sortition(id);
        assert_eq!((sortition.is_viable(), sortition.record()), (viable, record.clone()));
        assert_eq!(sortition.committee.unwrap().first_aggregator(), Some(usize::from(party) + 1));
    }
    chain.log(id, RequestChange::Expelled { operator: operator(0), active_after: 0 });
    assert_differs(&chain, id, &[Difference::ExpelledStranger(operator(0))]);
}
