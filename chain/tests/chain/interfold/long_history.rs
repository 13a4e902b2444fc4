//! What a long history costs a restart, and what bounds a history that an endpoint invents.

use alloy_primitives::{U64, keccak256};

use super::*;
use crate::anvil::word;
use crate::proxy::Reply;

#[tokio::test]
async fn a_restart_asks_about_open_requests_and_about_no_decided_one() {
    let (world, store) = (World::start().await, Arc::new(MemoryEvents::default()));
    world.open_request().await;
    let mut costs = Vec::new();
    for committees in [1, 4] {
        for _ in 0..committees {
            world.form_committee().await;
        }
        world.chain.mine(FINALITY).await;
        let before = world.follower_on(store.clone()).sync().await.unwrap();
        world.proxy.take_calls();
        let after = world.follower_on(store.clone()).sync().await.unwrap();
        assert_eq!(before.replay.requests(), after.replay.requests());
        costs.push(world.proxy.take_calls().len());
    }
    assert_eq!(costs[0], costs[1]);

    // The first request is still open, so the loss of its end is noticed.
    let oldest = world.follower().sync().await.unwrap().replay.requests()[0];
    world.finalize(oldest).await;
    world.proxy.drop_logs(|_| true);
    let error = world.follower_on(store).sync().await.unwrap_err().to_string();
    assert!(error.contains(&format!("the stage of request {oldest:#x}")), "{error}");
}

#[tokio::test]
async fn a_finalized_seed_block_is_not_asked_for_after_a_restart() {
    let (world, store) = (World::start().await, Arc::new(MemoryEvents::default()));
    let e3_id = world.interfold.request(0).await.unwrap();
    world.seed_by_next_block(e3_id).await;
    let entropy = world.chain.pass(1).await;
    world.chain.mine(2 * FINALITY).await;
    for is_restart in [false, true] {
        let synced = world.follower_on(store.clone()).sync().await.unwrap();
        assert_eq!(at_head(&synced, e3_id).seed(), Some(keccak256([entropy.hash, e3_id.into()].concat())));
        let asked = world.proxy.take_calls().iter().any(|call| call.params[0] == json!(U64::from(entropy.number)));
        assert_eq!(asked, !is_restart);
    }
}

#[tokio::test]
async fn an_invented_finalized_block_ends_the_search_and_is_forgotten() {
    let (world, store) = (World::start().await, Arc::new(MemoryEvents::default()));
    let e3_id = world.form_committee().await;
    let invented = json!({"number": U64::from(1u64 << 36), "hash": word(1), "parentHash": word(0), "timestamp": "0x1"});
    world.proxy.inject(move |call, result| match call.method.as_str() {
        "eth_getBlockByNumber" if result.is_null() || call.asks_for_head() || call.params[0] == "finalized" => {
            Reply::Result(invented.clone())
        }
        "eth_getLogs" if result.is_null() => Reply::Result(json!([])),
        _ => Reply::Result(result),
    });
    let urls = [world.proxy.url.clone()];
    let mut deceived = InterfoldFollower::new(&urls, world.interfold.deployment, 1 << 22, store.clone()).unwrap();
    assert!(matches!(deceived.sync().await, Err(ChainError::Barren { .. })));

    world.proxy.heal();
    let synced = world.follower_on(store).confirm_request(e3_id).await.unwrap();
    assert_eq!(at_head(&synced, e3_id), world.trace(e3_id).await.unwrap());
    assert_eq!(synced.finalized, world.chain.rpc.finalized().await.unwrap());
}

#[tokio::test]
async fn too_many_logs_or_an_endless_window_for_tickets_is_refused() {
    let world = World::start().await;
    let e3_id = world.open_request().await;
    let held = Arc::new(parking_lot::Mutex::new(0));
    let seen = held.clone();
    world.follower().on_progress(move |progress| *seen.lock() = progress.logs).sync().await.unwrap();
    let logs = *held.lock();
    world.follower().holding_at_most(logs).sync().await.unwrap();
    assert!(matches!(world.follower().holding_at_most(logs - 1).sync().await, Err(ChainError::TooManyLogs { .. })));

    // The true head at every later height, so that time stands still.
    let mut head: Value = world.chain.rpc.request("eth_getBlockByNumber", ("latest", false)).await.unwrap();
    world.proxy.inject(move |call, result| match call.method.as_str() {
        "eth_getBlockByNumber" if result.is_null() || call.asks_for_head() => {
            head["number"] = if call.asks_for_head() { json!(U64::from(100_000)) } else { call.params[0].clone() };
            Reply::Result(head.clone())
        }
        "eth_getLogs" if result.is_null() => Reply::Result(json!([])),
        _ => Reply::Result(result),
    });
    assert!(world.trace(e3_id).await.unwrap_err().to_string().contains("took tickets for over 65536 blocks"));
}
