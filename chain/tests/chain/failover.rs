//! Several endpoints: which is used, when it is left, and when it is taken again.

use std::sync::Arc;
use std::time::Duration;

use quorate_chain::Condition::{self, *};
use quorate_chain::interfold::InterfoldFollower;
use quorate_chain::interfold::dev::{DevInterfold, Settings};
use quorate_chain::{ChainError, Endpoints, Follower, MemoryEvents, Rpc};
use serde_json::{Value, json};

use crate::anvil::*;
use crate::proxy::{Call, Proxy, Reply};

/// With a review before each sync, and no rest after a failure.
fn watchful(chain: &Anvil, proxies: &[&Proxy]) -> Follower {
    let mut follower = follower(chain, proxies);
    follower.endpoints().review_every(Duration::ZERO);
    follower
}

/// With a review before the first sync only.
fn follower(chain: &Anvil, proxies: &[&Proxy]) -> Follower {
    let urls: Vec<_> = proxies.iter().map(|proxy| proxy.url.clone()).collect();
    let mut follower = Follower::new(&urls, chain.deployment(), 10_000, Arc::new(MemoryEvents::default())).unwrap();
    follower.endpoints().review_every(Duration::from_secs(HOUR));
    follower
}

/// The first one's condition, and which is in use.
fn standing(endpoints: &Endpoints) -> (Condition, usize) {
    let report = endpoints.health().report();
    (report[0].condition, report.iter().position(|endpoint| endpoint.in_use).unwrap())
}

fn replace(proxy: &Proxy, is_it: fn(&Call) -> bool, with: Value) {
    proxy.inject(move |call, result| Reply::Result(if is_it(call) { with.clone() } else { result }));
}

fn serve_another_chain(proxy: &Proxy) {
    replace(proxy, |call| call.method == "eth_chainId", json!("0x1"));
}

async fn freeze(chain: &Anvil, proxy: &Proxy) {
    replace(proxy, Call::asks_for_head, chain.rpc.request("eth_getBlockByNumber", ("latest", false)).await.unwrap());
}

#[tokio::test]
async fn each_fault_ranks_an_endpoint_down_and_it_is_taken_again_once_it_has_recovered() {
    let chain = Anvil::start().await;
    let [preferred, spare] = [Proxy::start(&chain).await, Proxy::start(&chain).await];
    let mut follower = watchful(&chain, &[&preferred, &spare]);
    follower.sync().await.unwrap();
    let faults = [
        ("errs", Failing, "down"),
        ("fails only at work", Failing, "down"),
        ("hangs", Failing, "timed out"),
        ("freezes", Behind, "4 blocks ahead"),
        ("hides old logs", HidesLogs, "hides old logs"),
        ("has pruned old logs", HidesLogs, "pruned history unavailable"),
        ("changes chain", WrongChain, "serves chain 1"),
        ("loses the contract", Failing, "has no Staking contract"),
    ];
    for (node, (fault, condition, cause)) in (1..).zip(faults) {
        let now = chain.head().await.number;
        let is_old = move |call: &Call| call.log_range().is_some_and(|(from, _)| from <= now);
        let pruned = json!({"code": 4444, "message": "pruned history unavailable"});
        match fault {
            "errs" => preferred.inject(|_, _| Reply::Raw(503, "down".into())),
            "fails only at work" => preferred.refuse("eth_call"),
            "hangs" => preferred.inject(|_, _| Reply::Hang),
            "freezes" => freeze(&chain, &preferred).await,
            "hides old logs" => {
                preferred.inject(move |call, ok| Reply::Result(if is_old(call) { json!([]) } else { ok }))
            }
            "has pruned old logs" => {
                preferred.inject(
                    move |call, ok| if is_old(call) { Reply::Error(200, pruned.clone()) } else { Reply::Result(ok) },
                )
            }
            "changes chain" => serve_another_chain(&preferred),
            _ => replace(&preferred, |call| call.method == "eth_getCode", json!("0x")),
        }
        chain.mine(3).await;
        // Code and old logs are checked in every fourth review.
        for _ in 0..3 {
            follower.sync().await.unwrap();
            if standing(follower.endpoints()).1 == 1 {
                break;
            }
        }
        chain.bond([node]).await;
        assert_eq!(synced_nodes(&mut follower).await, Vec::from_iter(1..=node), "{fault}");
        assert_eq!(standing(follower.endpoints()), (condition, 1), "{fault}");
        let shown = follower.endpoints().health().report()[0].to_string();
        assert!(shown.contains(cause), "{fault}: {shown}");

        preferred.heal();
        follower.sync().await.unwrap();
        assert_eq!(standing(follower.endpoints()), (Healthy, 0), "{fault}");
    }
}

