use std::{collections::BTreeMap, fs, path::PathBuf};

use quorate_proto::Version;
use quorate_storage::{History, LogTransfer};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::*;

fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// A log of 20 records, whose write-ahead file `damage` has changed.
fn damaged_log(damage: impl FnOnce(&mut Vec<u8>)) -> tempfile::TempDir {
    let dir = new_log();
    let mut log = open(dir.path());
    (0..20).for_each(|seq| assert!(log.record(&[claim(seq, 10, 1)]).unwrap().is_empty()));
    drop(log);
    let is_journal = |(path, _): &(PathBuf, _)| path.extension().is_some_and(|end| end == "log");
    let (journal, mut bytes) = files(dir.path()).into_iter().rfind(is_journal).unwrap();
    damage(&mut bytes);
    fs::write(journal, bytes).unwrap();
    dir
}

/// Runs `work` on a thread whose every sync the kernel fails.
fn without_syncs<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let syncs = [libc::SYS_fsync, libc::SYS_fdatasync].map(|call| (call, Vec::new())).into();
    let (fail, arch) = (SeccompAction::Errno(libc::EIO as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter: BpfProgram = SeccompFilter::new(syncs, SeccompAction::Allow, fail, arch).unwrap().try_into().unwrap();
    let confined = || seccompiler::apply_filter(&filter).map(|()| work()).unwrap();
    std::thread::scope(|scope| scope.spawn(confined).join().unwrap())
}

#[test]
fn a_recorded_claim_is_synced_before_record_returns() {
    // The second time, the claim reads back though it may never have reached the disk.
    let dir = new_log();
    for _ in 0..2 {
        let mut log = open(dir.path());
        let recorded = without_syncs(|| log.record(&[claim(0, 10, 1)]));
        assert!(matches!(recorded, Err(StoreError::Engine { .. })), "{recorded:?}");
    }
}

#[test]
fn nothing_is_pruned_until_the_floor_is_synced() {
    let dir = new_log();
    let mut log = open(dir.path());
    log.record(&[claim(0, 10, 1)]).unwrap();
    assert!(without_syncs(|| log.prune_below(100)).is_err());
    drop(log);
    assert_eq!(LogTransfer::open(dir.path(), KEY, NETWORK).unwrap().history().unwrap().signed, [claim(0, 10, 1)]);
}

#[test]
fn a_damaged_log_does_not_open_with_records_missing() {
    let dir = damaged_log(|bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
    });
    assert!(matches!(SigningLog::open(dir.path(), KEY, NETWORK), Err(StoreError::Engine { .. })));
}

#[test]
fn a_log_that_lost_its_newest_records_signs_nothing() {
    for lost in [1, 50, 1000, usize::MAX] {
        let dir = damaged_log(|bytes| bytes.truncate(bytes.len().saturating_sub(lost)));
        for _restart in 0..3 {
            assert!(matches!(SigningLog::inspect(dir.path(), KEY, None), Err(StoreError::CutShort(_))), "{lost}");
            assert!(matches!(SigningLog::open(dir.path(), KEY, NETWORK), Err(StoreError::CutShort(_))), "{lost}");
            assert!(matches!(LogTransfer::open(dir.path(), KEY, NETWORK), Err(StoreError::CutShort(_))), "{lost}");
        }
        let (barred, signed) = (Vec::new(), Vec::new());
        let afresh =
            History { v: Version, bls_public_key: KEY, network_id: NETWORK, moved: None, floor: 11, barred, signed };
        LogTransfer::open_or_create(dir.path(), KEY, NETWORK).unwrap().merge(&afresh).unwrap();
        let refused = open(dir.path()).record(&[claim(19, 10, 2), claim(20, 11, 1)]).unwrap();
        assert_eq!(refused, [(claim(19, 10, 2), Refusal::BelowFloor(11))]);
    }
}

#[test]
fn a_write_that_a_crash_cut_short_is_no_loss() {
    let dir = damaged_log(|bytes| bytes.extend_from_within(..30));
    assert_eq!(open(dir.path()).record(&[claim(19, 10, 2)]).unwrap()[0].1, Refusal::Conflict(claim(19, 10, 1)));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let dir = tempfile::tempdir().unwrap();
    let newer = Db::open_or_create(dir.path(), Format { version: 2, ..tables::FORMAT }).unwrap();
    newer.put(tables::EVENTS, "key", "value").unwrap();
    drop(newer);
    let before = files(dir.path());
    for open in [Db::open_or_create, Db::open, Db::open_read_only] {
        let error = open(dir.path(), tables::FORMAT).err().unwrap().to_string();
        assert!(error.contains("holds `quorate store version 2`"), "{error}");
    }
    assert!(files(dir.path()) == before);
}
