//! The follower behind a provider that caps, loses or garbles logs.

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::U64;
use quorate_chain::http::HttpError;
use quorate_chain::{ChainError, Follower, MemoryEvents, Refusal, Rpc, Stream};
use serde_json::{Value, json};

use crate::anvil::*;
use crate::proxy::{Proxy, Reply};

const NODES: [u64; 6] = [1, 2, 3, 4, 5, 6];

/// Three blocks of two bonds each, far apart.
async fn busy_chain() -> (Anvil, Proxy) {
    let chain = Anvil::start().await;
    for pair in NODES.chunks(2) {
        chain.bond(pair.to_vec()).await;
        chain.mine(25).await;
    }
    let proxy = Proxy::start(&chain).await;
    (chain, proxy)
}

/// The `seq` is the first word of an event's data.
fn has_seq(log: &Value, seq: u64) -> bool {
    log["data"].as_str().unwrap().starts_with(&word(seq).to_string())
}

#[tokio::test]
async fn the_span_grows_back_once_the_cap_is_lifted() {
    let (chain, proxy) = busy_chain().await;
    proxy.inject(|call, result| match call.log_range() {
        Some((from, to)) if from < 3 && to > from => Reply::Error(200, json!({"code": -32005, "message": "too dense"})),
        _ => Reply::Result(result),
    });
    assert_eq!(synced_nodes(&mut proxy.follower(&chain)).await, NODES);
    assert!(proxy.take_log_ranges().iter().any(|(from, to)| *from > 20 && to > from));
}

#[tokio::test]
async fn a_hung_or_oversized_reply_narrows_the_range_and_endless_silence_is_an_error() {
    let (chain, proxy) = busy_chain().await;
    proxy.inject(|call, result| match call.log_range() {
        Some((from, to)) if to - from > 60 => Reply::Raw(200, " ".repeat(17 << 20)),
        _ => Reply::Result(result),
    });
    assert_eq!(synced_nodes(&mut proxy.follower(&chain)).await, NODES);

    let impatient = || {
        let rpc = Rpc::with_timeout(&proxy.url, Duration::from_secs(1)).unwrap();
        Follower::with_endpoints(vec![rpc], chain.deployment(), 10_000, Arc::new(MemoryEvents::default())).unwrap()
    };
    proxy.inject(|call, result| match call.log_range() {
        Some((from, to)) if to - from > 60 => Reply::Hang,
        _ => Reply::Result(result),
    });
    assert_eq!(synced_nodes(&mut impatient()).await, NODES);

    proxy.inject(|call, result| if call.log_range().is_some() { Reply::Hang } else { Reply::Result(result) });
    assert!(matches!(impatient().sync().await, Err(ChainError::Http { cause: HttpError::TimedOut, .. })));
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_and_does_not_narrow_the_range() {
    let (chain, proxy) = busy_chain().await;
    let mut limits = vec![
        Reply::Raw(429, "slow down".into()),
        Reply::Error(200, json!({"code": -32005, "message": "project ID request rate exceeded"})),
    ];
    proxy.inject(move |call, result| call.log_range().and_then(|_| limits.pop()).unwrap_or(Reply::Result(result)));
    assert_eq!(synced_nodes(&mut proxy.follower(&chain)).await, NODES);
    let ranges = proxy.take_log_ranges();
    assert_eq!(ranges[..3], [ranges[0]; 3]);
}

#[tokio::test]
async fn a_log_that_is_lost_once_or_a_reply_cut_short_is_fetched_again() {
    let (chain, proxy) = busy_chain().await;
    for seq in [0, 3, 5] {
        let mut lost = false;
        proxy.edit_logs(move |logs| logs.retain(|log| !has_seq(log, seq) || std::mem::replace(&mut lost, true)));
        assert_eq!(synced_nodes(&mut proxy.follower(&chain)).await, NODES, "event {seq}");
    }
    proxy.edit_logs(|logs| logs.truncate(3));
    assert_eq!(synced_nodes(&mut proxy.follower(&chain)).await, NODES);
}

#[tokio::test]
async fn a_log_or_a_block_that_the_index_never_serves_is_read_from_receipts() {
    let (chain, proxy) = busy_chain().await;
    let lose = async |seqs: &'static [u64]| {
        proxy.drop_logs(move |log| seqs.iter().any(|&seq| has_seq(log, seq)));
        assert_eq!(synced_nodes(&mut proxy.follower(&chain)).await, NODES, "events {seqs:?}");
        proxy.take_calls().iter().filter(|call| call.method == "eth_getBlockReceipts").count()
    };
    assert!(lose(&[2, 3]).await <= 3, "only blocks whose bloom has the contract are read");
    lose(&[5]).await;
}

#[tokio::test]
async fn a_count_that_comes_before_its_log_or_its_block_is_waited_out() {
    let (chain, proxy) = busy_chain().await;
    let mut follower = proxy.follower(&chain);
    follower.sync().await.unwrap();
    let staking = json!(chain.contracts.staking);

    let mut empty_replies = 0..4;
    proxy.edit_logs(move |logs| logs.truncate(if empty_replies.next().is_some() { 0 } else { logs.len() }));
    chain.bond([7]).await;
    assert_eq!(synced_nodes(&mut follower).await.len(), 7);

    // As when a node answers from the state of a block that it is still building.
    let mut early = Some(json!(word(8)));
    proxy.inject(move |call, result| {
        Reply::Result(early.take_if(|_| call.params[0]["to"] == staking).unwrap_or(result))
    });
    chain.mine(1).await;
    assert_eq!(synced_nodes(&mut follower).await.len(), 7);
    assert_eq!((follower.malformed_replies(), follower.endpoints().health().report()[0].failures), (0, 0));
    assert!(proxy.take_calls().iter().all(|call| call.method != "eth_getBlockReceipts"));
}

