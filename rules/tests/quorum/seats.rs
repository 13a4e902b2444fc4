//! Which set a validator signs a claim for, around a handover.

use std::sync::Arc;

use alloy_primitives::B256;
use quorate_proto::{Attestation, Batch, ClaimKey, Identity, Kind, Member, ValidatorSet, bls::SecretKey};
use quorate_rules::{
    duties::{Action, Duties, Input, KnownSets, Resume, Settings},
    quorum::{self, Derived, SeatActions, Seats},
    sealed::body::{is_body_of, set_body},
};

const HANDOVER: u64 = 10 * 86_400;

fn member(seed: u8) -> Member {
    Identity::new(SecretKey::from_seed(&[seed; 32]).unwrap()).member()
}

/// Member 1 leaves, member 2 stays and member 3 joins.
fn sets() -> Vec<Arc<ValidatorSet>> {
    let set =
        |id, active_from, seeds: [u8; 2]| ValidatorSet::new(id, active_from, seeds.map(member).into()).unwrap().into();
    vec![set(0, 0, [1, 2]), set(1, HANDOVER, [2, 3])]
}

fn around_the_handover() -> Vec<Derived> {
    let derived =
        |at| Derived { claim: ClaimKey::snapshot(B256::ZERO, at).claim(at, B256::ZERO), body: Default::default() };
    vec![derived(HANDOVER - 1), derived(HANDOVER)]
}

/// The set and the time of each claim that is to be signed.
fn signed(actions: SeatActions) -> Vec<(u64, u64)> {
    let claims = |(set_id, action)| match action {
        quorum::Action::Sign(batch) => batch.claims().iter().map(|claim| (set_id, claim.at)).collect(),
        _ => Vec::new(),
    };
    actions.into_iter().flat_map(claims).collect()
}

#[test]
fn each_claim_is_signed_only_for_the_set_of_its_time() {
    let (before, after) = ((0, HANDOVER - 1), (1, HANDOVER));
    for (seed, expected, leaves) in
        [(1, vec![before], Some(HANDOVER)), (2, vec![before, after], None), (3, vec![after], None)]
    {
        let mut seats = Seats::new(B256::ZERO, member(seed), &sets());
        assert_eq!(signed(seats.on_sets(0, &sets(), u64::MAX)), []);
        assert_eq!((signed(seats.attest(0, around_the_handover())), seats.leaves_at()), (expected, leaves));
    }
}

#[test]
fn a_claim_waits_while_an_announcement_that_would_take_it_is_not_finalized() {
    for (is_finalized, set_id) in [(true, 1), (false, 0)] {
        let mut seats = Seats::new(B256::ZERO, member(2), &sets()[..1]);
        assert_eq!(signed(seats.attest(0, around_the_handover())), [], "nothing is known of the registry yet");
        assert_eq!(signed(seats.on_sets(0, &sets()[..1], HANDOVER)), [(0, HANDOVER - 1)]);
        assert_eq!(signed(seats.attest(0, around_the_handover())), [], "nor is it signed if it is derived now");
        // Or else a reorg has removed it.
        assert_eq!(signed(seats.on_sets(0, &sets()[..=usize::from(is_finalized)], u64::MAX)), [(set_id, HANDOVER)]);
    }
}

