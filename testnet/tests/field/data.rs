//! The validator's chain data is lost, or is of another chain.

use std::fs;

use alloy_primitives::B256;
use quorate::{
    config::DataDir,
    files::{read_json, write_json},
};
use quorate_proto::ClaimKey;
use quorate_storage::SigningLog;
use quorate_testnet::{Size, drive::mine_in_place};
use serde_json::{Value, json};

use crate::{
    harness::{Net, quorate, text, until},
    provider::{Fault, Provider},
};

#[tokio::test(flavor = "multi_thread")]
async fn wiped_chain_data_is_rebuilt_only_from_an_endpoint_with_old_logs_and_frees_no_second_signature() {
    let net = Net::sized(Size { validators: 1, miners: 6 }).await;
    let (driver, provider) = (net.still_driver(), Provider::start(&net).await);
    let (data, epoch) = (DataDir(net.description.validators[0].data_dir.clone()), driver.epoch().await.unwrap() + 1);
    net.stop("validator-0").unwrap();

    let mut elsewhere: Value = read_json("the network file", &net.description.network_file).unwrap();
    elsewhere["chain_id"] = json!(5);
    let file = net.dir.join("elsewhere.json");
    write_json(&file, &elsewhere).unwrap();
    provider.set(Fault::OtherChain);
    let arguments = ["run", "--config", net.config(0), "--network", file.to_str().unwrap(), "--rpc-url", &provider.url];
    let refused = tokio::task::block_in_place(|| quorate(&arguments));
    assert!(refused.status.code() == Some(1) && text(&refused).contains("belongs to network"), "{}", text(&refused));

    // As if it had signed the next snapshot over the chain data that is about to be lost.
    let signed = ClaimKey::snapshot(net.project, epoch).claim(epoch * 3600, B256::repeat_byte(7));
    let key = net.network.validators.members()[0].bls_public_key;
    assert_eq!(SigningLog::open(&data.signing_log(), key, net.network.id()).unwrap().record([&signed]).unwrap(), []);
    fs::remove_dir_all(data.store()).unwrap();

    provider.set(Fault::NoLogs);
    let _node = net.run_after(0, "", &["--rpc-url", &provider.url]).await;
    net.await_readiness(0, Some("lack event 0")).await;
    provider.set(Fault::PrunedLogs);
    net.await_readiness(0, Some("pruned history unavailable")).await;
    provider.set(Fault::None);
    mine_in_place(&net.chain, &[]).await.unwrap();
    net.await_readiness(0, None).await;

    assert_eq!(driver.open_window().await.unwrap().epoch, epoch);
    let refusal = format!("this key has signed the digest {}", signed.digest);
    until(async || {
        let duty = net.status(0).await?.duties.snapshots.pop();
        Ok(duty.and_then(|duty| duty.problem).is_some_and(|problem| problem.contains(&refusal)))
    })
    .await;
    assert_eq!(net.metric(0, "quorate_signed_roots_total").await.unwrap(), 0);
    driver.begin_epoch(epoch).await.unwrap();
    driver.next_epoch().await.unwrap().1.unwrap();
}
