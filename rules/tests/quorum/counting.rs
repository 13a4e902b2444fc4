//! From claims and attestations to a certificate, and the timers on the way.

use std::collections::BTreeSet;

use quorate_proto::{Attestation, Claim, word};
use quorate_rules::quorum::{Fault, Input, Participation};

use crate::member::{ACTIVE_FROM, JUNK, Member, NETWORK, SET, batch, claim, other_claim, signature};

#[test]
fn three_of_four_certify_and_two_do_not_however_often_they_are_heard() {
    let (mut member, ours) = (Member::new(), batch([1, 2]));
    assert_eq!(member.hear(1, &ours).sign(&ours).hear(1, &ours).hear(0, &ours).check(), 0);
    assert_eq!(member.quorum.signers(&claim(1).key()), [0, 1]);
    assert_eq!(member.hear(3, &ours).hear(2, &ours).check(), 1, "one check runs at a time");
    let [certified] = member.stored().try_into().unwrap();
    assert_eq!((certified.verify(NETWORK, &SET), certified.signers), (Ok(()), vec![0, 1, 3]));
}

#[test]
fn a_bad_signature_is_named_once_and_its_sender_loses_its_place() {
    let (ours, other) = (batch([1]), batch([2]));
    for (bad, is_in_time) in [(JUNK, false), (signature(1, other.root()), false), (JUNK, true)] {
        let mut member = Member::new();
        member.sign(&ours).step(Input::Heard(Attestation { signer: 1, root: ours.root(), signature: bad }));
        member.hear(2, &ours);
        if !is_in_time {
            assert_eq!((member.check(), member.hear(1, &ours).check(), member.stored()), (1, 0, vec![]));
        }
        // In time, it comes while the failing check runs.
        let [certified] = member.hear(3, &ours).stored().try_into().unwrap();
        assert_eq!((certified.verify(NETWORK, &SET), certified.signers), (Ok(()), vec![0, 2, 3]));
        assert_eq!(member.faults(), [Fault::BadSignature { peer: 1, root: ours.root() }]);
    }
}

#[test]
fn a_bad_signature_that_comes_after_a_failed_check_is_not_taken_for_checked() {
    let (mut member, ours, wrong) = (Member::new(), batch([1]), batch([2]).root());
    let bad = |signer| Input::Heard(Attestation { signer, root: ours.root(), signature: signature(signer, wrong) });
    member.sign(&ours).step(bad(1)).hear(2, &ours).step(bad(3));
    assert_eq!((member.stored(), member.faults().len()), (vec![], 2));
}

#[test]
fn a_claim_is_attested_once_and_not_from_before_the_set() {
    let mut member = Member::new();
    let old = Claim { at: ACTIVE_FROM - 1, ..claim(3) };
    member.attest(&[claim(1), old, claim(1)]).attest(&[other_claim(1), claim(2)]);
    assert_eq!(member.wishes(), [batch([1]), batch([2])]);
    assert_eq!(member.tick(60_000).wishes(), [], "each is alone already");
}

#[test]
fn resends_slow_from_one_second_to_eight_and_start_over_for_a_new_peer() {
    let (mut member, ours) = (Member::new(), batch([1]));
    member.now = 500;
    assert_eq!(member.sign(&ours).sent(), [ours.root()]);
    let sent_at = |member: &mut Member, from: u64, to: u64| -> Vec<_> {
        (from..to).filter(|half| !member.tick(half * 500).sent().is_empty()).map(|half| half * 500).collect()
    };
    assert_eq!(sent_at(&mut member, 1, 50), [1500, 3500, 7500, 15_500, 23_500]);
    member.quorum.on_peer_joined();
    assert_eq!(sent_at(&mut member, 50, 56), [25_000, 27_000]);
    assert_eq!(sent_at(member.certify(&ours), 56, 100), [0; 0]);
}

#[test]
fn open_claims_go_alone_after_four_seconds_and_a_backlog_takes_turns() {
    let (mut member, ours) = (Member::new(), batch(0..200));
    member.now = 1000;
    member.attest(ours.claims()).certify(&batch([0])).wishes();
    assert_eq!([4999, 5000, 5100, 5200].map(|now| member.tick(now).wishes().len()), [0, 128, 71, 0]);
    (1..200).for_each(|subject| _ = member.step(Input::Signed { root: batch([subject]).root(), signature: JUNK }));
    member.sent();
    // Those sent first are due again at each of these ticks.
    let turns = [20_000, 40_000].map(|now| member.tick(now).sent());
    assert_eq!((turns[0].len(), BTreeSet::from_iter(turns.concat()).len()), (128, 199));
}

#[test]
fn a_batch_is_counted_while_half_of_its_claims_are_open() {
    let (mut member, ours) = (Member::new(), batch(0..6));
    member.sign(&ours).sent();
    assert_eq!(member.certify(&batch(0..3)).tick(1000).sent(), [ours.root()]);
    assert_eq!(member.certify(&batch([3])).tick(3000).sent().len(), 0);
    assert_eq!(member.tick(4000).wishes()[1..], [batch([4]), batch([5])]);
    assert_eq!(member.quorum.signed_batch(&ours.root()), Some(&ours), "a peer may still ask what is under it");
}

#[test]
fn a_certificate_for_another_digest_is_reported_and_ends_our_claim() {
    let mut member = Member::new();
    member.attest(&[other_claim(1), claim(2)]).certify(&batch([1, 2]));
    assert_eq!(member.faults(), [Fault::Outvoted { certified: claim(1), ours: word(1) }]);
    assert_eq!([1, 3].map(|subject| member.quorum.was_certified_lately(&claim(subject).key())), [true, false]);
    assert_eq!(member.quorum.close(claim(1).key()), None);
}

#[test]
fn what_lies_before_the_horizon_is_forgotten() {
    for (horizon, is_kept) in [(ACTIVE_FROM, true), (ACTIVE_FROM + 1, false)] {
        let (mut member, certified) = (Member::new(), batch([1]));
        member.explain(1, &batch([3])).certify(&certified).attest(&[claim(2)]).quorum.forget_before(horizon);
        let is_settled = member.hear_junk(1, certified.root()).tick(2000).asked().is_empty();
        let is_open = member.quorum.close(claim(2).key()).is_some();
        let is_explained = !member.attest(&[other_claim(3)]).faults().is_empty();
        let is_certified = member.quorum.was_certified_lately(&claim(1).key());
        assert_eq!([is_certified, is_settled, is_open, is_explained], [is_kept; 4]);
    }
}

#[test]
fn participation_counts_our_settled_roots() {
    let mut member = Member::new();
    for subject in 0..3 {
        let ours = batch([subject]);
        member.attest(ours.claims()).hear_junk(1, ours.root()).certify(&ours);
    }
    member.hear_junk(2, batch([0]).root()).attest(&[claim(9)]).hear_junk(3, batch([9]).root());
    let expected = [(0, 3), (1, 3), (2, 1), (3, 0)];
    let expected = expected.map(|(validator, signed)| Participation { validator, signed, missed: 3 - signed });
    assert_eq!(member.quorum.participation(), expected);
}
