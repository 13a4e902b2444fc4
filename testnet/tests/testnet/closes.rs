use std::collections::BTreeMap;

use alloy_primitives::U256;
use quorate_proto::{Certificate, ClaimKey};
use quorate_rules::necter::{
    amount::Amount,
    canon::Canonical,
    consensus::RewardModel,
    keys::{Purpose, endorsers},
};
use quorate_testnet::{drive::Planned, miners::Fault};

use crate::harness::{Net, step};

#[tokio::test(flavor = "multi_thread")]
async fn conduct_costs_what_the_formula_says_and_a_validator_that_was_down_derives_the_same_table() {
    let net = Net::up().await;
    let driver = net.still_driver();
    net.stop("validator-3").unwrap();
    let epoch = step(&driver, &[]).await;
    let faults = [(0, Fault::Decline), (2, Fault::Silence), (4, Fault::MissLease)];
    let issued = driver.run_tasks(&[1000, 2000, 3000].map(|n| Planned::count_primes(n).with(faults))).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();

    let (entries, mut expected) = (net.snapshot_of(net.project, epoch).await.entries, BTreeMap::new());
    for task in &issued {
        let draw = driver.committee(task.seq).await.unwrap().draw;
        for (seat, change) in draw.iter().zip([0, 25, -25, 25, -150, 25, 25, 25]) {
            let member = entries.iter().find(|entry| entry.node_key == seat.node_key).unwrap();
            let reputation = expected.entry(member.subscription_id).or_insert(5000_u64);
            *reputation = reputation.strict_add_signed(change);
        }
    }
    expected.retain(|_, reputation| *reputation != 5000);

    // It comes back after the epoch, and no quorum forms without its own derivation.
    driver.next_epoch().await.unwrap().1.unwrap();
    net.stop("validator-0").unwrap();
    net.start("validator-3").await.unwrap();
    driver.close(epoch).await.unwrap();
    net.start("validator-0").await.unwrap();
    driver.close(epoch).await.unwrap();
    for validator in 0..4 {
        assert_eq!(net.table(validator, net.project, epoch).await.0, expected);
    }
    let (paid, key) = (driver.paid(epoch).await.unwrap(), ClaimKey::rewards(net.project, epoch));
    let certificate: Certificate =
        net.validators[0].get(&format!("/v1/certificates/rewards/{}", key.subject)).await.unwrap();
    certificate.verify(net.network.id(), &net.network.validators).unwrap();
    assert_eq!(
        (certificate.claim, certificate.signers),
        (key.claim(epoch * 3600, paid.receipt.body.hash()), vec![1, 2, 3])
    );
    assert!(
        endorsers(&paid.receipt.attestations, Purpose::Reward, paid.receipt_hash, &net.network.validators.node_keys())
            .1
    );
    assert_eq!(paid.totals.units, 15);

    // An epoch with no rounds carries the table on.
    step(&driver, &[]).await;
    assert_eq!(net.table(1, net.project, epoch + 1).await.0, expected);
    for entry in net.snapshot_of(net.project, epoch + 2).await.entries {
        assert_eq!(entry.reputation, *expected.get(&entry.subscription_id).unwrap_or(&5000));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pool_with_both_caps_pays_out_the_largest_emission_without_overflow() {
    let net = Net::up().await;
    let hours = net.still_driver();
    let pool = U256::MAX / U256::from(24);
    let project = net
        .publish("largest", Amount(pool), |consensus| {
            let economics = &mut consensus.economics;
            (economics.reward_model, economics.reward_per_unit) = (RewardModel::EpochPool, Amount::ZERO);
            (economics.max_recipients_per_epoch, economics.max_units_per_epoch) = (3, 7);
            economics.daily_emission = Amount(U256::MAX);
        })
        .await;
    let (driver, miners) = (hours.of(&project), &net.miner_keys().unwrap()[..5]);
    net.publisher().bond(project.signed.project_id, miners).await.unwrap();
    step(&hours, &[&project]).await;
    let epoch = step(&hours, &[&project]).await;
    let planned = [100, 200, 300, 400].map(Planned::count_primes);
    driver.await_rounds(&driver.run_tasks(&planned).await.unwrap()).await.unwrap();
    step(&hours, &[&project]).await;

    // All five earn 4 units. The three lowest addresses stay, and 4 × 7 / 12 leaves each of them 2.
    let mut owners: Vec<_> = miners.iter().map(|miner| miner.owner().unwrap().address()).collect();
    owners.sort();
    let gross = pool / U256::from(3);
    let amount = gross / U256::from(10_000) * U256::from(8500)
        + gross % U256::from(10_000) * U256::from(8500) / U256::from(10_000);
    let rows = driver.paid(epoch).await.unwrap().receipt.body.compute_units;
    assert!(
        rows.iter()
            .map(|row| (row.miner, row.units, row.amount.0))
            .eq(owners[..3].iter().map(|&owner| (owner, 2, amount)))
    );
    net.chain.mine_at(driver.await_settlement(epoch).await.unwrap().claimableAt).await.unwrap();
    let before = net.tokens_of(owners[2]).await;
    driver.claim(epoch, owners[2]).await.unwrap();
    assert_eq!(net.tokens_of(owners[2]).await - before, amount);
    assert!(driver.claim(epoch, owners[3]).await.is_err());
}