#[test]
fn a_member_knows_which_times_are_its_own_and_when_it_is_done() {
    let mut seats = Seats::new(B256::ZERO, member(1), &sets()[..1]);
    let (key, batch) =
        (around_the_handover()[0].claim.key(), Batch::new(vec![around_the_handover()[0].claim]).unwrap());
    let ours = |seats: &Seats| [HANDOVER - 1, HANDOVER].map(|at| seats.may_sign(at));
    assert_eq!((ours(&seats), seats.is_idle(), seats.is_open(&key)), ([true, true], true, false));
    _ = seats.attest(0, around_the_handover());
    assert_eq!((seats.is_idle(), seats.is_open(&key)), (false, true));

    _ = seats.on_sets(0, &sets(), u64::MAX);
    assert_eq!((ours(&seats), seats.is_idle(), seats.is_open(&key)), ([true, false], false, true));
    let (root, signature) = (batch.root(), Default::default());
    _ = seats.step(0, 0, quorum::Input::Heard(Attestation { signer: 1, root, signature }));
    assert_eq!((seats.signers(&key), seats.signed_batch(&root)), (vec![1], Some(&batch)));
    assert!(!seats.was_certified_lately(&key));

    _ = seats.on_certified(&batch);
    assert!(seats.is_idle() && seats.was_certified_lately(&key) && seats.signers(&key).is_empty());
    assert_eq!([HANDOVER - 1, HANDOVER].map(|at| seats.participation(at).len()), [2, 0]);
}

#[test]
fn each_set_resends_until_its_claim_is_closed() {
    let mut seats = Seats::new(B256::ZERO, member(2), &sets());
    _ = seats.on_sets(0, &sets(), u64::MAX);
    for (set_id, action) in seats.attest(0, around_the_handover()) {
        let quorum::Action::Sign(batch) = action else { panic!("{action:?}") };
        let sent = seats.step(0, set_id, quorum::Input::Signed { root: batch.root(), signature: Default::default() });
        assert_eq!(sent.len(), 1);
    }
    let resent = |seats: &mut Seats, now| seats.tick(now).into_iter().map(|(set_id, _)| set_id).collect::<Vec<_>>();
    assert_eq!(resent(&mut seats, 1000), [0, 1]);
    seats.close(around_the_handover()[0].claim.key());
    seats.on_peer_joined();
    assert_eq!(resent(&mut seats, 2000), [1]);
}

#[test]
fn the_horizon_ends_older_claims_and_retired_sets() {
    for known_until in [0, u64::MAX] {
        let mut seats = Seats::new(B256::ZERO, member(2), &sets());
        if known_until > 0 {
            _ = seats.on_sets(0, &sets(), known_until);
        }
        _ = seats.attest(0, around_the_handover());
        seats.on_horizon(HANDOVER);
        seats.on_horizon(0);
        _ = seats.attest(0, around_the_handover()[..1].into());
        let state = |Derived { claim, .. }: Derived| (seats.may_sign(claim.at), seats.is_open(&claim.key()));
        assert_eq!(Vec::from_iter(around_the_handover().into_iter().map(state)), [(false, false), (true, true)]);
        assert_eq!((seats.horizon(), seats.participation(0)), (HANDOVER, vec![]));
    }
}

#[test]
fn the_outgoing_set_alone_attests_its_successor_once_however_far_ahead_it_is() {
    for (seed, uncertified, times) in [(1, vec![1], 1), (2, vec![1], 1), (3, vec![1], 0), (2, vec![], 0)] {
        let mut duties = Duties::new(B256::ZERO, &sets()[..1], member(seed), Settings::default(), Resume::default());
        let known = KnownSets { sets: sets(), uncertified, until: 86_400 };
        let actions = [0, 1].into_iter().flat_map(|now| duties.step(now, Input::Sets(known.clone())));
        let batches: Vec<_> = actions
            .filter_map(
                |action| if let Action::Quorum(0, quorum::Action::Sign(batch)) = action { Some(batch) } else { None },
            )
            .collect();
        assert_eq!(batches.len(), times, "member {seed}");
        for claim in batches.iter().flat_map(|batch| batch.claims()) {
            assert_eq!(
                (claim.kind, claim.at, claim.subject, claim.digest),
                (Kind::Validators, HANDOVER - 1, B256::with_last_byte(1), sets()[1].hash())
            );
            let [old, new] = [0, 1].map(|id| set_body(&sets()[id]));
            assert!(is_body_of(claim, &new) && !is_body_of(claim, &old));
        }
    }
}
