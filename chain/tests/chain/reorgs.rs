//! The follower when blocks are replaced.

use std::sync::Arc;

use alloy_primitives::U64;
use quorate_chain::{ChainError, EventStore, MemoryEvents, Stream};
use quorate_rules::necter::project::project_id;
use serde_json::{Value, json};

use crate::anvil::*;
use crate::proxy::{Proxy, Reply};

#[tokio::test]
async fn a_reorg_that_keeps_the_height_and_the_count_is_seen() {
    let chain = Anvil::start().await;
    let mut follower = chain.follower();
    let kept = chain.bond([1]).await;
    let replaced = chain.bond([2]).await;
    assert_eq!(synced_nodes(&mut follower).await, [1, 2]);

    chain.roll_back(1).await;
    let replacement = chain.bond([3]).await;
    assert_eq!(replacement.number, replaced.number);
    assert!(matches!(follower.ledger_at(replaced).await, Err(ChainError::NotCanonical { .. })));
    assert!(matches!(follower.ledger_at(replacement).await, Err(ChainError::NotProven { .. })));

    assert_eq!(synced_nodes(&mut follower).await, [1, 3]);
    assert_eq!(nodes_at(&mut follower, kept).await, [1]);
}

#[tokio::test]
async fn a_reorg_while_the_node_was_down_rewinds_to_the_fork_and_no_further() {
    let chain = Anvil::start().await;
    let (proxy, store) = (Proxy::start(&chain).await, Arc::new(MemoryEvents::default()));
    chain.bond([1, 2]).await;
    let fork = chain.bond([3]).await;
    for node in 4..9 {
        chain.bond([node]).await;
    }
    chain.follower_via(&proxy.url, store.clone()).sync().await.unwrap();
    proxy.take_calls();

    chain.roll_back(5).await;
    chain.bond([10, 11]).await;
    chain.mine(10).await;
    assert_eq!(synced_nodes(&mut chain.follower_via(&proxy.url, store)).await, [1, 2, 3, 10, 11]);
    assert!(proxy.take_log_ranges().iter().all(|(from, _)| *from >= fork.number));
}

#[tokio::test]
async fn a_reorg_may_put_events_behind_the_cursor_or_take_a_project_away() {
    let chain = Anvil::start().await;
    let mut follower = chain.follower();
    let short_lived = project_id(DEVELOPER, "short-lived").unwrap();
    chain.settle(&[chain.register("short-lived").await]).await;
    chain.mine(9).await;
    follower.sync().await.unwrap();
    assert!(follower.projects().get(&short_lived).is_some());

    chain.roll_back(10).await;
    chain.bond([1]).await;
    chain.mine(10).await;
    assert_eq!(synced_nodes(&mut follower).await, [1]);
    assert_eq!(follower.projects().iter().map(|(id, _)| *id).collect::<Vec<_>>(), [chain.project_id]);
}

#[tokio::test]
async fn a_lower_head_is_lag_until_it_lasts() {
    let chain = Anvil::start().await;
    let store = Arc::new(MemoryEvents::default());
    let mut follower = chain.follower_via(&chain.url, store.clone());
    let lower = chain.bond([1]).await;
    let higher = chain.bond([2]).await;
    follower.sync().await.unwrap();

    chain.roll_back(1).await;
    for _ in 0..32 {
        assert_eq!(follower.sync().await.unwrap(), higher);
    }
    assert_eq!(follower.sync().await.unwrap(), lower);
    assert_eq!(nodes_at(&mut follower, lower).await, [1]);
    assert_eq!(
        store.events(Stream::Staking.into(), 0, 9).unwrap().len(),
        2,
        "nothing is dropped for a lagging endpoint"
    );

    chain.bond([3]).await;
    assert_eq!(synced_nodes(&mut follower).await, [1, 3]);
}

#[tokio::test]
async fn a_shorter_chain_that_is_later_in_time_is_followed_at_once() {
    let chain = Anvil::start().await;
    let mut follower = chain.follower();
    chain.bond([1]).await;
    chain.mine(5).await;
    follower.sync().await.unwrap();

    chain.roll_back(6).await;
    let shorter = chain.pass(HOUR).await;
    assert_eq!(follower.sync().await.unwrap(), shorter);
    assert_eq!(nodes_at(&mut follower, shorter).await, [0; 0]);
}

#[tokio::test]
async fn a_reorg_in_the_middle_of_a_sync_stores_nothing_of_the_new_fork() {
    let chain = Anvil::start().await;
    let proxy = Proxy::start(&chain).await;
    let mut follower = proxy.follower(&chain);
    let first = chain.bond([1]).await;
    follower.sync().await.unwrap();
    chain.bond([2]).await;
    let header = async |number: u64| {
        chain.rpc.request::<_, Value>("eth_getBlockByNumber", (U64::from(number), false)).await.unwrap()
    };
    let old_fork = [header(first.number).await, header(first.number + 1).await];

    chain.roll_back(2).await;
    chain.bond([3]).await;
    chain.bond([4]).await;
    let staking = json!(chain.contracts.staking);
    // The endpoint switches forks as it is asked for logs. Both forks have the same counts.
    let mut switched = false;
    proxy.inject(move |call, result| {
        if call.method == "eth_call" && !switched {
            return Reply::Result(json!(word(if call.params[0]["to"] == staking { 2 } else { 1 })));
        }
        switched |= call.log_range().is_some();
        let old = old_fork.iter().find(|block| block["number"] == result["number"]).filter(|_| !switched);
        Reply::Result(old.cloned().unwrap_or(result))
    });
    assert!(matches!(follower.sync().await, Err(ChainError::Reorganized { .. })));
    assert_eq!(synced_nodes(&mut follower).await, [3, 4]);
}

#[tokio::test]
async fn a_remembered_boundary_is_dropped_when_its_blocks_are_replaced() {
    let chain = Anvil::start().await;
    let mut follower = chain.follower();
    let time = chain.mine(3).await.timestamp - 5;
    follower.sync().await.unwrap();
    let old = follower.locate(time).await.unwrap().unwrap();

    chain.roll_back(2).await;
    let (before, after) = (chain.pass(1).await, chain.pass(HOUR).await);
    let new = follower.locate(time).await.unwrap().unwrap();
    assert_eq!((new.before, new.after), (before, after));
    assert_ne!(new, old);
}

#[tokio::test]
async fn events_of_a_passing_fork_stay_out_of_the_ledger_when_the_proven_head_returns() {
    let chain = Anvil::start().await;
    let proxy = Proxy::start(&chain).await;
    let mut follower = proxy.follower(&chain);
    chain.pass(12).await;
    let proven: Value = chain.rpc.request("eth_getBlockByNumber", ("latest", false)).await.unwrap();
    follower.sync().await.unwrap();

    // The fork's bond is stored, and then the sync fails on the fork's project.
    chain.roll_back(1).await;
    chain.settle(&[chain.relay(chain.bond_intent(1, MINIMUM)).await, chain.register("passing").await]).await;
    let registry = json!(chain.contracts.project_registry);
    proxy.inject(move |call, result| {
        Reply::Result(if call.params[0]["address"][0] == registry { json!([]) } else { result })
    });
    assert!(matches!(follower.sync().await, Err(ChainError::Incomplete { stream: Stream::Projects, .. })));

    proxy.inject(move |_, result| {
        Reply::Result(if result["number"] == proven["number"] { proven.clone() } else { result })
    });
    assert_eq!(synced_nodes(&mut follower).await, [0; 0]);
}
