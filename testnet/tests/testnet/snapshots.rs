use alloy_primitives::{U256, keccak256};
use anyhow::ensure;
use quorate_chain::contracts::Staking;
use quorate_proto::{ClaimKey, Kind};
use quorate_rules::{
    necter::{
        canon::Canonical,
        keys::{Purpose, endorsers},
    },
    sealed::round::RoundState,
};
use quorate_testnet::{
    Size,
    client::eventually,
    drive::{Change, Planned},
    miners::Fault,
};
use serde_json::{Value, json};

use crate::harness::{A_WHILE, Net, SOON, counts_primes, quorate, text};

#[tokio::test(flavor = "multi_thread")]
async fn all_validators_serve_one_snapshot_of_the_bonds_as_they_stood_at_the_beacon_block() {
    let net = Net::up().await;
    let driver = net.driver();
    let mut before = std::collections::BTreeMap::new();
    for miner in net.miner_keys().unwrap() {
        let id = miner.subscription_id(net.project).unwrap();
        let view = net
            .chain
            .rpc()
            .call(net.network.staking, &Staking::subscriptionsCall { subscriptionId: id })
            .await
            .unwrap();
        before.insert(id, (view.collateral, view.payout));
    }
    let (mut bonds, mut late) = (before, Vec::new());
    // Long enough for the first miners that unbond to withdraw and bond again.
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..26 {
        let (window, certified) = driver.next_epoch().await.unwrap();
        certified.unwrap();
        let (in_time, too_late): (Vec<_>, Vec<_>) = window.churned.into_iter().partition(|churned| churned.counts);
        for churned in std::mem::replace(&mut late, too_late).into_iter().chain(in_time) {
            let id = churned.subscription_id;
            seen.insert((format!("{:.3}", format!("{:?}", churned.change)), churned.counts));
            match churned.change {
                Change::TopUp(amount) => bonds.get_mut(&id).unwrap().0 += amount.0,
                Change::Payout(payout) => bonds.get_mut(&id).unwrap().1 = payout,
                Change::Unbond => drop(bonds.remove(&id).unwrap()),
                Change::Return => {
                    let owner = net.miner_keys().unwrap()[churned.miner].owner().unwrap().address();
                    bonds.insert(id, (U256::from(10_u128.pow(19)), owner));
                }
            }
        }
        let expected_hash = net.snapshot(&net.hub, window.epoch).await.unwrap().set_hash;
        for validator in &net.validators {
            let served = net.snapshot(validator, window.epoch).await.unwrap();
            let entries =
                served.snapshot.entries.iter().map(|e| (e.subscription_id, (e.collateral.0, e.payout_address)));
            assert_eq!(entries.collect::<std::collections::BTreeMap<_, _>>(), bonds);
            assert_eq!((served.set_hash, served.snapshot.hash()), (expected_hash, expected_hash));

            let beacon = net.chain.rpc().block(served.snapshot.beacon.block_number).await.unwrap().unwrap();
            assert_eq!((beacon.hash, beacon.timestamp), (served.snapshot.beacon.block_hash, window.epoch * 3600 - 961));
            let certificate = served.certificate.unwrap();
            certificate.verify(net.network.id(), &net.network.validators).unwrap();
            assert_eq!(
                certificate.claim,
                ClaimKey::snapshot(net.project, window.epoch).claim(window.epoch * 3600, expected_hash)
            );
            let validators = net.network.validators.node_keys();
            assert!(served.valid && endorsers(&served.attestations, Purpose::Snapshot, expected_hash, &validators).1);
        }
    }
    assert_eq!(seen.len(), 7, "top-ups, payouts and unbonding on both sides, and a new bond: {seen:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn one_validator_down_stops_nothing_and_it_catches_up_from_its_peers_alone() {
    let net = Net::up().await;
    net.stop("validator-2").unwrap();
    let (driver, epoch) = net.in_new_epoch().await;
    let issued = driver.run_tasks(&Planned::mix(6, 2)).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    let missed = net.snapshot(&net.validators[0], epoch).await.unwrap();
    assert_eq!(missed.certificate.unwrap().signers, [0, 1, 3]);
    driver.next_epoch().await.unwrap().1.unwrap();

    net.stop("hub").unwrap();
    net.start("validator-2").await.unwrap();
    driver.await_snapshot(epoch).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    assert_eq!(net.snapshot(&net.validators[2], epoch).await.unwrap().set_hash, missed.set_hash);
    for task in &issued {
        let (theirs, caught_up) = (net.certified_round(0, task).await, net.certified_round(2, task).await);
        assert_eq!(
            (theirs.finality, theirs.task, theirs.votes_detail),
            (caught_up.finality, caught_up.task, caught_up.votes_detail)
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_validators_down_certify_nothing_until_one_returns() {
    let net = Net::up().await;
    let (mut driver, _) = net.in_new_epoch().await;
    ["validator-1", "validator-3"].into_iter().for_each(|name| net.stop(name).unwrap());
    driver.patience = A_WHILE;
    let issued = driver
        .run_tasks(&[Planned::count_primes(100), Planned::count_primes(200).with([(1, Fault::Lie)])])
        .await
        .unwrap();
    let window = driver.open_window().await.unwrap();
    let both_signed = async || {
        let stage = net.status(0).await?.duties.snapshots.pop().map(|duty| duty.stage).unwrap_or_default();
        ensure!(stage == "signed by validators [0, 2], short of a quorum", "{stage}");
        Ok(())
    };
    eventually(SOON, both_signed).await.unwrap();
    driver.await_snapshot(window.epoch).await.unwrap_err();
    let keys = issued.iter().map(|task| ClaimKey::round(net.project, task.epoch, task.seq.into()));
    for ClaimKey { kind, subject } in keys.chain([ClaimKey::snapshot(net.project, window.epoch)]) {
        for validator in [0, 2] {
            assert_eq!(
                net.validators[validator].raw(&format!("/v1/certificates/{kind}/{subject}")).await.unwrap().0,
                404
            );
        }
    }
    assert_eq!(net.round(&net.validators[0], &issued[1]).await.summary.state, RoundState::Escalated);

    // One of the two that signed is killed too, and must pick its work up from disk.
    net.stop("validator-0").unwrap();
    net.start("validator-0").await.unwrap();
    net.start("validator-3").await.unwrap();
    driver.patience = SOON;
    driver.await_snapshot(window.epoch).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    assert_eq!(net.snapshot(&net.validators[0], window.epoch).await.unwrap().certificate.unwrap().signers, [0, 2, 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_collateral_gets_no_signature_and_the_epoch_falls_back() {
    let net = Net::up().await;
    let driver = net.driver();
    driver.corrupt_next_proposal().await.unwrap();
    let epoch = driver.open_window().await.unwrap().epoch;
    for validator in 0..4 {
        net.await_report(validator, "refused the Hub's snapshot").await;
    }
    driver.begin_epoch(epoch).await.unwrap();
    for validator in 0..4 {
        net.await_report(validator, "began with no certified snapshot").await;
        assert_eq!(net.metric(validator, "quorate_signed_roots_total").await.unwrap(), 0);
        assert_eq!(
            net.validators[validator].raw(&format!("/v1/committees/{}/{epoch}", net.project)).await.unwrap().0,
            425
        );
    }
    let status = text(&quorate(&["status", "--config", net.config(1)]));
    assert!(status.contains("entries[0].collateral: ours \""), "{status}");

    let issued = driver.run_tasks(&[Planned::count_primes(1000), Planned::count_primes(2000)]).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    for (task, limit) in issued.iter().zip([1000, 2000]) {
        let round = net.certified_round(3, task).await;
        assert_eq!(
            (round.summary.state, round.summary.kind.as_str(), round.summary.votes),
            (RoundState::Fallback, "exec", 0)
        );
        assert!(counts_primes(&round.receipt.unwrap(), limit));
    }
    driver.next_epoch().await.unwrap().1.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_validator_runs_the_tasks_itself_when_miners_are_too_few() {
    let net = Net::sized(Size { validators: 1, miners: 2 }).await;
    let (driver, epoch) = net.in_new_epoch().await;
    let draw: Value = net.validators[0].get(&format!("/v1/committees/{}/{epoch}/0", net.project)).await.unwrap();
    assert_eq!((&draw["fallback"], &draw["committee_hash"]), (&json!(true), &json!(keccak256("[]"))));
    let issued = driver.run_tasks(&[Planned::count_primes(500)]).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    assert!(counts_primes(&net.certified_round(0, &issued[0]).await.receipt.unwrap(), 500));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reorg_under_a_signed_snapshot_raises_an_alarm_that_stays_until_it_is_cleared() {
    let net = Net::up().await;
    let driver = net.driver();
    let epoch = driver.open_window().await.unwrap().epoch;
    driver.await_snapshot(epoch).await.unwrap();
    let signed = async || {
        Some(net.metric(0, "quorate_signed_roots_total").await?)
            .filter(|roots| *roots == 1)
            .ok_or(anyhow::anyhow!("none"))
    };
    // A validator that pulled the certificate before it could sign has nothing to raise an alarm over.
    let validator = if eventually(A_WHILE, signed).await.is_ok() { 0 } else { 1 };
    let (api, config) = (&net.validators[validator], net.config(validator));
    let before = net.snapshot(api, epoch).await.unwrap();

    let depth = net.chain.rpc().head().await.unwrap().number - before.snapshot.beacon.block_number + 1;
    net.chain.rpc().request::<_, Value>("anvil_reorg", json!([depth, []])).await.unwrap();
    assert!(
        net.chain.rpc().head().await.unwrap().timestamp < epoch * 3600 - 960,
        "the fork has not reached the beacon time"
    );
    let alarmed = async || {
        let (status, body) = api.raw("/readyz").await?;
        ensure!(status == 503 && body.contains("a reorg replaced the beacon block"), "{status} {body}");
        Ok(())
    };
    eventually(SOON, alarmed).await.unwrap();
    net.stop(&format!("validator-{validator}")).unwrap();
    net.start(&format!("validator-{validator}")).await.unwrap();
    alarmed().await.unwrap();
    assert!(text(&quorate(&["alarm", "list", "--config", config])).starts_with(&format!("reorg-{epoch}-")));

    // The certified snapshot stands, and the next duty goes on.
    driver.begin_epoch(epoch).await.unwrap();
    driver.next_epoch().await.unwrap().1.unwrap();
    let certificate = net.snapshot(api, epoch).await.unwrap().certificate.unwrap();
    assert_eq!((certificate.claim.kind, certificate.claim.digest), (Kind::Snapshot, before.set_hash));
    assert!(quorate(&["alarm", "clear", "--config", config]).status.success());
    assert_eq!(api.raw("/readyz").await.unwrap().0, 200);
}
