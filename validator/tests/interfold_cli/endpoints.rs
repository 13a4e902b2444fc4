//! Bad endpoints and addresses give an error that names the cause, never a wrong or empty answer.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use alloy_primitives::U256;
use parking_lot::Mutex;
use quorate_chain::interfold::{decode::Deployment, stand_ins::TestnetBonding};
use quorate_proto::{Identity, ValidatorSet, bls::SecretKey};
use serde_json::json;

use crate::{
    proxy::{self, API_KEY},
    world::{Process, World, operator, owner},
};

const COMMANDS: [&[&str]; 3] = [&["trace", "0"], &["list"], &["odds"]];

#[tokio::test(flavor = "multi_thread")]
async fn an_endpoint_that_hides_old_logs_is_named_and_spoils_no_cache() {
    let world = World::usual().await;
    let registered = world.dev.chain.rpc().head().await.unwrap().number;
    world.decided(5).await;
    world.dev.chain.mine(200, 1).await.unwrap();
    // The set-up alone, the operators too, and everything.
    for horizon in [3, registered + 1, u64::MAX] {
        let url = proxy::hiding(&world.url, move |block| block < horizon).await;
        COMMANDS.iter().for_each(|command| world.run_via(&url, command).refuses("keeps old logs"));
    }
    COMMANDS.iter().for_each(|command| world.run(command).reports(0, &[]));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_hidden_balance_is_noticed() {
    let world = World::usual().await;
    let top_up = TestnetBonding::setBalanceCall { operator: operator(2), balance: U256::from(99_000) };
    world.dev.settle(1, &[world.dev.chain.send(world.dev.deployment.bonding, &top_up).await.unwrap()]).await.unwrap();
    let hidden = world.dev.chain.rpc().head().await.unwrap().number;
    world.decided(5).await;
    world.dev.chain.mine(200, 1).await.unwrap();
    let url = proxy::hiding(&world.url, move |block| block == hidden).await;
    world.run_via(&url, &["trace", "0"]).refuses("logs are missing");
    world.run_via(&url, &["odds"]).refuses("logs are missing");
    assert_eq!(world.json(&["trace", "0"])["pool"][2]["tickets"], "99");
}

#[tokio::test]
async fn a_wrong_address_is_named() {
    let mut world = World::usual().await;
    world.decided(5).await;
    let right = world.dev.deployment;
    for (deployment, cause) in [
        (Some(Deployment { interfold: owner(0), ..right }), "has no Interfold contract at"),
        (Some(Deployment { registry: owner(0), ..right }), "has no ciphernode registry contract at"),
        (Some(Deployment { bonding: right.registry, ..right }), "is not the bonding contract"),
        (Some(Deployment { interfold: right.registry, registry: right.interfold, ..right }), "is not the"),
        (None, "serves chain 31337"),
    ] {
        world.deployment = deployment;
        COMMANDS.iter().for_each(|command| world.run(command).refuses(cause));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_chain_id_picks_a_built_in_deployment_and_no_error_shows_the_key() {
    let mut world = World::usual().await;
    let echoes_key = proxy::start(&world.url, |call, reply| {
        *reply = json!({"jsonrpc": "2.0", "id": call["id"], "error": {"code": -32000, "message": format!("bad key {API_KEY}")}});
        Duration::ZERO
    });
    let mut said = vec![(world.run_via(&echoes_key.await, &["list"]), "bad key".into())];
    let not_http = format!("wss://127.0.0.1:0/{API_KEY}").parse().unwrap();
    said.push((world.run_via(&not_http, &["list"]), "not an http".into()));

    world.deployment = None;
    for Deployment { chain_id, interfold, .. } in [Deployment::MAINNET, Deployment::SEPOLIA] {
        let poses = proxy::start(&world.url, move |call, reply| {
            if call["method"] == "eth_chainId" {
                reply["result"] = json!(format!("{chain_id:#x}"));
            }
            Duration::ZERO
        });
        said.push((world.run_via(&poses.await, &["list"]), format!("no Interfold contract at {interfold}")));
    }
    for (said, cause) in said {
        said.refuses(&cause);
        assert!(!said.err.contains(API_KEY));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_interrupted_first_sync_shows_progress_and_resumes() {
    // With no logs, the cursor is written every 256 blocks; and eight ranges of 20 may be in flight.
    const STALLS_AT: u64 = 460;
    let world = World::usual().await;
    world.decided(5).await;
    world.dev.chain.mine(600, 1).await.unwrap();
    let arguments = ["trace", "0", "--max-log-range", "20"];
    let first_block = |call: &serde_json::Value| proxy::number(&call["params"][0]["fromBlock"]);

    let (stalled, stalls) = std::sync::mpsc::channel();
    let slow = proxy::start(&world.url, move |call, _| match first_block(call) {
        Some(STALLS_AT..) => Duration::from_secs(stalled.send(()).map_or(0, |()| 600)),
        Some(_) => Duration::from_millis(100),
        None => Duration::ZERO,
    });
    let mut first = Process(world.command(&slow.await, &arguments).stderr(Stdio::piped()).spawn().unwrap());
    stalls.recv_timeout(Duration::from_secs(60)).unwrap();
    let said: Vec<_> = BufReader::new(first.0.stderr.take().unwrap()).lines().take(2).map(Result::unwrap).collect();
    assert!(said[0].starts_with("first sync") && said[1].contains("% reading logs: block "), "{said:?}");
    drop(first);

    let asked = Arc::new(Mutex::new(Vec::new()));
    let record = asked.clone();
    let url = proxy::start(&world.url, move |call, _| {
        // A search of one block is the follower's check that old logs are still served.
        record
            .lock()
            .extend(first_block(call).filter(|_| call["params"][0]["fromBlock"] != call["params"][0]["toBlock"]));
        Duration::ZERO
    });
    world.run_via(&url.await, &arguments).reports(0, &["The chain agrees: it finalized"]);
    let resumed = asked.lock().iter().copied().min().unwrap();
    assert!((256..STALLS_AT + 20).contains(&resumed), "it resumed at block {resumed}");
}

#[tokio::test]
async fn a_network_file_names_the_deployment_and_its_chain() {
    let mut world = World::usual().await;
    world.decided(5).await;
    let right = world.deployment.take().unwrap();
    let member = Identity::new(SecretKey::from_seed(&[1; 32]).unwrap()).member();
    let validators = ValidatorSet::new(0, 0, vec![member]).unwrap();
    let trace = |interfold: Deployment| {
        let network =
            json!({"v": 1, "name": "audit", "chain_id": 31337, "interfold": interfold, "validators": validators});
        std::fs::write(world.home.path().join("network.json"), network.to_string()).unwrap();
        world.run(&["trace", "0", "--network", "network.json"])
    };
    trace(right).reports(0, &["The chain agrees: it finalized"]);
    trace(Deployment { chain_id: 5, ..right }).refuses("use an endpoint of chain 5");
}
