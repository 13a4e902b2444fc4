use std::time::Duration;

use alloy_primitives::{B256, keccak256};
use anyhow::ensure;
use quorate::api::rounds::Round;
use quorate_rules::{blocks::Block, sealed::round::RoundState};
use quorate_testnet::{
    client::eventually,
    drive::Planned,
    hub::TaskView,
    miners::Fault,
    relay::{Outcome, Told},
    sample::ROUND_SECS,
};

use crate::harness::{Net, SOON, counts_primes, until};

fn positions_counted(round: &Round) -> Vec<usize> {
    let (voters, draw) = (&round.finality.as_ref().unwrap().voters, &round.committee.as_ref().unwrap().draw);
    draw.iter()
        .filter(|seat| voters.iter().any(|voter| voter.public_key == seat.node_key))
        .map(|seat| seat.position)
        .collect()
}

fn is_true_result(round: &Round, limit: u64) -> bool {
    let agreeing = round.votes_detail.iter().find(|vote| Some(vote.receipt_hash) == round.summary.receipt_hash);
    agreeing.is_some_and(|vote| counts_primes(&vote.receipt, limit))
}

/// The draw, worked out here from anvil's blocks.
async fn is_drawn(net: &Net, task: &TaskView) -> bool {
    let mut audit_block: Block = net.chain.rpc().head().await.unwrap();
    loop {
        let parent = net.chain.rpc().block(audit_block.number - 1).await.unwrap().unwrap();
        if parent.timestamp <= task.created_at + ROUND_SECS {
            let round_hash: B256 = task.round_id.to_string()[5..].parse().unwrap();
            let hash =
                keccak256([b"necter-audit-v1".as_slice(), round_hash.as_slice(), audit_block.hash.as_slice()].concat());
            return u16::from_be_bytes([hash[0], hash[1]]) % 10_000 < 1000;
        }
        audit_block = parent;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_contested_round_is_audited_at_once_and_each_miner_is_told() {
    let net = Net::up().await;
    let (driver, _) = net.in_new_epoch().await;
    let liars = |positions: &[u32]| positions.iter().map(|&position| (position, Fault::Lie)).collect::<Vec<_>>();
    let planned = [
        Planned::count_primes(1000).with(liars(&[2])),
        Planned::count_primes(2000).with(liars(&[0, 1, 3, 4])),
        Planned::count_primes(3000).with([(4, Fault::Equivocate)]),
    ];
    // No audit block is mined.
    let issued = driver.issue(&planned).await.unwrap();
    driver.seal().await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    let expected: [(u64, &[usize]); 3] = [(1000, &[0, 1, 3, 4]), (2000, &[2]), (3000, &[0, 1, 2, 3])];
    for (task, (limit, honest)) in issued.iter().zip(expected) {
        for validator in 0..4 {
            let round = net.certified_round(validator, task).await;
            assert_eq!((round.summary.state, round.summary.audited), (RoundState::Finalized, Some(true)));
            assert!(is_true_result(&round, limit));
            assert_eq!(positions_counted(&round), honest);
        }
    }

    let draw = net.certified_round(0, &issued[0]).await.committee.unwrap().draw;
    let told_all = async || {
        let told: Vec<Told> = net.miners.get("/outcomes").await?;
        for seat in &draw[..5] {
            let theirs =
                told.iter().filter(|told| (told.round_id, told.node_key) == (issued[0].round_id, seat.node_key));
            let outcomes: Vec<_> = theirs.map(|told| told.outcome).collect();
            ensure!(
                outcomes == [Outcome::Escalated, Outcome::Finalized { counted: seat.position != 2 }],
                "{outcomes:?}"
            );
        }
        Ok(())
    };
    eventually(SOON, told_all).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clean_round_is_audited_exactly_when_drawn_and_the_audit_overrules_a_unanimous_lie() {
    let net = Net::up().await;
    let (driver, _) = net.in_new_epoch().await;
    let unanimous = |limit| Planned::count_primes(limit).with((0..5).map(|position| (position, Fault::Lie)));
    let (mut drawn, mut spared) = (0, 0);
    while drawn == 0 || spared == 0 {
        let issued = driver.issue(&(100..160).map(unanimous).collect::<Vec<_>>()).await.unwrap();
        driver.seal().await.unwrap();

        // The audit block is mined, but is one short of deep enough.
        net.chain.mine_at(issued[0].created_at + ROUND_SECS).await.unwrap();
        net.chain.mine(2, 1).await.unwrap();
        let head = net.chain.rpc().head().await.unwrap();
        until(async || Ok(net.status(0).await?.duties.head == Some(head))).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        let waiting = driver.rounds(&net.validators[0], &issued).await.unwrap();
        assert_eq!(waiting.iter().map(|round| round.state).collect::<Vec<_>>(), [RoundState::CommitteeAgreed; 60]);

        net.chain.mine(1, 1).await.unwrap();
        driver.await_rounds(&issued).await.unwrap();
        for (task, limit) in issued.iter().zip(100..) {
            let round = net.certified_round(task.seq as usize % 4, task).await;
            let (lie, record) = (&round.votes_detail[0], round.finality.as_ref().unwrap());
            assert!(!counts_primes(&lie.receipt, limit));
            assert_eq!(record.audited, is_drawn(&net, task).await, "round {}", task.seq);
            if record.audited {
                let honest = driver.issue(&[Planned::count_primes(limit)]).await.unwrap();
                driver.seal().await.unwrap();
                let truth = &net.round(&net.hub, &honest[0]).await.votes_detail[0];
                assert!(counts_primes(&truth.receipt, limit));
                assert_eq!((record.receipt_hash, record.voters.len()), (truth.receipt_hash, 0));
                drawn += 1;
            } else {
                assert_eq!((record.receipt_hash, record.voters.len()), (lie.receipt_hash, 5));
                spared += 1;
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn backups_take_over_from_a_decline_a_silence_and_a_missed_lease_across_a_hub_restart() {
    let net = Net::up().await;
    let (driver, _) = net.in_new_epoch().await;
    let planned = [
        Planned::count_primes(1000).with([(0, Fault::Decline), (2, Fault::Silence), (4, Fault::MissLease)]),
        Planned::count_primes(2000).with([(1, Fault::Silence), (5, Fault::Decline), (6, Fault::MissLease)]),
        Planned::count_primes(3000).with((0..5).map(|position| (position, Fault::Decline))),
    ];
    let issued = driver.issue(&planned).await.unwrap();
    until(async || Ok(!net.hub_activity().await?.busy)).await;
    net.stop("hub").unwrap();
    net.start("hub").await.unwrap();
    driver.seal().await.unwrap();
    driver.confirm_audit_blocks(&issued).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();

    let round = net.certified_round(0, &issued[0]).await;
    let offers: Vec<_> =
        round.offers.iter().map(|offer| (offer.answer.as_str(), offer.offered_at - issued[0].created_at)).collect();
    let (yes, first_block_after_10_s, first_block_after_30_s) = ("accepted", 12, 36);
    let primaries = [("declined", 0), (yes, 0), ("none", 0), (yes, 0), (yes, 0)];
    assert_eq!(
        offers,
        [&primaries[..], &[(yes, 0), (yes, first_block_after_10_s), (yes, first_block_after_30_s)]].concat()
    );
    assert_eq!(positions_counted(&round), [1, 3, 5, 6, 7]);
    assert_eq!(round.summary.audited, Some(is_drawn(&net, &issued[0]).await));
    assert!(is_true_result(&round, 1000));
    assert_eq!(positions_counted(&net.certified_round(1, &issued[1]).await), [0, 2, 3, 4, 7]);

    // Three backups are fewer than the committee's quorum of four.
    let short = net.certified_round(2, &issued[2]).await;
    assert_eq!((positions_counted(&short), short.summary.audited), (vec![5, 6, 7], Some(true)));
    assert_eq!(driver.issue(&planned[..1]).await.unwrap()[0].seq, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_traps_runs_out_of_gas_or_never_returns_harms_no_other_round() {
    let net = Net::up().await;
    let mut children = Vec::new();
    for validator in 0..4 {
        children.push(net.run_with(validator, &["--worker-deadline-secs", "12"]).await);
    }
    let (driver, _) = net.in_new_epoch().await;
    // Most miners sit these out, so that validators must execute them; more of them than a validator has cores.
    let absent = (1..8).map(|position| (position, Fault::Decline));
    let endless = |n: u64| {
        Planned { function: "stall", ..Planned::count_primes(n) }.with(absent.clone()).with([(0, Fault::MissLease)])
    };
    let planned = [
        endless(1),
        endless(2),
        endless(3),
        Planned { function: "trap", ..Planned::count_primes(4) }.with(absent.clone()),
        Planned { gas_limit: Some(5000), ..Planned::count_primes(50_000) }.with(absent.clone()),
        Planned::count_primes(6000).with([(0, Fault::MissLease)]).with(absent.clone().skip(1)),
        Planned::count_primes(7000),
    ];
    let issued = driver.run_tasks(&planned).await.unwrap();
    let (never, others) = issued.split_at(3);
    driver.await_rounds(others).await.unwrap();
    for task in never {
        assert_eq!(
            net.round(&net.validators[0], task).await.summary.state,
            RoundState::Escalated,
            "it is still running"
        );
    }
    for (task, gas_used) in others.iter().zip([None, Some(5000)]) {
        let round = net.certified_round(1, task).await;
        let vote = &round.votes_detail[0];
        assert!(!vote.receipt.success && gas_used.is_none_or(|gas| gas == vote.receipt.gas_used));
        assert_eq!((round.summary.audited, round.summary.receipt_hash), (Some(true), Some(vote.receipt_hash)));
    }
    assert!(is_true_result(&net.certified_round(2, &others[2]).await, 6000));

    net.await_report(0, &format!("round 0 of epoch {}", never[0].epoch)).await;
    let failed = net.round(&net.validators[0], &never[0]).await;
    assert_eq!((failed.summary.state, failed.proofs.get("certificate")), (RoundState::Failed, None));
    driver.next_epoch().await.unwrap().1.unwrap();
    driver.await_rounds(&driver.run_tasks(&Planned::mix(2, 1)).await.unwrap()).await.unwrap();
    // The close leaves the three unpaid, and pays the rest.
    driver.close(never[0].epoch).await.unwrap();
    assert_eq!(driver.paid(never[0].epoch).await.unwrap().totals.units, 1 + 1 + 1 + 5);
    let told: Vec<Told> = net.miners.get("/outcomes").await.unwrap();
    assert!(told.iter().any(|told| (told.round_id, told.outcome) == (never[0].round_id, Outcome::Failed)));
}
