//! Asking what lies under an unknown root, and what comes of the answer.

use quorate_proto::{Batch, word};
use quorate_rules::quorum::Fault;

use crate::member::{Member, batch, claim, other_claim};

fn theirs() -> Batch {
    Batch::new(vec![claim(0), other_claim(1)]).unwrap()
}

fn asked_at(member: &mut Member, until: u64) -> Vec<u64> {
    let times = (member.now..until).step_by(100);
    times.filter(|&now| !member.tick(now).asked().is_empty()).collect()
}

#[test]
fn an_unknown_root_is_asked_about_three_times_or_until_it_is_known() {
    let heard = || {
        let mut member = Member::new();
        member.tick(100).hear_junk(1, theirs().root()).hear_junk(1, theirs().root());
        member
    };
    assert_eq!(heard().tick(2100).asked(), [(1, theirs().root())]);
    assert_eq!(asked_at(&mut heard(), 20_000), [2100, 4100, 6100]);
    assert_eq!(asked_at(heard().explain(1, &theirs()), 5000), [0; 0]);
    assert_eq!(asked_at(heard().attest(theirs().claims()), 3000), [0; 0]);
    assert_eq!(asked_at(heard().certify(&theirs()).hear_junk(2, theirs().root()), 5000), [0; 0]);
    assert_eq!(asked_at(Member::new().hear_junk(0, word(1)), 5000), [0; 0], "it is our own, from before a restart");
    assert_eq!(asked_at(heard().hear_junk(1, word(1)).certify(&batch([7])), 3000), [2100, 2600]);
}

#[test]
fn an_early_attestation_is_kept_for_a_minute() {
    for (now, signers) in [(60_999, vec![1]), (61_000, vec![])] {
        let mut member = Member::new();
        member.tick(1000).hear_junk(1, batch([1]).root()).tick(now).attest(&[claim(1)]);
        assert_eq!(member.quorum.signers(&claim(1).key()), signers);
    }
}

#[test]
fn dissent_is_reported_once_whichever_side_we_learn_first() {
    type Step = fn(&mut Member);
    let explain: Step = |member| _ = member.explain(1, &theirs()).explain(2, &batch([1, 5]));
    let derive: Step = |member| _ = member.attest(batch([0, 1]).claims());
    let certify: Step = |member| _ = member.certify(&batch([0, 1]));
    for story in [
        [explain, derive, certify],
        [derive, explain, certify],
        [derive, certify, explain],
        [explain, certify, certify],
        [certify, explain, explain],
    ] {
        let mut member = Member::new();
        story.iter().for_each(|step| step(&mut member));
        assert_eq!(member.faults(), [Fault::Dissent { peer: 1, theirs: other_claim(1), ours: claim(1).digest }]);
    }
}

#[test]
fn two_digests_convict_their_signer_in_whatever_order_they_come() {
    type Step = fn(&mut Member);
    let wrong: Step = |member| _ = member.hear(1, &theirs()).explain(1, &theirs());
    let right: Step = |member| _ = member.hear(1, &batch([1])).hear(2, &batch([1]));
    let derive: Step = |member| _ = member.attest(&[claim(1)]);
    let certify: Step = |member| _ = member.certify(&batch([1]));
    let explain: Step = |member| _ = member.explain(1, &batch([1]));
    for story in [
        [wrong, right, derive],
        [wrong, right, certify],
        [wrong, derive, right],
        [derive, right, wrong],
        [wrong, right, explain],
    ] {
        let mut member = Member::new();
        story[..2].iter().for_each(|step| step(&mut member));
        assert_eq!(member.convicted(), [0; 0]);
        story[2](&mut member);
        assert_eq!(member.convicted(), [1]);
    }
}
