use alloy_primitives::B256;
use quorate::api::{Page, rounds::RoundSummary};
use quorate_rules::{
    necter::{
        amount::Amount, binding::BindingAction, consensus::TaskSource, epoch::EpochLength, pause::pause_message,
        snapshot::Reason,
    },
    sealed::round::RoundState,
};
use quorate_testnet::{
    drive::{Planned, mine_in_place},
    hub::SignedPause,
};
use serde_json::Value;

use crate::harness::{Net, step, until};

#[tokio::test(flavor = "multi_thread")]
async fn projects_of_different_epoch_lengths_run_together_and_a_new_consensus_waits_for_a_boundary() {
    let net = Net::up().await;
    let (hours, two_hours) = (net.still_driver(), EpochLength::try_from(7200).unwrap());
    let mut slow = net.publish("slow", Amount::tokens(100), |consensus| consensus.work.epoch_secs = two_hours).await;
    let (id, driver, old_hash) = (slow.signed.project_id, hours.of(&slow), slow.signed.consensus_hash);
    net.publisher().bond(id, &net.miner_keys().unwrap()).await.unwrap();
    while step(&hours, &[&slow]).await < 2 * slow.first_epoch {}
    let epoch = slow.first_epoch;

    net.publisher()
        .revise(&mut slow, |c| (c.work.committee.size, c.economics.reward_per_unit) = (3, Amount::wei(7000)))
        .await
        .unwrap();
    net.hub.post::<Value>("/v1/projects", &slow.signed).await.unwrap();
    // Once in each hour of its first epoch, the second time over an hour after the change, and once in the next.
    for (hour, votes) in [(0, 5), (1, 5), (2, 3)] {
        let (theirs, ours) = (
            driver.issue(&[Planned::count_primes(100 + hour)]).await.unwrap(),
            hours.run_tasks(&Planned::mix(1, 0)).await.unwrap(),
        );
        driver.await_rounds(&theirs).await.unwrap();
        hours.await_rounds(&ours).await.unwrap();
        let round = net.round(&net.validators[0], &theirs[0]).await;
        let (task, consensus_hash) =
            (round.task.unwrap(), if hour < 2 { old_hash } else { slow.signed.consensus_hash });
        assert_eq!((task.epoch, task.consensus_hash, round.summary.votes), (epoch + hour / 2, consensus_hash, votes));
        step(&hours, &[&slow]).await;
        assert_eq!(hours.paid(ours[0].epoch).await.unwrap().receipt.body.project_id, net.project);
    }
    step(&hours, &[&slow]).await;
    let (first, second) = (driver.paid(epoch).await.unwrap(), driver.paid(epoch + 1).await.unwrap());
    assert_eq!((first.totals.gross, first.receipt.body.consensus_hash), (Amount::wei(10 * 10_u128.pow(15)), old_hash));
    assert_eq!((second.totals.gross, second.receipt.body.epoch_secs), (Amount::wei(3 * 7000), two_hours));
    assert_eq!(driver.await_settlement(epoch).await.unwrap().root, first.merkle_root);
    assert_eq!(net.table(2, id, epoch).await.0.values().map(|reputation| reputation - 5000).sum::<u64>(), 10 * 25);
}

#[tokio::test(flavor = "multi_thread")]
async fn scheduled_tasks_fall_back_and_earn_nothing_until_the_vault_is_funded() {
    let net = Net::up().await;
    let hours = net.still_driver();
    let schedule = TaskSource::Schedule { function: "count_primes".into(), gas_limit: 100_000, interval_secs: 900 };
    let project = net.publish("scheduled", Amount::ZERO, |consensus| consensus.work.task_source = schedule).await;
    let (id, driver) = (project.signed.project_id, hours.of(&project));
    net.publisher().bond(id, &net.miner_keys().unwrap()).await.unwrap();
    let listed = async || {
        let page: Page<RoundSummary> = net.validators[0].get(&format!("/v1/projects/{id}/rounds")).await?;
        anyhow::Ok(page.items.into_iter().rev().map(|round| (round.created_at % 3600, round.state)).collect::<Vec<_>>())
    };
    step(&hours, &[&project]).await;
    assert_eq!(listed().await.unwrap(), [], "the project is not yet in effect");
    let epoch = step(&hours, &[&project]).await;
    until(async || Ok(listed().await? == [(0, RoundState::Fallback)])).await;

    // A restart repeats no interval.
    net.stop("hub").unwrap();
    net.start("hub").await.unwrap();
    let vault = project.signed.manifest.consensus.economics.vault;
    let funded = net.chain.mint(&net.description.contracts, vault, Amount::tokens(1).0).await.unwrap();
    mine_in_place(&net.chain, &[funded]).await.unwrap();
    net.chain.mine_at(epoch * 3600 + 900).await.unwrap();
    until(async || Ok(listed().await?.len() == 2)).await;
    net.chain.mine(14, 12).await.unwrap();
    until(async || Ok(listed().await? == [(0, RoundState::Fallback), (900, RoundState::Finalized)])).await;

    // With the miners away, the hour's later rounds have no voters.
    net.stop("miners").unwrap();
    step(&hours, &[&project]).await;
    assert_eq!(driver.paid(epoch).await.unwrap().totals.units, 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_and_an_unbinding_keep_a_miner_out_for_as_long_as_they_last() {
    let net = Net::up().await;
    let (driver, miners) = (net.still_driver(), net.miner_keys().unwrap());
    let (ids, first): (Vec<B256>, _) =
        (miners.iter().map(|m| m.subscription_id(net.project).unwrap()).collect(), driver.epoch().await.unwrap() + 1);
    let pause = async |miner: usize, last_epoch, sign: &dyn Fn(String) -> Vec<u8>| {
        let mut pause =
            SignedPause { subscription_id: ids[miner], first_epoch: first, last_epoch, signature: [].into() };
        pause.signature = sign(pause_message(net.network.id(), &(&pause).into())).into();
        net.hub.post::<Value>("/v1/pauses", &pause).await
    };
    pause(0, first, &|text| miners[0].node_key().sign(text).to_vec()).await.unwrap();
    pause(1, first + 1, &|text| miners[1].owner().unwrap().sign_message(text).to_vec()).await.unwrap();
    assert!(pause(3, first, &|text| miners[4].node_key().sign(text).to_vec()).await.is_err());
    let rebind = async |action| {
        let binding = miners[2].binding(action, &net.network, driver.now().await.unwrap()).unwrap();
        net.hub.post::<Value>("/v1/bindings", &binding).await.unwrap();
    };
    rebind(BindingAction::Unbind).await;

    let out_in_next = async || {
        let snapshot = net.snapshot_of(net.project, step(&driver, &[]).await).await;
        assert_eq!(snapshot.entries.len() + snapshot.excluded.len(), ids.len());
        [0, 1, 2, 3]
            .map(|miner| snapshot.excluded.iter().find(|out| out.subscription_id == ids[miner]).map(|out| out.reason))
    };
    assert_eq!(out_in_next().await, [Some(Reason::Paused), Some(Reason::Paused), Some(Reason::Unbound), None]);
    assert_eq!(net.hub.get::<Value>(&format!("/v1/subscriptions/{}", ids[0])).await.unwrap()["status"], "paused");
    assert_eq!(out_in_next().await, [None, Some(Reason::Paused), Some(Reason::Unbound), None]);
    rebind(BindingAction::Bind).await;
    assert_eq!(out_in_next().await, [None; 4]);
}
