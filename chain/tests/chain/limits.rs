//! What the follower does with a chain that is invented, and with a history that is long.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quorate_chain::{ChainError, Condition, EventStore, Follower, Journal, MemoryEvents};

use crate::synthetic::{BLOCK_SECS, DEPLOYMENT, Synthetic};

fn follower(endpoints: &[&Synthetic], max_log_range: u64, store: Arc<dyn EventStore>) -> Follower {
    let urls: Vec<_> = endpoints.iter().map(|endpoint| endpoint.url.clone()).collect();
    Follower::new(&urls, DEPLOYMENT, max_log_range, store).unwrap()
}

async fn inventor() -> Synthetic {
    let endpoint = Synthetic::start(1 << 36, [10]).await;
    endpoint.chain.invented_events.store(1 << 40, Relaxed);
    endpoint
}

#[tokio::test]
async fn an_invented_head_and_count_end_the_search_and_spoil_nothing() {
    let (liar, store) = (inventor().await, Arc::new(MemoryEvents::default()));
    let error = follower(&[&liar], 100_000, store.clone()).sync().await.unwrap_err();
    assert!(matches!(error, ChainError::Barren { from: 100_000, .. }), "{error}");

    let honest = Synthetic::start(5000, [10, 20, 4000]).await;
    honest.expect_ledger(&mut follower(&[&honest], 100_000, store)).await;
}

#[tokio::test]
async fn an_invented_head_is_left_soon_for_an_endpoint_that_has_no_such_blocks() {
    let (liar, honest) = (inventor().await, Synthetic::start(5000, [10, 20, 4000]).await);
    let mut follower = follower(&[&liar, &honest], 100, Arc::new(MemoryEvents::default()));
    honest.expect_ledger(&mut follower).await;
    assert!(liar.chain.log_requests.load(Relaxed) < 400);
    let report = follower.endpoints().health().report();
    assert_eq!((report[0].condition, report[1].condition), (Condition::Failing, Condition::Healthy));
}

#[tokio::test]
async fn a_true_stretch_with_no_log_is_crossed_in_more_than_one_try() {
    let endpoint = Synthetic::start(50_000_000, [10, 49_000_000]).await;
    let mut follower = follower(&[&endpoint], 1_000_000, Arc::new(MemoryEvents::default()));
    assert!(matches!(follower.sync().await, Err(ChainError::Barren { .. })));
    endpoint.expect_ledger(&mut follower).await;
}

#[derive(Default)]
struct CountsReads {
    events: MemoryEvents,
    read: AtomicUsize,
}

impl EventStore for CountsReads {
    fn cursor(&self, journal: Journal) -> io::Result<Option<Vec<u8>>> {
        self.events.cursor(journal)
    }

    fn events(&self, journal: Journal, from_seq: u64, limit: usize) -> io::Result<Vec<Vec<u8>>> {
        self.events.events(journal, from_seq, limit).inspect(|events| _ = self.read.fetch_add(events.len(), Relaxed))
    }

    fn write(&self, journal: Journal, from_seq: u64, events: &[Vec<u8>], cursor: &[u8]) -> io::Result<()> {
        self.events.write(journal, from_seq, events, cursor)
    }
}

#[tokio::test]
async fn a_restart_costs_the_same_however_long_the_history_is() {
    let mut costs = Vec::new();
    for events in [10, 20_000] {
        let endpoint = Synthetic::start(events * 10, (0..events).map(|event| event * 10)).await;
        let store = Arc::new(CountsReads::default());
        follower(&[&endpoint], 10_000, store.clone()).sync().await.unwrap();
        endpoint.chain.head.fetch_add(1000, Relaxed);
        endpoint.chain.requests.store(0, Relaxed);
        store.read.store(0, Relaxed);

        let mut restarted = follower(&[&endpoint], 10_000, store.clone());
        restarted.sync().await.unwrap();
        costs.push((endpoint.chain.requests.load(Relaxed), store.read.load(Relaxed)));
        endpoint.expect_ledger(&mut restarted).await;
    }
    assert_eq!(costs[0], costs[1], "requests, and events read");
}

#[tokio::test]
async fn only_the_last_1024_boundaries_are_remembered() {
    let endpoint = Synthetic::start(0, []).await;
    let mut follower = follower(&[&endpoint], 10_000, Arc::new(MemoryEvents::default()));
    for block in 1..=1025 {
        endpoint.chain.head.store(block, Relaxed);
        follower.sync().await.unwrap();
        follower.locate(block * BLOCK_SECS).await.unwrap().unwrap();
    }
    let mut cost = async |block: u64| {
        endpoint.chain.requests.store(0, Relaxed);
        assert_eq!(follower.locate(block * BLOCK_SECS).await.unwrap().unwrap().after.number, block);
        endpoint.chain.requests.load(Relaxed)
    };
    assert_eq!(cost(2).await, 1);
    assert!(cost(1).await > 1);
}
