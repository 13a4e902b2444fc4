use alloy_primitives::{B256, U256};
use quorate_chain::{
    contracts::Staking,
    dev::{DevChain, Intent},
};
use quorate_rules::necter::{
    amount::Amount,
    canon::Canonical,
    evidence::{Evidence, Offence, Proof},
    snapshot::Reason,
    vote::{Ballot, TaskVote},
};
use quorate_testnet::{
    drive::{Planned, mine_in_place},
    hub::{Slash, SlashStatus::*},
    layout::MinerKeys,
    miners::Fault,
};

use crate::harness::{Net, step, until};

async fn bond(net: &Net, project_id: B256, miner: &MinerKeys, amount: Amount) {
    let intent = Intent::Bond { project_id, node_key: miner.node_key().public_key(), amount: amount.0 };
    let relayed = net.chain.relay(&net.description.contracts, &miner.owner().unwrap(), intent).await.unwrap();
    mine_in_place(&net.chain, &[relayed]).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_liar_is_audited_slashed_jailed_and_returns_while_an_honest_miner_claims_its_reward() {
    let net = Net::up().await;
    let (hours, miners) = (net.still_driver(), net.miner_keys().unwrap());
    let project = net.publish("strict", Amount::tokens(100), |c| c.economics.slashing_bp.invalid_result = 5000).await;
    let (id, driver, liar, honest) = (project.signed.project_id, hours.of(&project), &miners[0], &miners[1]);
    // Five miners, so that all sit on every committee.
    for miner in &miners[..5] {
        bond(&net, id, miner, Amount::tokens(15)).await;
    }
    let (liars_id, honest_id) = (liar.subscription_id(id).unwrap(), honest.subscription_id(id).unwrap());
    step(&hours, &[&project]).await;
    let epoch = step(&hours, &[&project]).await;

    let seats = driver.committee(1).await.unwrap().draw;
    let seat = seats.iter().find(|seat| seat.node_key == liar.node_key().public_key()).unwrap().position;
    let lie = Planned::count_primes(400_000).with([(seat as u32, Fault::Lie)]);
    let issued = driver.run_tasks(&[Planned::count_primes(100), lie, Planned::count_primes(900_000)]).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    let rounds = driver.rounds(&net.validators[0], &issued).await.unwrap();
    assert_eq!((rounds[1].audited, rounds[1].agreeing), (Some(true), Some(4)));
    let slash = &net.await_slashes(&[Proposed]).await[0];
    let half = Amount::wei(7_500_000_000_000_000_000);
    assert_eq!((slash.kind, slash.subscription_id, slash.amount), (Offence::InvalidResult, liars_id, Some(half)));
    assert_eq!((slash.round_id, net.bond_of(liars_id).await.collateral), (issued[1].round_id, Amount::tokens(15).0));

    // The slash is pending at the next beacon block, and its dispute window ends in that epoch.
    let treasury = net.tokens_of(DevChain::OPERATOR).await;
    step(&hours, &[&project]).await;
    let excluded = net.snapshot_of(id, epoch + 1).await.excluded;
    assert_eq!(
        excluded.iter().map(|out| (out.subscription_id, out.reason)).collect::<Vec<_>>(),
        [(liars_id, Reason::Faulty)]
    );
    net.chain.mine_at(slash.executable_at.unwrap()).await.unwrap();
    net.await_slashes(&[Executed]).await;
    let slashed = net.bond_of(liars_id).await;
    assert_eq!((slashed.collateral, slashed.jailed), (half.0, true));
    assert_eq!(net.tokens_of(DevChain::OPERATOR).await - treasury, half.0);

    let (settled, payee) = (driver.await_settlement(epoch).await.unwrap(), honest.owner().unwrap().address());
    assert!(driver.claim(epoch, payee).await.is_err(), "a claim inside the challenge period");
    step(&hours, &[&project]).await;
    let jailed = net.snapshot_of(id, epoch + 2).await;
    assert!(jailed.excluded.is_empty() && jailed.entries.iter().all(|entry| entry.subscription_id != liars_id));
    assert_eq!(jailed.entries.iter().map(|entry| entry.reputation).collect::<Vec<_>>(), [5000 + 3 * 25; 4]);
    assert!(net.snapshot_of(id, epoch + 1).await.entries.iter().all(|entry| entry.reputation == 5000));

    net.chain.mine_at(settled.claimableAt).await.unwrap();
    let units: u64 = rounds.iter().map(|round| round.gas_used.unwrap().div_ceil(1_000_000)).sum();
    let (before, reward) = (net.tokens_of(payee).await, U256::from(units) * U256::from(850_000_000_000_000_u64));
    assert!(units > 3, "some round should earn more than one unit");
    driver.claim(epoch, payee).await.unwrap();
    assert!(driver.claim(epoch, payee).await.is_err(), "a second claim");
    assert_eq!(net.tokens_of(payee).await - before, reward);

    bond(&net, id, liar, Amount::tokens(3)).await;
    step(&hours, &[&project]).await;
    let entries = net.snapshot_of(id, epoch + 3).await.entries;
    let standing =
        |id| entries.iter().find(|entry| entry.subscription_id == id).map(|e| (e.collateral.0, e.reputation));
    assert_eq!(standing(liars_id), Some((half.0 + Amount::tokens(3).0, 5000 + 2 * 25 - 2500)));
    assert_eq!(standing(honest_id), Some((Amount::tokens(15).0, 5075)));
}

#[tokio::test(flavor = "multi_thread")]
async fn forged_repeated_cancelled_or_stale_evidence_slashes_nobody() {
    let net = Net::up().await;
    let (driver, miners) = (net.still_driver(), net.miner_keys().unwrap());
    step(&driver, &[]).await;
    let planned = [
        Planned::count_primes(1000).with([(0, Fault::Lie)]),
        Planned::count_primes(2000).with([(1, Fault::Equivocate)]),
        Planned::count_primes(3000),
    ];
    let issued = driver.run_tasks(&planned).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    let mut slashes = net.await_slashes(&[Proposed; 2]).await;
    slashes.sort_by_key(|slash| slash.kind);
    assert_eq!(
        slashes.iter().map(|s| (s.kind, s.bp)).collect::<Vec<_>>(),
        [(Offence::Equivocation, 10_000), (Offence::InvalidResult, 1000)]
    );
    let served: Slash = net.hub.get(&format!("/v1/slashes/{}", slashes[1].evidence_hash)).await.unwrap();
    let (real, round) = (served.evidence.unwrap(), net.round(&net.hub, &issued[0]).await);
    let Proof::Overruled { finality, vote } = real.proof.clone() else { panic!("{real:?}") };
    let submit =
        async |evidence: &Evidence| net.hub.post::<Slash>("/v1/slashes", evidence).await.map_err(|e| format!("{e:#}"));

    let innocent = round.votes_detail.iter().find(|other| other.public_key != vote.public_key).unwrap();
    let miner = miners.iter().find(|miner| miner.node_key().public_key() == innocent.public_key).unwrap();
    let innocent_id = miner.subscription_id(net.project).unwrap();
    let elsewhere = net.round(&net.hub, &issued[2]).await.votes_detail[0].clone();
    let framed = TaskVote { public_key: innocent.public_key, node_id: innocent.node_id.clone(), ..*vote.clone() };
    for (forgery, cause) in [
        (Evidence { subscription_id: innocent_id, ..real.clone() }, "not that key's"),
        (Evidence::invalid_result(innocent_id, innocent, finality.clone()), "agrees with the audit"),
        (Evidence::invalid_result(innocent_id, &framed, finality.clone()), "does not verify"),
        (Evidence::invalid_result(innocent_id, &elsewhere, finality.clone()), "another round"),
        (Evidence::invalid_result(real.subscription_id, &vote, vec![finality[0].clone(); 3]), "no quorum"),
        (Evidence::equivocation(innocent_id, [innocent.clone(), innocent.clone()]), "agree"),
        (Evidence { kind: Offence::MissedSla, ..real.clone() }, "does not fit"),
    ] {
        let refusal = submit(&forgery).await.unwrap_err();
        assert!(refusal.contains("422") && refusal.contains(cause), "{refusal} does not say {cause}");
    }

    // One offence under another hash, also after the arbiter has cancelled it and the Hub has restarted.
    let cancel = Staking::cancelSlashCall { evidenceHash: slashes[1].evidence_hash };
    mine_in_place(&net.chain, &[net.chain.send(net.network.staking, &cancel).await.unwrap()]).await.unwrap();
    net.stop("hub").unwrap();
    net.start("hub").await.unwrap();
    let reordered = Proof::Overruled { finality: finality.into_iter().rev().collect(), vote };
    let repeat = Evidence { proof: reordered, ..real.clone() };
    assert_ne!(repeat.hash(), real.hash());
    assert_eq!(submit(&repeat).await.unwrap().evidence_hash, real.hash());

    // A second vote that the miner really signed, and that comes to light over a day later.
    let mut receipt = innocent.receipt.clone();
    receipt.gas_used -= 1;
    let (position, payout) = (innocent.committee.position, innocent.payout_address);
    let second = Ballot::sign(&miner.node_key(), &innocent.round_id, position, payout, receipt);
    let stale = Evidence::equivocation(innocent_id, [innocent.clone(), second.to_vote(&innocent.task)]);
    stale.verify(&[]).unwrap();
    let bonds = async || {
        [net.bond_of(real.subscription_id).await.collateral, net.bond_of(slashes[0].subscription_id).await.collateral]
    };
    let (before, late) = (bonds().await, (issued[0].epoch + 25) * 3600);
    net.chain.mine_at(late).await.unwrap();
    until(async || Ok(net.hub_activity().await?.head.timestamp >= late)).await;
    assert!(submit(&stale).await.unwrap_err().contains("stale"));

    let ends = net
        .slashes()
        .await
        .unwrap()
        .into_iter()
        .map(|s| if s.kind == Offence::Equivocation { Executed } else { Cancelled });
    assert_eq!(net.await_slashes(&ends.collect::<Vec<_>>()).await.len(), 2);
    let is_one_miner = real.subscription_id == slashes[0].subscription_id;
    assert_eq!(bonds().await, [if is_one_miner { U256::ZERO } else { before[0] }, U256::ZERO]);
    // The day's epochs close one after another.
    driver.close(issued[0].epoch + 23).await.unwrap();
}