#[tokio::test]
async fn a_log_that_never_comes_is_named_and_nothing_is_proven_until_it_does() {
    let (chain, proxy) = busy_chain().await;
    for seq in [0, 3, 5] {
        let mut follower = proxy.follower(&chain);
        proxy.inject(move |call, mut result| {
            if let Some(logs) = call.log_range().and(result.as_array_mut()) {
                logs.retain(|log| !has_seq(log, seq));
            }
            Reply::Result(if call.method.contains("Receipt") { Value::Null } else { result })
        });
        let error = follower.sync().await.unwrap_err();
        let ChainError::Incomplete { stream, expected, missing, .. } = error else { panic!("{error}") };
        assert_eq!((stream, expected, missing), (Stream::Staking, 6, seq));
        assert!(matches!(follower.ledger_at(chain.head().await).await, Err(ChainError::NotProven { .. })));

        proxy.heal();
        assert_eq!(synced_nodes(&mut follower).await, NODES);
    }
}

#[tokio::test]
async fn pruned_history_is_reported_at_once() {
    let (chain, proxy) = busy_chain().await;
    proxy.inject(|call, result| match call.log_range() {
        Some(_) => Reply::Error(200, json!({"code": 4444, "message": "pruned history unavailable"})),
        None => Reply::Result(result),
    });
    let error = proxy.follower(&chain).sync().await.unwrap_err();
    assert!(matches!(error, ChainError::Refused { kind: Refusal::Lasting, .. }), "{error}");
    assert!(error.to_string().contains("pruned history unavailable"));
    assert_eq!(proxy.take_log_ranges().len(), 1);
}

#[tokio::test]
async fn shuffled_doubled_foreign_and_removed_logs_are_dropped_and_counted() {
    let (chain, proxy) = busy_chain().await;
    proxy.edit_logs(|logs| {
        // Each impostor differs from a real log in its subscription, so one that got through would clash with it.
        let edits = [("address", json!(STRANGER)), ("removed", json!(true)), ("blockNumber", json!(U64::MAX))];
        for (field, value) in edits.into_iter().chain([("topics", json!([word(1)])), ("topics", json!([]))]) {
            let mut impostor = logs[0].clone();
            impostor["topics"][1] = json!(word(0xbad));
            impostor[field] = value;
            logs.push(impostor);
        }
        logs.push(logs[0].clone());
        logs.reverse();
    });
    let mut follower = proxy.follower(&chain);
    assert_eq!(synced_nodes(&mut follower).await, NODES);
    assert_eq!(follower.dropped_logs(), 12, "six in the reply for each contract");
}

#[tokio::test]
async fn inconsistent_logs_are_malformed_and_leave_nothing_behind() {
    let (chain, proxy) = busy_chain().await;
    type Edit = fn(&mut Vec<Value>);
    let faults: [(Edit, &str); 6] = [
        (|logs| logs[1]["data"] = json!("0x1234"), "a Staking log in block"),
        (|logs| logs[1]["blockNumber"] = Value::Null, "eth_getLogs"),
        (|logs| logs[1]["data"] = logs[0]["data"].clone(), "two different Staking events are numbered 0"),
        (|logs| logs[3]["blockHash"] = json!(word(1)), "event 3 is not in or after"),
        (|logs| logs[2..4].iter_mut().for_each(|log| log["blockHash"] = json!(word(1))), "from another fork"),
        (
            |logs| logs[5]["data"] = json!(format!("0x{}", "00000000".repeat(7) + &"f".repeat(200))),
            "its logs hold more",
        ),
    ];
    for (edit, cause) in faults {
        let mut follower = proxy.follower(&chain);
        proxy.edit_logs(edit);
        let error = follower.sync().await.unwrap_err();
        assert!(error.is_malformed() && error.to_string().contains(cause), "not {cause}, but {error}");
        proxy.heal();
        assert_eq!(synced_nodes(&mut follower).await, NODES);
    }
}

#[tokio::test]
async fn events_that_contradict_each_other_are_fetched_again() {
    let chain = Anvil::start().await;
    chain.bond([1]).await;
    let subscription_id = chain.subscription_id(1);
    let head = chain.settle(&[chain.relay(quorate_chain::dev::Intent::Unbond { subscription_id }).await]).await;
    let proxy = Proxy::start(&chain).await;
    let mut follower = proxy.follower(&chain);

    proxy.edit_logs(|logs| logs[0]["topics"][1] = json!(word(0xbad)));
    follower.sync().await.unwrap();
    assert!(matches!(follower.ledger_at(head).await, Err(ChainError::Contradiction { seq: 1, .. })));
    proxy.heal();
    assert_eq!(synced_nodes(&mut follower).await, [1]);
}
