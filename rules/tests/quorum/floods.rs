//! A faulty member that floods, and the limits that contain it.

use bytes::Bytes;
use quorate_proto::{Batch, word};
use quorate_rules::quorum::{Action, Derived};

use crate::member::{Member, batch, claim, other_claim};

/// Unknown roots, and a full batch to explain one of each 500.
fn flood(member: &mut Member, roots: std::ops::Range<u64>) {
    for root in roots {
        member.hear_junk(3, word(root));
        if root % 500 == 0 {
            let junk = batch((1 << 32) + 2 * root..(1 << 32) + 2 * root + 1000);
            member.hear_junk(3, junk.root()).explain(3, &junk).actions.clear();
        }
    }
}

#[test]
fn a_flood_takes_a_fixed_room_and_displaces_no_other_members_attestation_or_evidence() {
    let (mut member, ours, wrong) = (Member::new(), batch([1]), Batch::new(vec![other_claim(2)]).unwrap());
    member.hear(1, &ours).hear(2, &ours).certify(&batch([2])).hear(2, &wrong).explain(2, &wrong).actions.clear();
    let filled = allocation_counter::measure(|| flood(&mut member, 0..5000)).bytes_current;
    let more = allocation_counter::measure(|| flood(&mut member, 5000..15_000)).bytes_current;
    println!("a flood fills {filled} bytes, and twice as much again adds {more}");
    assert!(filled < 3_500_000 && more < filled / 10, "{filled} bytes, and then {more} more");

    assert_eq!(member.sign(&ours).stored().len(), 1);
    assert_eq!(member.hear(2, &batch([2])).convicted(), [2]);
}

#[test]
fn a_flooder_is_asked_twice_a_second_and_about_64_roots_at_most() {
    let mut member = Member::new();
    (0..1000).for_each(|root| _ = member.hear_junk(3, word(root)));
    let asked: Vec<_> = (0..2000).map(|tenth| member.tick(tenth * 100).asked().len()).collect();
    assert_eq!((asked.windows(10).map(|second| second.iter().sum()).max(), asked.iter().sum()), (Some(2), 3 * 64));
}

#[test]
fn a_stuck_claim_keeps_no_other_claims_body() {
    let (mut member, body) = (Member::new(), Bytes::from(vec![1]));
    let derived =
        |subject| Derived { claim: claim(subject), body: if subject > 0 { body.clone() } else { Bytes::new() } };
    let actions = member.quorum.attest(0, (0..8).map(derived).collect());
    assert!(matches!(actions[..], [Action::Sign(_)]) && !body.is_unique());
    member.certify(&batch(1..8));
    assert!(body.is_unique());
}

#[test]
fn our_own_batches_are_remembered_up_to_a_number_of_them_and_of_their_claims() {
    for (size, kept) in [(1, 256), (1024, 64)] {
        let mut member = Member::new();
        let mut pass = |index: u64| {
            let claims: Vec<_> = (index * size..(index + 1) * size).map(claim).collect();
            let root = member.attest(&claims).wishes()[0].root();
            claims.iter().for_each(|claim| _ = member.quorum.close(claim.key()));
            root
        };
        let roots: Vec<_> = (0..kept + 2).map(&mut pass).collect();
        assert_eq!(roots.iter().position(|root| member.quorum.signed_batch(root).is_some()), Some(2));
    }
}
