//! The replayed ledger is the contract's state.

use std::collections::HashSet;
use std::mem::discriminant;

use alloy_primitives::{Address, LogData, U256};
use quorate_chain::contracts::Staking::{cancelSlashCall, executeSlashCall, proposeSlashCall, slashesCall};
use quorate_chain::decode;
use quorate_chain::dev::Intent;
use quorate_rules::necter::staking::Ledger;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::anvil::*;

const NODES: u64 = 4;

/// Many of these revert, which must leave no trace in the replay.
async fn queue_random_operation(chain: &Anvil, rng: &mut StdRng, proposed: &mut u64) {
    let (staking, node) = (chain.contracts.staking, rng.random_range(0..NODES));
    let subscription_id = chain.subscription_id(node);
    let recent_evidence = word(proposed.saturating_sub(rng.random_range(0..3)));
    match rng.random_range(0..16) {
        0..5 => chain.relay(chain.bond_intent(node, rng.random_range(1..25))).await,
        5 => chain.relay(Intent::SetPayout { subscription_id, payout: Address::from(rng.random::<[u8; 20]>()) }).await,
        6 => chain.relay(Intent::Unbond { subscription_id }).await,
        7..9 => chain.relay(Intent::Withdraw { subscription_id }).await,
        9..11 => {
            *proposed += 1;
            let share = rng.random_range(1..=10) * 1000;
            let call =
                proposeSlashCall { subscriptionId: subscription_id, evidenceHash: word(*proposed), shareBp: share };
            chain.dev.send(staking, &call).await.unwrap()
        }
        11 => chain.dev.send(staking, &cancelSlashCall { evidenceHash: recent_evidence }).await.unwrap(),
        _ => chain.dev.send(staking, &executeSlashCall { evidenceHash: recent_evidence }).await.unwrap(),
    };
}

async fn assert_matches_the_contract(chain: &Anvil, ledger: &Ledger, seed: u64) {
    let staking = chain.contracts.staking;
    for node in 0..NODES {
        let id = chain.subscription_id(node);
        let view = chain.subscription(id).await;
        let Some(bond) = ledger.get(&id) else {
            assert_eq!(view.owner, Address::ZERO, "seed {seed}");
            continue;
        };
        assert_eq!(
            (bond.project_id, bond.owner, bond.node_key, bond.payout, bond.collateral, bond.jailed),
            (view.projectId, view.owner, word(node), view.payout, view.collateral, view.jailed),
            "seed {seed}"
        );
        assert_eq!(bond.release_at.unwrap_or(0), view.releaseAt, "seed {seed}");
        assert_eq!(bond.pending_slashes.len() as u64, view.pendingSlashes, "seed {seed}");
        for &evidence in &bond.pending_slashes {
            let slash = chain.rpc.call(staking, &slashesCall { evidenceHash: evidence }).await.unwrap();
            assert!(slash.pending && slash.subscriptionId == id, "seed {seed}");
        }
    }
    let bonded: U256 = ledger.iter().map(|(_, bond)| bond.collateral).sum();
    assert_eq!(chain.balance(staking).await, bonded, "seed {seed}");
}

#[tokio::test]
async fn the_ledger_equals_the_views_after_every_block_of_random_operations() {
    let mut kinds_seen = HashSet::new();
    for seed in 0..3 {
        let chain = Anvil::start().await;
        let (mut rng, mut proposed) = (StdRng::seed_from_u64(seed), 0);
        let mut follower = chain.follower();
        let mut past = Vec::new();
        for _ in 0..40 {
            for _ in 0..rng.random_range(0..5) {
                queue_random_operation(&chain, &mut rng, &mut proposed).await;
            }
            let block = chain.pass([0, 12, 2 * HOUR, DAY][rng.random_range(0..4)]).await;
            assert_eq!(follower.sync().await.unwrap(), block);
            let ledger = follower.ledger_at(block).await.unwrap();
            assert_matches_the_contract(&chain, &ledger, seed).await;
            past.push((block, ledger));
        }

        let mut late = chain.follower();
        late.sync().await.unwrap();
        for (block, ledger) in past.into_iter().rev() {
            assert_eq!(late.ledger_at(block).await.unwrap(), ledger, "seed {seed}, block {}", block.number);
        }

        let filter = json!({"fromBlock": "0x0", "topics": [decode::signatures(quorate_chain::Stream::Staking)]});
        let logs: Vec<LogData> = chain.rpc.request("eth_getLogs", [filter]).await.unwrap();
        kinds_seen.extend(logs.iter().map(|log| discriminant(&decode::staking_event(log).unwrap().change)));
    }
    assert_eq!(kinds_seen.len(), 8, "the seeds must reach every kind of event");
}
