use std::time::{Duration, Instant};

use quorate_storage::{Changes, Order};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

fn rows(db: &Db) -> usize {
    (1..u8::MAX).map(|table| db.scan(quorate_storage::Table(table), &[], None, Order::Ascending).count()).sum()
}

#[test]
fn pruning_takes_all_of_an_old_batch_and_nothing_of_another() {
    for seed in 0..8 {
        let (dir, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(seed));
        let db = open_store(dir.path());
        let store = Certificates::new(db.clone()).unwrap();
        // Out of order, and sharing digests as unchanged reputation tables do.
        let claims: Vec<_> = (0..30).map(|seq| claim(seq, rng.random_range(0..100), rng.random_range(0..3))).collect();
        for claim in &claims {
            insert(&store, &[*claim]);
            db.put(tables::ENDORSEMENTS, [claim.digest, claim.subject].concat(), []).unwrap();
        }
        let end = store.journal(JournalCursor::default(), 100).unwrap().next.unwrap();
        let kept: Vec<_> = claims.iter().copied().filter(|claim| claim.at >= 50 || *claim == claims[0]).collect();
        assert_eq!(store.prune(50, &[Lane(1), Lane(2)], |claim| *claim == claims[0]).unwrap(), 30 - kept.len());
        for claim in &claims {
            let body = store.certified_body(claim.key()).unwrap();
            assert_eq!(body, kept.contains(claim).then(|| vec![claim.digest[0]].into()));
        }
        assert!(store.outbox(Lane(2), None, 100).unwrap().iter().map(|entry| entry.claim).eq(kept.iter().copied()));
        let (mut cursor, mut listed) = (JournalCursor::default(), 0);
        while let page = store.journal(cursor, 4).unwrap()
            && !page.roots.is_empty()
        {
            (cursor, listed) = (page.next.unwrap(), listed + page.roots.len());
        }
        assert_eq!(listed, kept.len());

        store.prune(100, &[Lane(1), Lane(2)], |_| false).unwrap();
        assert_eq!(rows(&db), 1, "only the journal's own state stays");
        let store = Certificates::new(db).unwrap();
        insert(&store, &[claim(30, 7, 1)]);
        assert_eq!(store.journal(end, 10).unwrap().roots.len(), 1, "a peer's cursor still finds what is new");
        assert_eq!(Some(store.latest_at()), claims.iter().map(|claim| claim.at).max());
    }
}

#[test]
fn the_room_of_pruned_records_is_given_back() {
    let (dir, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(1));
    let db = open_store(dir.path());
    let size = || -> u64 {
        std::fs::read_dir(dir.path()).unwrap().filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum()
    };
    // Each day has small records, and one that is large enough for a file of its own.
    for day in 0..30_u64 {
        let mut changes = Changes::default();
        for (index, bytes) in (0..200_u32).zip([300_000].into_iter().chain(std::iter::repeat(1000))) {
            let value: Vec<u8> = (&mut rng).random_iter().take(bytes).collect();
            changes.put(tables::SEALED, [&day.to_be_bytes()[..], &index.to_be_bytes()].concat(), value);
        }
        db.write(&mut changes).unwrap();
        db.delete_before(tables::SEALED, &[], &day.saturating_sub(3).to_be_bytes()).unwrap();
        db.reclaim().unwrap();
    }
    let started = Instant::now();
    while size() > 8 * 500_000 {
        assert!(started.elapsed() < Duration::from_secs(60), "four days of 500 kB take {} bytes", size());
        std::thread::sleep(Duration::from_millis(20));
    }
}
