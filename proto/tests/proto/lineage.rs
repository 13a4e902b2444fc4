//! Following handovers from the first set.

use quorate_proto::{BadHandover, Certificate, Claim, Handover, Lineage, Rejection, ValidatorSet};

use crate::validators::{ACTIVE_FROM, NETWORK, Validators, claim, identity};

const DAY: u64 = 86_400;

/// Of one member, who is in no other set.
fn set(id: u8, active_from: u64) -> Validators {
    let identity = identity(100 + id);
    Validators {
        set: ValidatorSet::new(id.into(), active_from, vec![identity.member()]).unwrap(),
        identities: vec![identity],
    }
}

fn certificate(by: &Validators, claim: Claim) -> Certificate {
    by.certify(vec![claim], &[0]).certificate(NETWORK, &claim).unwrap()
}

fn handover(from: &Validators, to: &Validators) -> Handover {
    Handover { set: to.set.clone(), certificate: certificate(from, to.set.handover_claim()) }
}

#[test]
fn a_claim_belongs_to_the_one_set_that_is_active_at_its_time() {
    let (old, new) = (set(0, ACTIVE_FROM), set(2, ACTIVE_FROM + DAY));
    let at = |by, at| certificate(by, Claim { at, ..claim(0) });
    let (mut lineage, boundary) = (Lineage::new(NETWORK, old.set.clone()), ACTIVE_FROM + DAY);
    assert_eq!(lineage.verify(&at(&old, boundary)), Ok(()));
    assert_eq!(lineage.verify(&at(&new, boundary)), Err(Rejection::UnknownSet(new.set.hash())));

    lineage.follow(&handover(&old, &new)).unwrap();
    assert_eq!([lineage.verify(&at(&old, boundary - 1)), lineage.verify(&at(&new, boundary))], [Ok(()), Ok(())]);
    // Its root has been checked before, which must not let it through.
    assert_eq!(lineage.verify(&at(&old, boundary)), Err(Rejection::AfterSet { at: boundary, active: 2 }));
    assert!(matches!(lineage.verify(&at(&new, boundary - 1)), Err(Rejection::BeforeSet { .. })));
    let across = old.certify(vec![claim(0), Claim { at: boundary, ..claim(1) }], &[0]);
    assert_eq!(lineage.verify_batch(&across), Err(Rejection::AfterSet { at: boundary, active: 2 }));
    assert_eq!(lineage.node_keys(), [old.set.node_keys(), new.set.node_keys()].concat());
}

#[test]
fn only_the_latest_set_hands_over_and_only_to_a_later_one() {
    let sets = [0, 1, 2].map(|id| set(id, ACTIVE_FROM + u64::from(id) * DAY));
    let mut lineage = Lineage::new(NETWORK, sets[0].set.clone());
    let swapped = Handover { set: sets[2].set.clone(), ..handover(&sets[0], &sets[1]) };
    assert_eq!(lineage.follow(&swapped), Err(BadHandover::OtherClaim));
    assert!(matches!(lineage.follow(&handover(&sets[1], &sets[1])), Err(BadHandover::Certificate(_))));
    lineage.follow(&handover(&sets[0], &sets[1])).unwrap();
    assert_eq!(lineage.follow(&handover(&sets[0], &sets[1])), Err(BadHandover::Order(1)));
    assert!(matches!(lineage.follow(&handover(&sets[0], &sets[2])), Err(BadHandover::Certificate(_))));
    // The retired set names a successor for a time that was still its own.
    assert_eq!(lineage.follow(&handover(&sets[0], &set(2, ACTIVE_FROM + DAY))), Err(BadHandover::Order(1)));
    lineage.follow(&handover(&sets[1], &sets[2])).unwrap();
}

#[test]
fn a_set_is_found_by_its_id_and_its_time_and_must_be_later_in_both() {
    let mut lineage = Lineage::new(NETWORK, set(1, DAY).set);
    for (id, active_from) in [(1, 2 * DAY), (3, DAY)] {
        assert_eq!(lineage.trust(set(id, active_from).set), Err(BadHandover::Order(1)));
    }
    lineage.trust(set(3, 2 * DAY).set).unwrap();
    assert_eq!(Vec::from_iter(lineage.sets().iter().map(|set| set.id())), [1, 3]);
    assert_eq!([1, 2, 3].map(|id| lineage.by_id(id).map(ValidatorSet::active_from)), [Some(DAY), None, Some(2 * DAY)]);
    assert_eq!([0, 2 * DAY - 1, 2 * DAY].map(|time| lineage.serving(time).id()), [1, 1, 3]);
}
