//! The validator's endpoints fail, stall or are late.

use std::fs;

use anyhow::ensure;
use quorate_chain::Condition;
use quorate_proto::ClaimKey;
use quorate_testnet::{
    Size,
    client::eventually,
    drive::{Planned, mine_in_place},
};

use crate::{
    endpoint::SECRET,
    harness::{A_WHILE, Net, SOON, quorate, step, text, until},
    provider::{Fault, Provider},
};

/// Until every purpose finds the first endpoint so, and uses the one given.
async fn await_ranking(net: &Net, first: Condition, used: usize) {
    let holds = async || {
        mine_in_place(&net.chain, &[]).await?;
        let endpoints = net.status(0).await?.endpoints;
        let conditions = endpoints.iter().filter(|endpoint| endpoint.index == 0).map(|endpoint| endpoint.condition);
        let is_used = endpoints.iter().all(|endpoint| endpoint.in_use == (endpoint.index == used));
        ensure!(conditions.eq([first; 3]) && is_used, "{endpoints:#?}");
        tokio::time::sleep(A_WHILE / 30).await;
        Ok(())
    };
    eventually(SOON, holds).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_spare_endpoint_carries_every_duty_and_each_one_s_health_shows_without_its_key() {
    let net = Net::sized(Size { validators: 1, miners: 6 }).await;
    let driver = net.still_driver();
    let (preferred, spare) = (Provider::start(&net).await, Provider::start(&net).await);
    let urls = format!("{},{}", preferred.url, spare.url);
    let _node = net.run_after(0, "", &["--rpc-url", &urls, "--stall-secs", "4", "--log-level", "trace"]).await;
    await_ranking(&net, Condition::Healthy, 0).await;

    preferred.set(Fault::Echo);
    await_ranking(&net, Condition::Failing, 1).await;
    let epoch = step(&driver, &[]).await;
    driver.await_rounds(&driver.run_tasks(&Planned::mix(1, 0)).await.unwrap()).await.unwrap();
    step(&driver, &[]).await;
    driver.await_settlement(epoch).await.unwrap();

    let command = |arguments: &[&str]| {
        text(&tokio::task::block_in_place(|| quorate(&[arguments, &["--config", net.config(0)]].concat())))
    };
    let (status, doctor) = (command(&["status"]), command(&["doctor", "--rpc-url", &urls]));
    assert!(status.contains("in use for staking, interfold, settlement: endpoint 1 (http://127.0.0.1:"), "{status}");
    assert!(status.contains("endpoint 0 (") && status.contains("the key *** is not known"), "{status}");
    assert!(doctor.contains("FAIL  endpoint     endpoint 0: ") && doctor.contains("ok    lag          endpoint 1: "));
    assert!(doctor.contains("warn  ranking      for staking, endpoint 0 ("), "{doctor}");
    for purpose in ["staking", "interfold", "settlement"] {
        let series =
            |name: &str, index: u8| format!("quorate_endpoint_{name}{{purpose=\"{purpose}\",index=\"{index}\"}}");
        assert_eq!(net.gauge(0, &series("healthy", 0)).await.unwrap(), 0);
        assert_eq!(net.gauge(0, &series("in_use", 1)).await.unwrap(), 1);
        assert!(net.gauge(0, &series("failures_total", 0)).await.unwrap() > 0);
    }
    let metrics = net.validators[0].raw("/metrics").await.unwrap().1;
    assert!(!metrics.contains("127.0.0.1"), "{metrics}");

    preferred.set(Fault::None);
    await_ranking(&net, Condition::Healthy, 0).await;
    preferred.pin(&net, "latest", 0).await;
    await_ranking(&net, Condition::Behind, 1).await;

    preferred.set(Fault::OtherChain);
    spare.set(Fault::OtherChain);
    mine_in_place(&net.chain, &[]).await.unwrap();
    net.await_readiness(0, Some("serves chain 5, but the network is on chain 31337")).await;
    spare.set(Fault::Echo);
    net.await_readiness(0, Some("the key *** is not known")).await;

    let mut shown = vec![status, doctor, metrics, fs::read_to_string(net.log_file(0)).unwrap()];
    assert!(shown[3].contains("staking now uses endpoint 1") && shown[3].contains("DEBUG"));
    for route in ["/readyz", "/v1/node"] {
        shown.push(net.validators[0].raw(route).await.unwrap().1);
    }
    assert_eq!(shown.iter().flat_map(|text| text.lines()).find(|line| line.contains(SECRET)), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_finality_is_reported_and_stops_no_signature_and_a_frozen_head_is_not_ready() {
    let net = Net::sized(Size { validators: 1, miners: 6 }).await;
    let (driver, provider) = (net.still_driver(), Provider::start(&net).await);
    provider.pin(&net, "finalized", 0).await;
    let _node = net.run_after(0, "", &["--rpc-url", &provider.url, "--stall-secs", "4"]).await;
    net.chain.mine(260, 1).await.unwrap();
    step(&driver, &[]).await;
    step(&driver, &[]).await;
    net.await_report(0, "finality has stalled").await;
    assert!(net.gauge(0, "quorate_finality_lag_seconds").await.unwrap() > 3600);
    step(&driver, &[]).await;
    let reports = net.status(0).await.unwrap().reports;
    assert_eq!(reports.iter().filter(|report| report.message.contains("finality")).count(), 1);

    provider.pin(&net, "latest", 0).await;
    net.chain.mine(5, 1).await.unwrap();
    net.await_readiness(0, Some("no new block has arrived")).await;
    until(async || Ok(net.gauge(0, "quorate_head_age_seconds").await? >= 4)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_validator_whose_endpoint_is_a_minute_late_keeps_the_early_votes_and_blames_nobody() {
    let net = Net::up().await;
    let (driver, provider) = (net.driver(), Provider::start(&net).await);
    net.stop("validator-3").unwrap();
    let _late = net.run_after(0, "", &["--rpc-url", &provider.url]).await;
    until(async || Ok(net.status(0).await?.duties.peers == [1, 2])).await;
    provider.pin(&net, "latest", 0).await;
    let epoch = driver.open_window().await.unwrap().epoch;
    provider.pin(&net, "latest", 5).await;
    let now = driver.now().await.unwrap();
    until(async || Ok(net.status(0).await?.duties.head.is_some_and(|head| head.timestamp == now - 60))).await;

    let stage =
        async |validator| anyhow::Ok(net.status(validator).await?.duties.snapshots.pop().map(|duty| duty.stage));
    for validator in [1, 2] {
        until(async || Ok(stage(validator).await?.is_some_and(|stage| stage.contains("[1, 2]")))).await;
    }
    tokio::time::sleep(A_WHILE).await;
    assert_eq!(net.metric(0, "quorate_signed_roots_total").await.unwrap(), 0);
    // So nothing is sent again, and the quorum can come only from what was kept.
    ["validator-1", "validator-2"].into_iter().for_each(|name| net.stop(name).unwrap());
    provider.set(Fault::None);
    assert_eq!(net.await_certificate(0, ClaimKey::snapshot(net.project, epoch)).await.signers, [0, 1, 2]);
    assert_eq!(net.metric(0, "quorate_malformed_total{source=\"peer\"}").await.unwrap(), 0);
    let reports = net.status(0).await.unwrap().reports;
    assert!(reports.is_empty(), "{reports:?}");
}
