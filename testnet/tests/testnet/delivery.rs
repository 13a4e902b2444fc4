use quorate_rules::necter::{
    execution::ExecVote,
    finality::{FinalityVote, finalized},
    keys::{Purpose, endorsers},
};
use quorate_testnet::drive::Planned;
use serde_json::from_value;

use crate::{
    harness::{Net, until},
    proxy::{Proxy, Treatment},
};

#[tokio::test(flavor = "multi_thread")]
async fn the_hub_gets_the_votes_on_rounds_that_were_certified_while_it_was_down() {
    let net = Net::up().await;
    let (driver, _) = net.in_new_epoch().await;
    // The contested round makes every validator fetch the module, which a drawn audit would need.
    driver.await_rounds(&driver.run_tasks(&Planned::mix(1, 1)).await.unwrap()).await.unwrap();
    let issued = driver.issue(&Planned::mix(5, 0)).await.unwrap();
    driver.seal().await.unwrap();
    for validator in 0..4 {
        until(async || Ok(net.status(validator).await?.duties.open_rounds == 5)).await;
    }
    net.stop("hub").unwrap();
    driver.confirm_audit_blocks(&issued).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();

    // What they owe is on disk.
    for name in ["validator-0", "validator-1", "validator-2"] {
        net.stop(name).unwrap();
        net.start(name).await.unwrap();
    }
    net.stop("validator-3").unwrap();
    assert!(net.status(0).await.unwrap().undelivered >= 5);
    net.start("hub").await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    for task in &issued {
        let votes: Vec<FinalityVote> =
            from_value(net.round(&net.hub, task).await.proofs["finality_votes"].take()).unwrap();
        assert_eq!(
            finalized(&votes, &net.network.validators.node_keys()),
            net.certified_round(0, task).await.finality.as_ref()
        );
    }
    until(async || Ok(net.status(0).await?.undelivered == 0)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn attestations_and_execution_votes_are_retried_until_the_hub_takes_them() {
    let net = Net::up().await;
    let proxy = Proxy::to(&net.description.hub).await;
    proxy.treat(
        |path, is_post| if is_post && !path.ends_with("/bindings") { Treatment::Status(503) } else { Treatment::Pass },
    );
    let mut children = Vec::new();
    for validator in 0..4 {
        children.push(net.run_with(validator, &["--hub-url", &proxy.url]).await);
    }
    let driver = net.driver();
    let fallback = driver.run_tasks(&[Planned::count_primes(300)]).await.unwrap().remove(0);
    let epoch = driver.open_window().await.unwrap().epoch;
    for validator in 0..4 {
        until(async || Ok(net.status(validator).await?.undelivered == 2)).await;
    }
    assert!(net.snapshot(&net.hub, epoch).await.is_err());
    until(async || Ok(net.status(0).await?.delivery_problem.is_some_and(|problem| problem.contains("503")))).await;

    proxy.treat(|_, _| Treatment::Pass);
    driver.await_snapshot(epoch).await.unwrap();
    driver.await_rounds(std::slice::from_ref(&fallback)).await.unwrap();
    let validators = net.network.validators.node_keys();
    let attested = net.snapshot(&net.hub, epoch).await.unwrap();
    assert!(endorsers(&attested.attestations, Purpose::Snapshot, attested.set_hash, &validators).1);
    let votes: Vec<ExecVote> = from_value(net.round(&net.hub, &fallback).await.proofs["exec_votes"].take()).unwrap();
    let receipt = net.certified_round(0, &fallback).await.receipt.unwrap();
    assert!(votes.len() >= 3 && votes.iter().all(|vote| vote.counts(&validators) && vote.receipt == receipt));
}
