//! The follower on an honest endpoint: what it costs, where it resumes, and how it finds a time.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use alloy_primitives::hex;
use quorate_chain::{ChainError, Deployment, EventStore, Follower, Journal, MemoryEvents, Stream};
use quorate_rules::blocks::{Block, Boundary};

use crate::anvil::*;
use crate::proxy::{Proxy, Reply};

#[tokio::test]
async fn a_quiet_chain_costs_no_logs_and_a_new_event_only_the_new_blocks() {
    let chain = Anvil::start().await;
    let proxy = Proxy::start(&chain).await;
    let mut follower = proxy.follower(&chain);
    chain.bond([1]).await;
    // Spawning needs the future to be `Send`, as the validator does.
    let mut follower = tokio::spawn(async move { (synced_nodes(&mut follower).await, follower).1 }).await.unwrap();
    proxy.take_calls();

    follower.sync().await.unwrap();
    assert_eq!(proxy.take_calls().len(), 1);
    chain.mine(1).await;
    follower.sync().await.unwrap();
    assert_eq!(proxy.take_calls().len(), 4, "the head, the chain id and two counts");
    chain.mine(20).await;
    follower.sync().await.unwrap();
    assert_eq!(proxy.take_log_ranges(), []);

    let block = chain.bond([2]).await;
    assert_eq!(synced_nodes(&mut follower).await, [1, 2]);
    assert_eq!(proxy.take_log_ranges(), [(block.number, block.number)]);
}

#[tokio::test]
async fn an_interrupted_sync_resumes_after_a_restart_although_old_state_is_pruned() {
    let chain = Anvil::start().await;
    chain.bond([1]).await;
    chain.mine(400).await;
    chain.bond([2]).await;
    let (proxy, store) = (Proxy::start(&chain).await, Arc::new(MemoryEvents::default()));
    let start = || Follower::new(std::slice::from_ref(&proxy.url), chain.deployment(), 50, store.clone()).unwrap();

    proxy.inject(|call, result| match call.log_range() {
        Some((from, _)) if from > 350 => Reply::Raw(401, "the key has expired".into()),
        _ => Reply::Result(result),
    });
    assert!(start().sync().await.unwrap_err().to_string().contains("the key has expired"));
    assert!(proxy.take_log_ranges().iter().all(|(from, to)| to - from < 50));

    proxy.heal();
    assert_eq!(synced_nodes(&mut start()).await, [1, 2]);
    let staking = hex::encode_prefixed(chain.contracts.staking);
    let calls = proxy.take_calls();
    let earliest =
        calls.iter().filter(|call| call.params[0]["address"][0] == staking).filter_map(|call| call.log_range()).min();
    assert!(earliest.unwrap().0 > 256, "{earliest:?}");
}

#[tokio::test]
async fn a_store_of_another_deployment_is_refused() {
    let chain = Anvil::start().await;
    let store = Arc::new(MemoryEvents::default());
    chain.follower_via(&chain.url, store.clone()).sync().await.unwrap();
    let ours = chain.deployment();
    for other in [Deployment { chain_id: 1, ..ours }, Deployment { project_registry: STRANGER, ..ours }] {
        let opened = Follower::new(std::slice::from_ref(&chain.url), other, 100, store.clone());
        assert!(matches!(opened, Err(ChainError::ForeignStore { stream: Stream::Projects })));
    }
}

#[derive(Default)]
struct Disk {
    events: MemoryEvents,
    full: AtomicBool,
}

impl EventStore for Disk {
    fn cursor(&self, journal: Journal) -> io::Result<Option<Vec<u8>>> {
        self.events.cursor(journal)
    }

    fn events(&self, journal: Journal, from_seq: u64, limit: usize) -> io::Result<Vec<Vec<u8>>> {
        self.events.events(journal, from_seq, limit)
    }

    fn write(&self, journal: Journal, from_seq: u64, events: &[Vec<u8>], cursor: &[u8]) -> io::Result<()> {
        if self.full.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.events.write(journal, from_seq, events, cursor)
    }
}

#[tokio::test]
async fn a_failed_write_proves_nothing_and_loses_nothing() {
    let chain = Anvil::start().await;
    let disk = Arc::new(Disk::default());
    let mut follower = chain.follower_via(&chain.url, disk.clone());
    follower.sync().await.unwrap();
    let block = chain.bond([1]).await;

    disk.full.store(true, Ordering::Relaxed);
    assert!(matches!(follower.sync().await, Err(ChainError::Store(_))));
    assert!(matches!(follower.ledger_at(block).await, Err(ChainError::NotProven { .. })));
    disk.full.store(false, Ordering::Relaxed);
    assert_eq!(synced_nodes(&mut follower).await, [1]);
}

#[tokio::test]
async fn every_time_is_located_among_repeating_and_jumping_timestamps() {
    let chain = Anvil::start().await;
    for gap in [12, 0, 0, 0, 1, 5 * HOUR, 0, 12, 12, 12, DAY, 1, 0, 0, 12, 0] {
        chain.pass(gap).await;
    }
    let proxy = Proxy::start(&chain).await;
    let mut follower = proxy.follower(&chain);
    assert_eq!(follower.locate(GENESIS + 1).await.unwrap(), None, "nothing is synced yet");
    let head = follower.sync().await.unwrap();
    let mut blocks: Vec<Block> = Vec::new();
    for number in 0..=head.number {
        blocks.push(chain.rpc.block(number).await.unwrap().unwrap());
    }
    assert_eq!(chain.rpc.block(head.number + 1).await.unwrap(), None);

    for time in blocks.iter().flat_map(|block| [block.timestamp, block.timestamp + 1]).filter(|time| *time > GENESIS) {
        assert_eq!(follower.locate(time).await.unwrap(), Boundary::find(&blocks, time), "time {time}");
    }
    assert!(matches!(follower.locate(GENESIS).await, Err(ChainError::BeforeGenesis { .. })));

    proxy.take_calls();
    follower.locate(GENESIS + HOUR).await.unwrap().unwrap();
    assert_eq!(proxy.take_calls().len(), 1);
}
