use quorate_proto::{Claim, Version};
use quorate_storage::{History, LogTransfer, Merged, Move, Standing, Subject};

use super::*;

fn transfer(path: &Path) -> LogTransfer {
    LogTransfer::open_or_create(path, KEY, NETWORK).unwrap()
}

fn history(floor: u64, signed: &[Claim]) -> History {
    let (bls_public_key, network_id) = (KEY, NETWORK);
    History { v: Version, bls_public_key, network_id, moved: None, floor, barred: Vec::new(), signed: signed.into() }
}

fn refusals(path: &Path, claims: &[Claim]) -> Vec<Refusal> {
    open(path).record(claims).unwrap().into_iter().map(|(_, refusal)| refusal).collect()
}

#[test]
fn a_merge_never_weakens_the_log_and_an_export_carries_all_of_it() {
    let dir = new_log();
    let mut log = open(dir.path());
    log.record(&[claim(0, 60, 1), claim(1, 60, 1)]).unwrap();
    log.prune_below(50).unwrap();
    drop(log);
    // One conflict with the log, and one within the file.
    let mut other = history(10, &[claim(0, 60, 2), claim(1, 60, 1), claim(2, 60, 1), claim(3, 60, 1), claim(3, 60, 2)]);
    other.barred.push(Subject { kind: claim(4, 0, 0).kind, subject: claim(4, 0, 0).subject });
    assert_eq!(transfer(dir.path()).merge(&other).unwrap(), Merged { new_claims: 2, conflicts: 2, floor: 50 });

    let copy = tempfile::tempdir().unwrap();
    transfer(copy.path()).merge(&transfer(dir.path()).history().unwrap()).unwrap();
    for path in [dir.path(), copy.path()] {
        let barred = [claim(0, 60, 1), claim(0, 60, 2), claim(3, 60, 1), claim(3, 60, 2), claim(4, 60, 1)];
        assert_eq!(refusals(path, &barred), [Refusal::Barred; 5]);
        assert_eq!(refusals(path, &[claim(2, 60, 2)]), [Refusal::Conflict(claim(2, 60, 1))]);
        assert_eq!(refusals(path, &[claim(5, 49, 1)]), [Refusal::BelowFloor(50)]);
        assert_eq!(refusals(path, &[claim(1, 60, 1), claim(5, 50, 1)]), []);
    }
}

#[test]
fn a_history_of_another_key_or_network_changes_nothing() {
    let dir = new_log();
    let (mut log, good) = (transfer(dir.path()), history(99, &[claim(0, 100, 1)]));
    for bad in
        [History { bls_public_key: FixedBytes::ZERO, ..good.clone() }, History { network_id: B256::ZERO, ..good }]
    {
        assert!(matches!(log.merge(&bad), Err(StoreError::Mismatch { .. })));
    }
    assert_eq!(log.history().unwrap(), history(0, &[]));
}

#[test]
fn a_log_that_is_blank_or_has_moved_does_not_open_for_signing() {
    let dir = tempfile::tempdir().unwrap();
    let refusal = || SigningLog::open(dir.path(), KEY, NETWORK).err();
    drop(transfer(dir.path()));
    assert!(matches!(refusal(), Some(StoreError::NoSigningLog(_))), "as after a crash in an import");
    assert!(LogTransfer::open(dir.path(), KEY, NETWORK).is_err(), "or it could export an empty history");

    let mut log = transfer(dir.path());
    log.merge(&History { moved: Some(Move { number: 4, at: 1 }), ..history(0, &[]) }).unwrap();
    log.retire(100).unwrap();
    log.retire(200).unwrap();
    assert_eq!(log.standing().unwrap(), Standing::Moved(Move { number: 5, at: 100 }));
    drop(log);
    assert!(matches!(refusal(), Some(StoreError::MovedAway(_))));
}

#[test]
fn inspecting_a_log_needs_no_lock_and_ties_it_to_no_network() {
    let dir = new_log();
    SigningLog::inspect(dir.path(), KEY, Some(B256::ZERO)).unwrap();
    let mut held = open(dir.path());
    held.prune_below(7).unwrap();
    assert_eq!(SigningLog::inspect(dir.path(), KEY, Some(NETWORK)).unwrap(), 7);
    assert!(matches!(SigningLog::inspect(dir.path(), KEY, Some(B256::ZERO)), Err(StoreError::Mismatch { .. })));
}
