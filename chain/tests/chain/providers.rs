//! Each provider's limit on `eth_getLogs` at its reported size, with its status, code and words.
//!
//! Where no code is reported, it is -32000.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use quorate_chain::{Follower, MemoryEvents, Rpc};
use serde_json::{Value, json};

use crate::synthetic::{Answer, Asked, DEPLOYMENT, Synthetic};

fn follower(endpoint: &Synthetic, timeout_secs: u64) -> Follower {
    let rpc = Rpc::with_timeout(&endpoint.url, Duration::from_secs(timeout_secs)).unwrap();
    // Above every limit, so that each is met.
    Follower::with_endpoints(vec![rpc], DEPLOYMENT, 1_000_000, Arc::new(MemoryEvents::default())).unwrap()
}

fn error(code: i64, message: &str) -> Value {
    json!({"code": code, "message": message})
}

/// The ledger must come out whole although the limit is met, and at no great cost in refused requests.
async fn sync_through(
    endpoint: Synthetic,
    is_over: impl Fn(&Asked) -> bool + Send + 'static,
    status: u16,
    error: Value,
) {
    let shown = error.to_string();
    *endpoint.chain.rule.lock() =
        Box::new(move |asked| if is_over(asked) { Answer::Refuse(status, error.clone()) } else { Answer::Serve });
    endpoint.expect_ledger(&mut follower(&endpoint, 60)).await;
    let refusals = endpoint.chain.refusals.load(Relaxed);
    assert!((1..=24).contains(&refusals), "{refusals} refusals with {shown}");
}

#[tokio::test]
async fn every_limit_on_blocks_gives_the_same_ledger() {
    let free_alchemy = "Under the Free tier plan, you can make eth_getLogs requests with up to a 10 block range. \
                        Based on your parameters, this block range should work: [0x0, 0x9]";
    let thirdweb = "Log response size exceeded. Maximum allowed number of requested blocks is 1000";
    let tenderly = json!({"code": -32602, "message": "invalid params",
                          "data": {"payload": "range 10000 is bigger than range limit 2000"}});
    let limits = [
        // Alchemy
        (10, 400, error(-32600, free_alchemy)),
        (500, 400, error(-32600, &free_alchemy.replace("10 block", "500 block"))),
        // Infura
        (10_000, 200, error(-32602, "range 1000000 exceeds limit of 10000")),
        // QuickNode
        (10_000, 413, error(-32614, "eth_getLogs is limited to a 10,000 range")),
        (5, 413, error(-32614, "eth_getLogs is limited to a 5 range")),
        // PublicNode
        (50_000, 200, error(-32000, "exceed maximum block range: 50000")),
        // dRPC, whose limit is not reported
        (10_000, 200, error(-32000, "ranges over 10000 blocks are not supported on freetier")),
        // Ankr
        (3000, 200, error(-32600, "block range is too wide")),
        // Chainstack
        (100, 200, error(-32000, "Block range limit exceeded.")),
        (10_000, 200, error(-32000, "Block range limit exceeded.")),
        // 1RPC
        (50, 200, error(-32000, "eth_getLogs is limited to a 50 blocks range")),
        (1000, 200, error(-32000, "eth_getLogs is limited to a 1000 blocks range")),
        (1000, 200, error(-32005, thirdweb)),
        (2000, 200, tenderly),
        // reth, and geth with a limit set
        (100_000, 200, error(-32602, "query exceeds max block range 100000")),
        (5000, 200, error(-32602, "exceed maximum block range 5000")),
        // Wording that no provider is known to use
        (1, 200, error(7, "nein")),
        (777, 502, json!("<html>Bad Gateway</html>")),
    ];
    for (blocks, status, error) in limits {
        let endpoint = Synthetic::start(60 * blocks, (0..=20).map(|event| event * 3 * blocks)).await;
        sync_through(endpoint, move |asked| asked.blocks > blocks, status, error).await;
    }
}

#[tokio::test]
async fn every_limit_on_logs_gives_the_same_ledger() {
    let limits = [
        // Alchemy, which limits logs only in a range of over 2,000 blocks
        (10_000, 2000, error(-32000, "Log response size exceeded.")),
        // Infura
        (10_000, 0, error(-32005, "query returned more than 10000 results")),
        // reth
        (20_000, 0, error(-32602, "query exceeds max results 20000, retry with the range 0-6665")),
    ];
    for (logs, free_blocks, error) in limits {
        let endpoint = Synthetic::start(9000, (0..logs as u64 + 500).map(|event| event / 3)).await;
        sync_through(endpoint, move |asked| asked.logs > logs && asked.blocks > free_blocks, 200, error).await;
    }
}

#[tokio::test]
async fn a_backend_that_refuses_blocks_past_its_head_is_asked_again() {
    let endpoint = Synthetic::start(100, [10, 100]).await;
    let chain = endpoint.chain.clone();
    let lags = move |_: &Asked| chain.refusals.load(Relaxed) < 3;
    sync_through(endpoint, lags, 200, error(-32602, "block range extends beyond current head block")).await;
}

#[tokio::test]
async fn a_reply_that_never_comes_narrows_the_range() {
    let endpoint = Synthetic::start(65_000, [10, 60_000]).await;
    *endpoint.chain.rule.lock() = Box::new(|asked| if asked.blocks > 10_000 { Answer::Hang } else { Answer::Serve });
    endpoint.expect_ledger(&mut follower(&endpoint, 3)).await;
}

#[tokio::test]
async fn ranges_are_fetched_together_and_fewer_at_once_under_a_rate_limit() {
    let endpoint = Synthetic::start(1500, (0..=150).map(|event| event * 10)).await;
    let (chain, store) = (&endpoint.chain, || Arc::new(MemoryEvents::default()));
    let start = || Follower::new(std::slice::from_ref(&endpoint.url), DEPLOYMENT, 10, store()).unwrap();
    *chain.latency.lock() = Duration::from_millis(20);
    endpoint.expect_ledger(&mut start()).await;
    assert!((4..=16).contains(&chain.most_in_flight.load(Relaxed)), "{:?}", chain.most_in_flight);
    assert_eq!(chain.log_requests.load(Relaxed), 151);

    let too_many = error(-32005, "too many concurrent requests");
    *chain.rule.lock() =
        Box::new(move |asked| if asked.in_flight > 2 { Answer::Refuse(429, too_many.clone()) } else { Answer::Serve });
    endpoint.expect_ledger(&mut start()).await;
    assert!((1..=30).contains(&chain.refusals.load(Relaxed)), "{:?} of 151 were refused", chain.refusals);
}
