use alloy_primitives::B256;
use quorate::explain::{Answer, Explanation};
use quorate_chain::dev::Intent;
use quorate_rules::necter::{amount::Amount, binding::BindingAction, keys::node_id};
use quorate_testnet::{
    drive::{Planned, mine_in_place},
    hub::SlashStatus,
    layout::MinerKeys,
    miners::Fault,
};
use serde_json::Value;

use crate::{
    harness::{Net, quorate, step, until},
    says,
};

fn explain(net: &Net, id: &str, more: &[&str]) -> Explanation {
    let asked = quorate(&[&["explain", id, "--json", "--api", &net.validators[0].url], more].concat());
    serde_json::from_str(&says(&asked, 0, &[])).unwrap()
}

#[track_caller]
fn answer(explanation: &Explanation, topic: &str, words: &str) -> Answer {
    let found = explanation.subscriptions[0].answers.iter().find(|answer| answer.topic == topic).unwrap();
    assert!(format!("{found:?}").contains(words), "no {words:?} in {found:#?}");
    found.clone()
}

async fn relay(net: &Net, miner: &MinerKeys, intent: Intent) -> B256 {
    let sent = net.chain.relay(&net.description.contracts, &miner.owner().unwrap(), intent).await.unwrap();
    mine_in_place(&net.chain, &[sent]).await.unwrap();
    let head = net.chain.rpc().head().await.unwrap();
    until(async || Ok(net.status(0).await?.duties.head.is_some_and(|seen| seen.number >= head.number))).await;
    sent
}

#[tokio::test(flavor = "multi_thread")]
async fn a_miner_learns_the_rule_the_transaction_and_the_remedy() {
    let net = Net::up().await;
    let (driver, miners) = (net.still_driver(), net.miner_keys().unwrap());
    let id = |miner: &MinerKeys| miner.subscription_id(net.project).unwrap();
    let unbonded = relay(&net, &miners[0], Intent::Unbond { subscription_id: id(&miners[0]) }).await;
    let unbinding = miners[1].binding(BindingAction::Unbind, &net.network, driver.now().await.unwrap()).unwrap();
    net.hub.post::<Value>("/v1/bindings", &unbinding).await.unwrap();
    let epoch = step(&driver, &[]).await;
    let late = MinerKeys::random();
    net.publisher().bond(net.project, std::slice::from_ref(&late)).await.unwrap();
    relay(&net, &late, Intent::SetPayout { subscription_id: id(&late), payout: net.network.token }).await;

    let owner = miners[0].owner().unwrap().address().to_checksum(None);
    assert_eq!(
        answer(&explain(&net, &format!(" {owner} "), &[]), "snapshot", "it was unbonding").transaction,
        Some(unbonded)
    );
    answer(&explain(&net, &node_id(&miners[1].node_key().public_key()), &[]), "snapshot", "give the Hub a new binding");
    let came_late = answer(&explain(&net, &id(&late).to_string().to_uppercase(), &[]), "snapshot", "not yet bonded");
    assert!(came_late.transaction.is_some() && came_late.remedy.unwrap().contains("in order now"));
    says(&quorate(&["explain", &B256::ZERO.to_string(), "--api", &net.validators[0].url]), 1, &["no bond on chain"]);

    // The chances add up to the five seats, and match how often the real draw seats a miner.
    let chances: Vec<_> = miners[2..]
        .iter()
        .map(|miner| explain(&net, &id(miner).to_string(), &[]).subscriptions[0].chance.unwrap())
        .collect();
    assert!((chances.iter().sum::<f64>() - 5.0).abs() < 1e-6, "{chances:?}");
    let mut seated = 0.0;
    for seq in 0..1000 {
        let draw = driver.committee(seq).await.unwrap().draw;
        seated += f64::from(draw[..5].iter().any(|seat| seat.node_key == miners[2].node_key().public_key()));
    }
    assert!((seated / 1000.0 - chances[0]).abs() < 0.09, "{seated} seats with a chance of {}", chances[0]);

    let liars_key = driver.committee(0).await.unwrap().draw[0].node_key;
    let liar = miners.iter().find(|miner| miner.node_key().public_key() == liars_key).unwrap();
    let issued = driver
        .run_tasks(&[Planned::count_primes(1000).with([(0, Fault::Equivocate), (1, Fault::Decline)])])
        .await
        .unwrap();
    driver.await_rounds(&issued).await.unwrap();
    let (round_id, key) = (issued[0].round_id.to_string(), liars_key.to_string());
    let round = quorate(&["explain", &round_id.replace(':', "%3a"), "--config", net.config(2)]);
    says(
        &round,
        0,
        &["contested: 1 of its members voted twice", &format!("{} voted TWO", node_id(&liars_key)), "declined"],
    );

    let slash = &net.await_slashes(&[SlashStatus::Proposed]).await[0];
    step(&driver, &[]).await;
    let pending = explain(&net, &key, &[]);
    assert_eq!(
        answer(&pending, "snapshot", "`faulty`").transaction,
        answer(&pending, "slash", "is pending").transaction
    );
    answer(&pending, "reputation", &format!("epoch {epoch} took it from 5000 to 2500"));
    answer(&pending, "reputation", &format!("in {round_id} it voted for two results"));
    net.chain.mine_at(slash.executable_at.unwrap()).await.unwrap();
    net.await_slashes(&[SlashStatus::Executed]).await;
    step(&driver, &[]).await;
    let jailed = explain(&net, &key, &[]);
    let slashed = answer(&jailed, "slash", &format!("voted for two results in round {round_id}; the evidence holds"));
    assert!(slashed.transaction.is_some() && slashed.details[0].contains("left 0 NECTA, which jailed it"));
    assert_eq!(answer(&jailed, "snapshot", "top up by at least 10 NECTA").transaction, slashed.transaction);
    answer(&explain(&net, &key, &["--epoch", &epoch.to_string()]), "snapshot", "Yes, with");

    relay(&net, liar, Intent::Bond { project_id: net.project, node_key: liars_key, amount: Amount::tokens(10).0 })
        .await;
    let printed = quorate(&["explain", &key, "--api", &net.validators[0].url]);
    says(
        &printed,
        0,
        &["it was jailed", "remedy: none is needed", "transaction: 0x", "to check it: quorate export round"],
    );
}
