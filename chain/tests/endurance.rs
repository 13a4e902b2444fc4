//! The follower over thousands of epochs. It is a program of its own, so that the memory measured is this test's.

#[allow(dead_code, reason = "shared with another test program")]
#[path = "chain/synthetic.rs"]
mod synthetic;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use quorate_chain::{Follower, MemoryEvents};

use crate::synthetic::{BLOCK_SECS, DEPLOYMENT, Synthetic};

const EPOCH_BLOCKS: u64 = 300;
/// By the end of the first, every cache is full.
const STRETCHES: [std::ops::Range<u64>; 3] = [1..1201, 1201..2201, 2201..3201];

/// Resident memory that no file backs, in kilobytes, and open descriptors.
fn footprint() -> (usize, usize) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    (resident.trim_end_matches("kB").trim().parse().unwrap(), std::fs::read_dir("/proc/self/fd").unwrap().count())
}

#[tokio::test]
async fn requests_memory_and_descriptors_stay_flat_over_3000_epochs() {
    // Events are few, since the store is in memory too.
    let endpoint = Synthetic::start(0, (0..32).map(|event| event * 100 * EPOCH_BLOCKS + 1)).await;
    let urls = [endpoint.url.clone(), endpoint.url.clone()];
    let mut follower = Follower::new(&urls, DEPLOYMENT, 10_000, Arc::new(MemoryEvents::default())).unwrap();
    follower.endpoints().review_every(Duration::ZERO);
    let mut measured = Vec::new();
    for epochs in STRETCHES {
        for epoch in epochs {
            endpoint.chain.head.store(epoch * EPOCH_BLOCKS, Relaxed);
            follower.sync().await.unwrap();
            let beacon = follower.locate((epoch * EPOCH_BLOCKS - 1) * BLOCK_SECS).await.unwrap().unwrap().before;
            assert_eq!(follower.ledger_at(beacon).await.unwrap().applied(), epoch.div_ceil(100));
        }
        measured.push((endpoint.chain.requests.swap(0, Relaxed), footprint()));
    }
    println!("requests, and kilobytes and descriptors: {measured:?}");
    let [(_, warm), (earlier, _), (later, last)] = measured[..] else { unreachable!() };
    assert!(later <= earlier + earlier / 100, "{measured:?}");
    assert!(last.0 <= warm.0 + 512 && last.1 <= warm.1 + 8, "{measured:?}");
}