#[tokio::test]
async fn a_spare_is_checked_but_never_raced_and_two_blocks_are_no_lag() {
    let chain = Anvil::start().await;
    let [preferred, spare] = [Proxy::start(&chain).await, Proxy::start(&chain).await];
    let mut follower = watchful(&chain, &[&preferred, &spare]);
    let before = chain.bond([1]).await;
    assert_eq!(synced_nodes(&mut follower).await, [1]);
    freeze(&chain, &preferred).await;
    chain.mine(2).await;
    assert_eq!(follower.sync().await.unwrap(), before);

    let is_a_check = |call: &Call| call.asks_for_head() || ["eth_chainId", "eth_getCode"].contains(&&*call.method);
    let calls = spare.take_calls();
    assert!(!calls.is_empty() && calls.iter().all(is_a_check), "{calls:?}");
}

#[tokio::test]
async fn an_endpoint_is_identified_when_it_comes_into_use_and_one_that_failed_rests() {
    let chain = Anvil::start().await;
    let [first, second, third] = [Proxy::start(&chain).await, Proxy::start(&chain).await, Proxy::start(&chain).await];
    let mut follower = follower(&chain, &[&first, &second, &third]);
    follower.sync().await.unwrap();

    // Both have changed since the review.
    first.refuse("eth_call");
    serve_another_chain(&second);
    second.take_calls();
    chain.bond([1]).await;
    assert_eq!(synced_nodes(&mut follower).await, [1]);
    assert_eq!(second.take_calls().iter().map(|call| &call.method).collect::<Vec<_>>(), ["eth_chainId"]);

    first.heal();
    first.take_calls();
    chain.bond([2]).await;
    assert_eq!(synced_nodes(&mut follower).await, [1, 2]);
    assert!(first.take_calls().is_empty());

    // A rest ends early if no other endpoint works.
    third.refuse("eth_getBlockByNumber");
    follower.sync().await.unwrap();
    assert_eq!(standing(follower.endpoints()), (Healthy, 0));
}

#[tokio::test]
async fn a_lone_endpoint_that_changes_chain_gives_no_further_head_and_one_that_prunes_is_kept() {
    let chain = Anvil::start().await;
    let proxy = Proxy::start(&chain).await;
    let mut follower = follower(&chain, &[&proxy]);
    follower.sync().await.unwrap();
    serve_another_chain(&proxy);
    chain.mine(1).await;
    assert!(matches!(follower.sync().await, Err(ChainError::WrongChain { served: 1, .. })));

    let kept_from = json!(alloy_primitives::U64::from(chain.bond([1]).await.number));
    proxy.drop_logs(move |log| log["blockNumber"] != kept_from);
    follower.endpoints().review_every(Duration::ZERO);
    assert_eq!(synced_nodes(&mut follower).await, [1]);
    assert_eq!(standing(follower.endpoints()), (HidesLogs, 0));
}

#[tokio::test]
async fn interfold_and_settlement_leave_and_return_in_the_same_way() {
    let chain = Anvil::start().await;
    let deployment = DevInterfold::deploy(&chain.dev, Settings::default()).await.unwrap().deployment;
    let [preferred, spare] = [Proxy::start(&chain).await, Proxy::start(&chain).await];
    let urls = [preferred.url.clone(), spare.url.clone()];
    let mut interfold = InterfoldFollower::new(&urls, deployment, 10_000, Arc::new(MemoryEvents::default())).unwrap();
    let rpcs = urls.iter().map(|url| Rpc::new(url).unwrap()).collect();
    let mut settlement = Endpoints::for_settlement(rpcs, &chain.deployment()).unwrap();
    interfold.endpoints().review_every(Duration::ZERO);
    settlement.review_every(Duration::ZERO);

    for expected in [(Healthy, 0), (Behind, 1), (Healthy, 0), (WrongChain, 1), (Healthy, 0)] {
        match expected.0 {
            Behind => freeze(&chain, &preferred).await,
            WrongChain => serve_another_chain(&preferred),
            _ => preferred.heal(),
        }
        let head = chain.mine(3).await;
        settlement.review().await;
        assert_eq!((interfold.sync().await.unwrap().head, settlement.connect().await.unwrap()), (head, head));
        assert_eq!([standing(interfold.endpoints()), standing(&settlement)], [expected; 2]);
    }

    preferred.refuse("eth_sendRawTransaction");
    let refused = settlement.rpc().request::<_, Value>("eth_sendRawTransaction", ["0x"]).await.unwrap_err();
    settlement.blame(&refused);
    settlement.connect().await.unwrap();
    assert_eq!(standing(&settlement), (Failing, 1));
}
