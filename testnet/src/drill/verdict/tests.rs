//! Each way of breaking a promise must show in the record, under that promise alone.

use alloy_primitives::B256;
use quorate::evidence::Finding;
use quorate_proto::{Claim, ClaimKey};

use super::{
    Promise::{self, *},
    Record,
    record::Claims,
};

fn claim(epoch: u64, digest: u8) -> Claim {
    ClaimKey::snapshot(B256::ZERO, epoch).claim(epoch * 3600, B256::repeat_byte(digest))
}

fn held(claims: &[Claim]) -> Claims {
    claims.iter().map(|&claim| (claim.key(), claim)).collect()
}

/// Epoch 1 is certified by validators 0 to 2 and served by the same. Epoch 2 is due.
fn broken_by(events: impl FnOnce(&mut Record)) -> Vec<Promise> {
    let mut record = Record::new(4);
    (1..=2).for_each(|epoch| record.expect(claim(epoch, 0).key(), epoch * 3600));
    (0..3).for_each(|validator| record.on_served(validator, claim(1, 1), &[0, 1, 2]));
    events(&mut record);
    let mut broken: Vec<_> = record.breaches.into_iter().map(|(promise, _)| promise).collect();
    broken.dedup();
    broken
}

#[test]
fn a_validator_that_catches_up_or_logs_more_than_was_certified_breaks_nothing() {
    let broken = broken_by(|record| {
        record.on_held(3, &held(&[]), "its disk");
        assert_eq!(record.lacking(), 1);
        record.on_served(3, claim(1, 1), &[0, 1, 2]);
        assert_eq!(record.lacking(), 0);
        (0..4).for_each(|validator| record.on_settled(validator, &held(&[claim(1, 1)])));
        record.on_signing_log(0, &[claim(1, 1), claim(2, 5)]);
        record.on_signing_log(3, &[]);
        record.on_log_line("hub.log", "INFO closed epoch 1");
    });
    assert_eq!(broken, []);
}

#[test]
fn a_missing_or_different_digest_breaks_the_agreement() {
    assert_eq!(broken_by(|record| record.on_settled(3, &held(&[]))), [Agreement]);
    assert_eq!(broken_by(|record| record.on_served(3, claim(1, 2), &[3])), [Agreement]);
    assert_eq!(broken_by(|record| record.on_served(3, claim(1, 2), &[1, 2, 3])), [Agreement, OneDigest]);
}

#[test]
fn a_served_certificate_may_go_only_past_retention() {
    assert_eq!(broken_by(|record| record.on_held(0, &held(&[]), "its disk")), [NothingLost]);
    assert_eq!(broken_by(|record| record.on_held(0, &held(&[claim(1, 2)]), "its disk")), [NothingLost]);
    for (horizon, broken) in [(3600, &[Agreement, NothingLost, OneDigest][..]), (3601, &[])] {
        let pruned = |record: &mut Record| {
            record.forget_before(horizon);
            record.on_settled(0, &held(&[]));
            record.on_signing_log(0, &[]);
        };
        assert_eq!(broken_by(pruned), broken);
    }
}

#[test]
fn a_signature_that_the_log_lacks_contradicts_or_forgets_is_caught() {
    assert_eq!(broken_by(|record| record.on_signing_log(0, &[])), [OneDigest]);
    assert_eq!(broken_by(|record| record.on_signing_log(0, &[claim(1, 2)])), [OneDigest]);
    assert_eq!(broken_by(|record| record.on_signing_log(3, &[claim(9, 1)])), [OneDigest]);
    for later in [&[claim(2, 6)][..], &[]] {
        let changed = |record: &mut Record| {
            record.on_signing_log(3, &[claim(2, 5)]);
            record.on_signing_log(3, later);
        };
        assert_eq!(broken_by(changed), [OneDigest]);
    }
}

#[test]
fn evidence_against_a_validator_counts_and_against_a_miner_does_not() {
    for (kind, broken) in [("double_signing", &[OneDigest][..]), ("invalid_result", &[])] {
        let finding = Finding { kind: kind.into(), accused: "one".into(), deed: "erred".into() };
        assert_eq!(broken_by(|record| record.on_evidence(0, &finding)), broken);
    }
}
