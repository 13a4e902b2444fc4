mod durability;
mod history;
mod mnemonic;
mod pruning;

use std::{path::Path, sync::Arc};

use alloy_primitives::{B256, FixedBytes};
use bytes::Bytes;
use quorate_proto::{Batch, CertifiedBatch, Claim, ClaimKey, wire::JournalCursor};
use quorate_storage::{Certificates, Db, Format, Lane, Refusal, SigningLog, StoreError, tables};

const KEY: FixedBytes<48> = FixedBytes::repeat_byte(7);
const NETWORK: B256 = B256::repeat_byte(9);

fn claim(seq: u64, at: u64, digest: u8) -> Claim {
    ClaimKey::round(B256::ZERO, 1, seq).claim(at, B256::repeat_byte(digest))
}

fn open(path: &Path) -> SigningLog {
    SigningLog::open(path, KEY, NETWORK).unwrap()
}

fn new_log() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    SigningLog::create(dir.path(), KEY).unwrap();
    dir
}

fn open_store(path: &Path) -> Arc<Db> {
    Db::open_or_create(path, tables::FORMAT).unwrap().into()
}

fn insert(store: &Certificates, claims: &[Claim]) -> Vec<Claim> {
    let batch = Batch::new(claims.to_vec()).unwrap();
    let certified =
        CertifiedBatch { batch, validators_hash: B256::ZERO, signers: vec![0], signature: FixedBytes::ZERO };
    let bodies: Vec<_> = claims.iter().map(|claim| Bytes::from(vec![claim.digest[0]])).collect();
    store.insert(&certified, &bodies, |_, _| &[Lane(1), Lane(2)]).unwrap()
}

#[test]
fn a_second_digest_is_refused_within_a_batch_and_after_a_restart() {
    let dir = new_log();
    let (first, second) = (claim(0, 10, 1), claim(0, 10, 2));
    let conflict = [(second, Refusal::Conflict(first))];
    assert_eq!(open(dir.path()).record(&[first, second, claim(1, 10, 3)]).unwrap(), conflict);
    assert_eq!(open(dir.path()).record(&[second, first, claim(1, 10, 3)]).unwrap(), conflict);
}

#[test]
fn the_floor_refuses_what_was_pruned_and_never_falls() {
    let dir = new_log();
    let mut log = open(dir.path());
    assert!(log.record(&[claim(0, 99, 1), claim(1, 100, 1)]).unwrap().is_empty());
    log.prune_below(100).unwrap();
    log.prune_below(5).unwrap();
    drop(log);
    let refused = open(dir.path()).record(&[claim(0, 99, 2), claim(1, 100, 2)]).unwrap();
    assert_eq!(refused[0].1, Refusal::BelowFloor(100));
    assert_eq!(refused[1].1, Refusal::Conflict(claim(1, 100, 1)));
}

#[test]
fn a_log_opens_only_if_it_exists_for_its_key_and_network_and_once() {
    let dir = new_log();
    let missing = dir.path().join("missing");
    assert!(matches!(SigningLog::open(&missing, KEY, NETWORK), Err(StoreError::NoSigningLog(_))));
    assert!(!missing.exists());
    let held = open(dir.path());
    assert!(matches!(SigningLog::open(dir.path(), KEY, NETWORK), Err(StoreError::Locked(_))));
    drop(held);
    let refusal = |key, network| SigningLog::open(dir.path(), key, network).err().unwrap();
    assert!(matches!(refusal(FixedBytes::ZERO, NETWORK), StoreError::Mismatch { what: "key", .. }));
    assert!(matches!(refusal(KEY, B256::ZERO), StoreError::Mismatch { what: "network", .. }));
}

#[test]
fn certificates_their_journal_and_the_outbox_survive_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Certificates::new(open_store(dir.path())).unwrap();
    let [a, b, c] = [claim(0, 1, 1), claim(1, 1, 2), claim(2, 1, 3)];
    let store = open();
    assert_eq!(insert(&store, &[a, b]), []);
    let cursor = store.journal(JournalCursor::default(), 10).unwrap().next.unwrap();
    assert_eq!(insert(&store, &[b, c, claim(0, 1, 9)]), [a]);
    store.delivered(Lane(1), &store.outbox(Lane(1), None, 1).unwrap()).unwrap();
    drop(store);

    let store = open();
    let owed = |lane, after| store.outbox(lane, after, 10).unwrap().iter().map(|entry| entry.claim).collect::<Vec<_>>();
    assert_eq!(owed(Lane(1), None), [b, c]);
    let first = store.outbox(Lane(2), None, 1).unwrap();
    assert_eq!((first[0].claim, owed(Lane(2), first.first())), (a, vec![b, c]));
    assert_eq!(store.certificate(NETWORK, a.key()).unwrap().unwrap().proof, [b.leaf()]);
    assert_eq!(store.body(&c).unwrap(), [3].as_slice());
    assert_eq!(store.journal(cursor, 10).unwrap().roots.len(), 1);
    assert_eq!(store.journal(JournalCursor { id: !cursor.id, ..cursor }, 10).unwrap().roots.len(), 2);
}
