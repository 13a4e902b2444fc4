//! An endpoint that leaves logs out gets the true answer or an error, and never another verdict.

use std::sync::Arc;

use alloy_primitives::{U64, U256};
use quorate_chain::interfold::InterfoldFollower;
use quorate_chain::interfold::decode::abi::{Bonding, Registry};
use quorate_chain::interfold::stand_ins::{TestnetBonding, TestnetRegistry};
use quorate_chain::{ChainError, MemoryEvents};
use quorate_rules::interfold::Verdict;
use serde_json::json;

use super::*;
use crate::proxy::Reply;

fn block_of(log: &Value) -> u64 {
    serde_json::from_value::<U64>(log["blockNumber"].clone()).unwrap().to()
}

impl World {
    async fn all_logs(&self) -> Vec<Value> {
        let first = U64::from(self.interfold.deployment.first_block);
        self.chain.rpc.request("eth_getLogs", [json!({"fromBlock": first})]).await.unwrap()
    }
}

#[tokio::test]
async fn no_single_lost_log_or_block_changes_a_trace() {
    let world = World::start().await;
    let (bonding, registry) = (world.interfold.deployment.bonding, world.interfold.deployment.registry);
    let (dev, balance) = (&world.chain.dev, U256::from(9000 * 10u128.pow(18)));
    let changes = [
        dev.send(bonding, &TestnetBonding::setBalanceCall { operator: operator(2), balance }).await.unwrap(),
        dev.send(bonding, &TestnetBonding::transferBondCall { operator: operator(3), bondOwner: owner(4) })
            .await
            .unwrap(),
        dev.send(registry, &TestnetRegistry::setTimesCall { window: 50, timeout: 60 }).await.unwrap(),
    ];
    world.chain.settle(&changes).await;
    let e3_id = world.form_committee().await;
    dev.send(bonding, &TestnetBonding::deregisterCall { operator: operator(5) }).await.unwrap();
    world.chain.mine(FINALITY).await;
    let truth = world.trace(e3_id).await.unwrap();
    assert_eq!(truth.verdict(), Verdict::Agrees);

    let mut named = 0;
    for lost in world.all_logs().await {
        let (block, is_first) = (block_of(&lost), lost["logIndex"] == "0x0");
        for whole_block in [false, true].into_iter().filter(|whole| is_first || !whole) {
            let only = lost.clone();
            world.proxy.drop_logs(move |log| if whole_block { block_of(log) == block } else { *log == only });
            match world.trace(e3_id).await {
                Ok(trace) => assert_eq!(trace, truth, "without {lost}"),
                Err(error) => {
                    assert!(error.to_string().contains("fix: "), "without {lost}: {error}");
                    let is_in_window = block > truth.terms.at.block && block < truth.decided_at.unwrap().block;
                    assert!(!is_in_window, "receipts should have repaired {lost}: {error}");
                    named += 1;
                }
            }
        }
    }
    assert!(named > 20, "only {named} losses were noticed");
}

#[tokio::test]
async fn a_lost_ticket_neither_frames_an_honest_registry_nor_hides_a_wrong_committee() {
    let world = World::start().await;
    let e3_id = world.open_request().await;
    let winners = world.trace(e3_id).await.unwrap().candidates.committee().unwrap();
    world.interfold.drill_wrong_committee(true).await.unwrap();
    world.finalize(e3_id).await;
    let truth = world.trace(e3_id).await.unwrap();
    assert_eq!(truth.verdict(), Verdict::Differs);

    // Only the tickets of those who were seated are left, and they give exactly the logged committee.
    let seated: Vec<_> = truth.committee.iter().flat_map(|c| &c.members).map(|m| json!(m.into_word())).collect();
    assert!(winners.iter().any(|winner| !seated.contains(&json!(winner.operator.into_word()))));
    world.proxy.drop_logs(move |log| is::<Registry::TicketSubmitted>(log) && !seated.contains(&log["topics"][2]));
    assert_eq!(world.trace(e3_id).await.unwrap(), truth);

    world.interfold.drill_wrong_committee(false).await.unwrap();
    let honest = world.form_committee().await;
    world.proxy.drop_logs(is::<Registry::TicketSubmitted>);
    assert_eq!(at_head(&world.follower().sync().await.unwrap(), honest).verdict(), Verdict::Differs);
    assert_eq!(world.trace(honest).await.unwrap().verdict(), Verdict::Agrees);

    world
        .proxy
        .inject(|call, result| Reply::Result(if call.method.contains("Receipt") { Value::Null } else { result }));
    assert!(matches!(world.trace(honest).await, Err(ChainError::HidesLogs { .. })));
}

#[tokio::test]
async fn a_log_that_was_lost_once_is_fetched_again_and_stored() {
    let world = World::start().await;
    let e3_id = world.form_committee().await;
    world.chain.mine(250).await;
    let store = Arc::new(MemoryEvents::default());
    world.proxy.drop_logs(is::<Bonding::TicketBalanceUpdated>);
    let mut follower = world.follower_on(store.clone());
    follower.sync().await.unwrap();
    let error = follower.confirm_pool().await.unwrap_err();
    assert!(matches!(&error, ChainError::LogsMissing { evidence, .. } if evidence.contains("balance")), "{error}");

    world.proxy.heal();
    follower.confirm_pool().await.unwrap();
    world.proxy.drop_logs(is::<Bonding::TicketBalanceUpdated>);
    let restarted = world.follower_on(store).confirm_request(e3_id).await.unwrap();
    assert_eq!(at_head(&restarted, e3_id).verdict(), Verdict::Agrees);
}

#[tokio::test]
async fn hidden_old_logs_are_named_and_another_endpoint_makes_up_for_them() {
    let world = World::start().await;
    let e3_id = world.form_committee().await;
    let store = Arc::new(MemoryEvents::default());
    let kept_from = world.chain.mine(FINALITY).await.number;
    world.follower_on(store.clone()).sync().await.unwrap();
    world.chain.mine(200).await;

    world.proxy.drop_logs(move |log| block_of(log) < kept_from);
    assert!(matches!(world.follower().sync().await, Err(ChainError::NoEarlyLog { .. })));
    assert!(matches!(world.follower_on(store).sync().await, Err(ChainError::HidesLogs { .. })));

    let (urls, store) = ([world.proxy.url.clone(), world.chain.url.clone()], Arc::new(MemoryEvents::default()));
    let mut follower = InterfoldFollower::new(&urls, world.interfold.deployment, 10_000, store).unwrap();
    assert_eq!(at_head(&follower.sync().await.unwrap(), e3_id).verdict(), Verdict::Agrees);

    let requested = world.chain.head().await.number;
    world.interfold.request(0).await.unwrap();
    world.proxy.drop_logs(move |log| block_of(log) > requested);
    let error = world.follower().sync().await.unwrap_err().to_string();
    assert!(error.contains("a request number 1, and the logs do not"), "{error}");

    world.proxy.inject(|call, result| match call.log_range() {
        Some(_) => Reply::Error(200, json!({"code": 4444, "message": "pruned history unavailable"})),
        None => Reply::Result(result),
    });
    assert!(world.follower().sync().await.unwrap_err().to_string().contains("pruned history unavailable"));
}
