//! Following an honest endpoint, with the limits and omissions that honest endpoints have.

use std::sync::Arc;

use alloy_primitives::{U256, keccak256};
use parking_lot::Mutex;
use quorate_chain::interfold::InterfoldFollower;
use quorate_chain::interfold::decode::Deployment;
use quorate_chain::interfold::dev::{DevInterfold, NewOperator, Settings};
use quorate_chain::{ChainError, MemoryEvents};
use quorate_rules::interfold::{HistoryError, Verdict};
use serde_json::json;

use super::*;
use crate::anvil::STRANGER;
use crate::proxy::Reply;

#[tokio::test]
async fn a_committee_is_seen_at_the_head_and_later_at_finality() {
    let world = World::start().await;
    let mut follower = world.follower();
    let e3_id = world.form_committee().await;
    world.chain.mine(FINALITY - 1).await;
    let synced = follower.confirm_request(e3_id).await.unwrap();
    assert_eq!(at_head(&synced, e3_id).verdict(), Verdict::Agrees);
    assert_eq!(synced.replay.sortition(e3_id, synced.finality()).unwrap().verdict(), Verdict::Open);

    world.proxy.take_calls();
    follower.sync().await.unwrap();
    follower.sync_finalized().await.unwrap();
    assert_eq!(world.proxy.take_calls().len(), 2, "one call each while nothing moves");

    world.chain.mine(1).await;
    let synced = follower.sync_finalized().await.unwrap();
    assert_eq!(synced.replay.sortition(e3_id, synced.finality()).unwrap().verdict(), Verdict::Agrees);
}

#[tokio::test]
async fn range_caps_and_missing_timestamps_and_methods_change_nothing() {
    let world = World::start().await;
    let first = world.form_committee().await;
    world.interfold.replace_provider().await.unwrap();
    let second = world.form_committee().await;
    world.chain.mine(250).await;
    let expected = [world.trace(first).await.unwrap(), world.trace(second).await.unwrap()];
    assert_eq!(expected.each_ref().map(Sortition::verdict), [Verdict::Agrees; 2]);

    world.proxy.inject(|call, mut result| match call.log_range() {
        Some((from, to)) if to - from >= 10 => Reply::Error(400, json!({"code": -32600, "message": "10 blocks"})),
        Some(_) => {
            let logs = result.as_array_mut().unwrap();
            logs.iter_mut().for_each(|log| drop(log.as_object_mut().unwrap().remove("blockTimestamp").unwrap()));
            logs.extend(logs.first().cloned());
            logs.reverse();
            Reply::Result(result)
        }
        None if call.method == "eth_getBlockReceipts" => Reply::Error(200, json!({"code": -32601, "message": "no"})),
        None => Reply::Result(result),
    });
    let reports = Arc::new(Mutex::new(Vec::new()));
    let heard = reports.clone();
    let mut follower = world.follower().on_progress(move |progress| heard.lock().push(progress.reached));
    let synced = follower.sync().await.unwrap();
    assert_eq!([first, second].map(|id| at_head(&synced, id)), expected, "without the help of receipts");
    assert_eq!(at_head(&follower.confirm_request(second).await.unwrap(), second), expected[1]);
    let reports = reports.lock();
    assert!(reports.len() > 25 && reports.is_sorted() && reports.last() == Some(&synced.head.number), "{reports:?}");
}

#[tokio::test]
async fn a_reorg_replaces_the_tail_and_one_below_finality_replaces_everything() {
    let world = World::start().await;
    let mut follower = world.follower();
    let e3_id = world.form_committee().await;
    assert_eq!(at_head(&follower.sync().await.unwrap(), e3_id).submissions.len(), 6);

    world.chain.roll_back(2).await;
    world.chain.pass(1).await;
    world.chain.mine(FINALITY + 5).await;
    let after = at_head(&follower.confirm_request(e3_id).await.unwrap(), e3_id);
    assert_eq!((after.verdict(), after.submissions.len()), (Verdict::Open, 4));

    world.chain.roll_back(FINALITY + 7).await;
    assert!(matches!(follower.sync().await, Err(ChainError::Lagging { .. })), "so far it only looks shorter");
    world.chain.pass(2).await;
    assert_eq!(at_head(&follower.confirm_request(e3_id).await.unwrap(), e3_id).submissions.len(), 2);
}

/// The stand-ins have no block-hash generation, so the proxy rewrites a request as one of it.
#[tokio::test]
async fn a_block_hash_seed_follows_its_block_through_a_reorg() {
    let world = World::start().await;
    let e3_id = world.interfold.request(0).await.unwrap();
    world.seed_by_next_block(e3_id).await;
    let mut follower = world.follower();
    for secs in [5, 6] {
        assert_eq!(at_head(&follower.sync().await.unwrap(), e3_id).seed(), None);
        let entropy = world.chain.pass(secs).await;
        world.chain.pass(1).await;
        let seed = keccak256([entropy.hash, e3_id.into()].concat());
        assert_eq!(at_head(&follower.sync().await.unwrap(), e3_id).seed(), Some(seed));
        world.chain.roll_back(2).await;
    }
}

#[tokio::test]
async fn a_wrong_chain_address_or_request_is_named() {
    let world = World::start().await;
    let e3_id = world.form_committee().await;
    let right = world.interfold.deployment;
    let other = DevInterfold::deploy(&world.chain.dev, Settings::default()).await.unwrap();
    let new = |n| NewOperator { address: operator(n + 50), owner: owner(n), tickets: U256::ONE };
    other.register(&[new(0), new(1), new(2)]).await.unwrap();
    world.chain.pass(1).await;
    let later = world.form_committee().await;

    let cases = [
        (Deployment { chain_id: 1, ..right }, e3_id, "serves chain 31337"),
        (Deployment { registry: STRANGER, ..right }, e3_id, "has no ciphernode registry contract at"),
        (Deployment { interfold: right.registry, ..right }, e3_id, "is not the Interfold contract"),
        (Deployment { registry: right.bonding, ..right }, e3_id, "is not the ciphernode registry contract"),
        (Deployment { bonding: world.chain.contracts.token, ..right }, e3_id, "is not the bonding contract: it"),
        (Deployment { bonding: other.deployment.bonding, ..right }, later, "is not the bonding contract of"),
        (Deployment { registry: other.deployment.registry, ..right }, later, "check the contract addresses"),
        (Deployment { first_block: right.first_block + 1, ..right }, e3_id, "older than that block"),
    ];
    for (deployment, e3_id, cause) in cases {
        let (urls, store) = ([world.chain.url.clone()], Arc::new(MemoryEvents::default()));
        let mut follower = InterfoldFollower::new(&urls, deployment, 10_000, store).unwrap();
        let error = follower.confirm_request(e3_id).await.unwrap_err().to_string();
        assert!(error.contains(cause), "not {cause}, but {error}");
    }
    let unknown = world.trace(later + U256::ONE).await;
    assert!(matches!(unknown, Err(ChainError::History(HistoryError::UnknownRequest(_)))), "{unknown:?}");
}
