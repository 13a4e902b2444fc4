//! The follower with endpoints that are wrong, broken or behind.

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::U64;
use quorate_chain::http::HttpError;
use quorate_chain::{ChainError, Deployment, Follower, MemoryEvents, Rpc};
use serde_json::{Value, json};
use url::Url;

use crate::anvil::*;
use crate::proxy::{Proxy, Reply};

fn follower(urls: &[&Url], deployment: Deployment) -> Follower {
    let urls: Vec<Url> = urls.iter().copied().cloned().collect();
    Follower::new(&urls, deployment, 10_000, Arc::new(MemoryEvents::default())).unwrap()
}

fn serve_another_chain(proxy: &Proxy) {
    proxy.inject(|call, result| Reply::Result(if call.method == "eth_chainId" { json!("0x1") } else { result }));
}

#[tokio::test]
async fn another_chain_a_missing_contract_and_a_bad_url_are_named() {
    let chain = Anvil::start().await;
    let on_mainnet = follower(&[&chain.url], Deployment { chain_id: 1, ..chain.deployment() }).sync().await;
    assert!(matches!(on_mainnet, Err(ChainError::WrongChain { expected: 1, served: CHAIN_ID, .. })));
    let elsewhere = follower(&[&chain.url], Deployment { staking: STRANGER, ..chain.deployment() }).sync().await;
    assert!(matches!(elsewhere, Err(ChainError::NoContract { address: STRANGER, .. })));

    let mut websocket = chain.url.clone();
    websocket.set_scheme("ws").unwrap();
    assert!(matches!(Rpc::new(&websocket), Err(ChainError::Http { cause: HttpError::Scheme, .. })));
    let none = Follower::new(&[], chain.deployment(), 1, Arc::new(MemoryEvents::default()));
    assert!(matches!(none, Err(ChainError::NoEndpoint)));
}

#[tokio::test]
async fn endpoints_are_tried_in_order_and_identified_before_use() {
    let chain = Anvil::start().await;
    let [first, second, third] = [Proxy::start(&chain).await, Proxy::start(&chain).await, Proxy::start(&chain).await];
    let mut follower = follower(&[&first.url, &second.url, &third.url], chain.deployment());
    follower.sync().await.unwrap();
    assert!(second.take_calls().is_empty() && third.take_calls().is_empty());

    first.inject(|_, _| Reply::Raw(503, "down".into()));
    serve_another_chain(&second);
    chain.bond([1]).await;
    assert_eq!(synced_nodes(&mut follower).await, [1]);
    assert_eq!(second.take_calls().iter().map(|call| &call.method).collect::<Vec<_>>(), ["eth_chainId"]);

    // The first comes back on another chain, and must not pass on the strength of its earlier check.
    serve_another_chain(&first);
    third.inject(|_, _| Reply::Raw(503, "down too".into()));
    assert!(follower.sync().await.unwrap_err().to_string().contains("down too"));
}

#[tokio::test]
async fn a_frozen_endpoint_is_left_for_the_first_of_this_chain_that_is_not_behind() {
    let chain = Anvil::start().await;
    let [frozen, foreign, healthy] =
        [Proxy::start(&chain).await, Proxy::start(&chain).await, Proxy::start(&chain).await];
    let mut follower =
        follower(&[&frozen.url, &foreign.url, &healthy.url], chain.deployment()).ranking_every(Duration::ZERO);
    let stale: Value = chain.rpc.request("eth_getBlockByNumber", ("latest", false)).await.unwrap();
    frozen.inject(move |call, result| Reply::Result(if call.asks_for_head() { stale.clone() } else { result }));
    serve_another_chain(&foreign);
    let before = follower.sync().await.unwrap();

    chain.mine(2).await;
    assert_eq!(follower.sync().await.unwrap(), before, "two blocks are no lag");
    let head = chain.bond([1]).await;
    assert_eq!(follower.sync().await.unwrap(), head);
    assert_eq!(nodes_at(&mut follower, head).await, [1]);
    assert!(foreign.take_calls().iter().all(|call| call.method == "eth_chainId"));

    frozen.heal();
    chain.bond([2]).await;
    assert_eq!(synced_nodes(&mut follower).await, [1, 2]);
    assert!(frozen.take_log_ranges().iter().all(|&(_, last)| last <= before.number), "an endpoint that works was left");
}

#[tokio::test]
async fn garbage_in_any_reply_is_malformed() {
    let chain = Anvil::start().await;
    chain.bond([1]).await;
    let proxy = Proxy::start(&chain).await;
    let garbage: [fn() -> Reply; 6] = [
        || Reply::Raw(200, "<html>".into()),
        || Reply::Raw(200, "[]".into()),
        || Reply::Raw(200, String::new()),
        || Reply::Result(Value::Null),
        || Reply::Result(json!("0xzz")),
        || Reply::Result(json!({"number": "0x10000000000000000"})),
    ];
    for method in ["eth_chainId", "eth_getCode", "eth_getBlockByNumber", "eth_call", "eth_getLogs"] {
        for reply in garbage {
            proxy.inject(move |call, result| if call.method == method { reply() } else { Reply::Result(result) });
            let error = proxy.follower(&chain).sync().await.unwrap_err();
            assert!(error.is_malformed(), "{method}: {error}");
        }
    }
}

#[tokio::test]
async fn numbers_at_their_limits_are_errors() {
    let chain = Anvil::start().await;
    chain.bond([1]).await;
    let proxy = Proxy::start(&chain).await;
    proxy.inject(|call, result| Reply::Result(if call.method == "eth_call" { json!(word(u64::MAX)) } else { result }));
    assert!(matches!(proxy.follower(&chain).sync().await, Err(ChainError::Incomplete { missing: 1, .. })));

    proxy.inject(|call, mut result| {
        if call.asks_for_head() {
            result["number"] = json!(U64::MAX);
        }
        Reply::Result(result)
    });
    assert!(matches!(proxy.follower(&chain).sync().await, Err(ChainError::MissingBlock { .. })));
}

#[tokio::test]
async fn two_backends_twenty_blocks_apart_give_the_same_ledger() {
    let chain = Anvil::start().await;
    let lagging_head = chain.bond([1]).await.number;
    let stale: Value = chain.rpc.request("eth_getBlockByNumber", ("latest", false)).await.unwrap();
    chain.mine(19).await;
    let head = chain.bond([2]).await;
    let proxy = Proxy::start(&chain).await;
    let beyond =
        move |number: &Value| serde_json::from_value::<U64>(number.clone()).is_ok_and(|n| n.to::<u64>() > lagging_head);
    let mut lagging = true;
    proxy.inject(move |call, mut result| {
        lagging = !lagging;
        match call.method.as_str() {
            _ if !lagging => {}
            _ if call.asks_for_head() => result = stale.clone(),
            "eth_getBlockByNumber" if beyond(&result["number"]) => result = Value::Null,
            "eth_getLogs" => result.as_array_mut().unwrap().retain(|log| !beyond(&log["blockNumber"])),
            "eth_call" if call.params[1]["blockHash"] != stale["hash"] => {
                return Reply::Error(200, json!({"code": -32000, "message": "header not found"}));
            }
            _ => {}
        }
        Reply::Result(result)
    });

    let mut follower = proxy.follower(&chain);
    let mut heads = Vec::new();
    for _ in 0..8 {
        heads.extend(follower.sync().await.map(|head| head.number));
    }
    assert!(heads.is_sorted() && heads.last() == Some(&head.number), "{heads:?}");
    assert_eq!(nodes_at(&mut follower, head).await, [1, 2]);
}
