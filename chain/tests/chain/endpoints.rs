//! The follower with endpoints that are wrong, broken or behind.

use std::sync::Arc;

use alloy_primitives::U64;
use quorate_chain::http::HttpError;
use quorate_chain::sets::read_announcements;
use quorate_chain::{ChainError, Deployment, Follower, MemoryEvents, Rpc};
use serde_json::{Value, json};
use url::Url;

use crate::anvil::*;
use crate::proxy::{Proxy, Reply};

fn follower(urls: &[&Url], deployment: Deployment) -> Follower {
    let urls: Vec<Url> = urls.iter().copied().cloned().collect();
    Follower::new(&urls, deployment, 10_000, Arc::new(MemoryEvents::default())).unwrap()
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
    let many = Follower::new(&vec![chain.url.clone(); 17], chain.deployment(), 1, Arc::new(MemoryEvents::default()));
    assert!(matches!(many, Err(ChainError::TooManyEndpoints { count: 17 })));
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

    let sets = read_announcements(&Rpc::new(&proxy.url).unwrap(), chain.contracts.validator_registry, 0).await;
    assert!(sets.unwrap_err().to_string().contains("validator sets, where 0 are known"));

    for field in ["number", "timestamp"] {
        proxy.inject(move |call, mut result| {
            if call.asks_for_head() {
                result[field] = json!(U64::MAX);
            }
            Reply::Result(result)
        });
        assert!(proxy.follower(&chain).sync().await.unwrap_err().to_string().contains("no chain has a block"));
    }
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
