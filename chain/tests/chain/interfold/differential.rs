//! The contracts and the rules were written apart from one specification. Under random use they must agree.

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256, Bytes, U256, hex, keccak256};
use alloy_sol_types::SolCall;
use quorate_chain::interfold::calls::Registry;
use quorate_chain::interfold::stand_ins::{TestnetBonding, TestnetInterfold, TestnetRegistry};
use quorate_rules::interfold::{Finalization, Revert, Verdict, e3_id};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::*;
use crate::anvil::OPERATOR;

const PRICE: u128 = 1000 * 10u128.pow(18);

impl World {
    /// Some of these revert, which must leave no trace.
    async fn queue_random_change(&self, rng: &mut StdRng, now: u64, request: Option<&Sortition>) {
        use TestnetBonding::*;
        let (dev, deployment) = (&self.chain.dev, self.interfold.deployment);
        let (bonding, registry, interfold) = (deployment.bonding, deployment.registry, deployment.interfold);
        let (node, bond_owner) = (operator(rng.random_range(0..OPERATORS + 2)), owner(rng.random_range(0..6)));
        let balance = U256::from(rng.random_range(0..12) * PRICE / 2);
        let (e3_id, now) = (request.map_or(U256::ZERO, |request| request.terms.e3_id), now.try_into().unwrap());
        let queued = match rng.random_range(0..40) {
            0..6 => dev.send(bonding, &setBalanceCall { operator: node, balance }).await,
            6..14 => dev.send(bonding, &registerCall { operator: node, bondOwner: bond_owner, balance }).await,
            14..16 => dev.send(bonding, &deregisterCall { operator: node }).await,
            16..20 => dev.send(bonding, &transferBondCall { operator: node, bondOwner: bond_owner }).await,
            20 => {
                let price = U256::from(rng.random_range(1..=2) * PRICE / 2);
                dev.send(bonding, &setTicketPriceCall { price }).await.unwrap();
                for n in 1..OPERATORS + 2 {
                    dev.send(bonding, &refreshCall { operator: operator(n) }).await.unwrap();
                }
                return;
            }
            21..24 => {
                let policy = AdmissionPolicy {
                    cooldownEnabled: rng.random(),
                    admissionsPaused: rng.random_ratio(1, 3),
                    cooldownDuration: rng.random_range(0..90u64).try_into().unwrap(),
                    pauseTimepoint: now,
                    pauseCooldownEnabled: rng.random(),
                    pauseCooldownDuration: rng.random_range(0..90u64).try_into().unwrap(),
                };
                dev.send(bonding, &setAdmissionPolicyCall { policy }).await
            }
            24 => dev.send(interfold, &TestnetInterfold::cancelE3Call { e3Id: e3_id }).await,
            25..27 => dev.send(registry, &Registry::releaseCommitteeCall { e3Id: e3_id }).await,
            _ => dev.send(registry, &TestnetRegistry::expelCall { e3Id: e3_id, node, reason: B256::ZERO }).await,
        };
        queued.unwrap();
    }

    async fn queue_progress(&self, rng: &mut StdRng, request: Option<&Sortition>) {
        let Some(request) = request.filter(|request| request.decided_at.is_none()) else {
            let call = TestnetInterfold::requestCall { committeeSize: 0 };
            self.chain.dev.send(self.interfold.deployment.interfold, &call).await.unwrap();
            return;
        };
        let e3_id = request.terms.e3_id;
        if rng.random_ratio(1, 2) {
            self.interfold.respond(e3_id, U256::from(rng.random_range(0..3))).await.unwrap();
        }
        for n in 0..OPERATORS + 2 {
            if rng.random_ratio(1, 2) {
                self.interfold.submit(e3_id, operator(n), U256::from(rng.random_range(0..4))).await.unwrap();
            }
        }
        if rng.random_ratio(1, 2) {
            self.interfold.finalize(e3_id).await.unwrap();
        }
    }

    /// Holds the registry's answer at the head against `expected`, and names it.
    async fn expect(&self, from: Address, call: impl SolCall, expected: Result<Vec<u8>, Revert>) -> String {
        let call =
            json!({"from": from, "to": self.interfold.deployment.registry, "data": Bytes::from(call.abi_encode())});
        match (self.chain.rpc.request::<_, Bytes>("eth_call", (&call, "latest")).await, expected) {
            (Ok(returned), Ok(expected)) if returned == expected => format!("returns {:?}", expected.last()),
            (Err(error), Err(revert)) => {
                let takes_two = matches!(revert, Revert::SortitionSeedUnavailable | Revert::DKGDeadlinePassed);
                let signature = format!("{revert:?}({})", if takes_two { "uint256,uint256" } else { "" });
                let selector = hex::encode_prefixed(&keccak256(&signature)[..4]);
                assert!(error.to_string().contains(&selector), "not {signature}, but {error}");
                signature
            }
            (answer, expected) => panic!("{call} gives {answer:?}, and the rules give {expected:?}"),
        }
    }

    async fn compare_calls(&self, rng: &mut StdRng, synced: &Synced, e3_id: U256) -> [String; 2] {
        let (from, ticket) = (operator(rng.random_range(0..OPERATORS + 2)), U256::from(rng.random_range(0..7)));
        let submitted = synced.replay.submit_ticket(e3_id, from, ticket, synced.now()).unwrap().map(|()| Vec::new());
        let finalized = synced.replay.finalize_committee(e3_id, synced.now()).unwrap();
        let formed = |outcome| U256::from(matches!(outcome, Finalization::Committee(_))).to_be_bytes_vec();
        [
            self.expect(from, Registry::submitTicketCall { e3Id: e3_id, ticketNumber: ticket }, submitted).await,
            self.expect(OPERATOR, Registry::finalizeCommitteeCall { e3Id: e3_id }, finalized.map(formed)).await,
        ]
    }
}

#[tokio::test]
async fn the_registry_and_the_replay_agree_on_every_call_and_outcome() {
    let (mut answers, mut outcomes) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..2 {
        let (world, mut rng) = (World::start().await, StdRng::seed_from_u64(seed));
        let (mut follower, registry) = (world.follower(), world.interfold.deployment.registry);
        let mut request: Option<Sortition> = None;
        for _ in 0..150 {
            let now = world.chain.head().await.timestamp;
            world.queue_random_change(&mut rng, now, request.as_ref()).await;
            world.queue_progress(&mut rng, request.as_ref()).await;
            let to_deadline = request.as_ref().map_or(0, |request| request.deadline().saturating_sub(now));
            world.chain.pass([0, 1, 1, 5, 12, 12, to_deadline, to_deadline + 1][rng.random_range(0..8)]).await;

            let synced = follower.sync().await.unwrap();
            let requests = synced.replay.requests();
            let next = e3_id(world.interfold.deployment.interfold, requests.len() as u64);
            request = requests.last().map(|&id| at_head(&synced, id));
            for id in [requests.last(), requests.last(), Some(&next)].into_iter().flatten() {
                answers.extend(world.compare_calls(&mut rng, &synced, *id).await);
            }
            let degraded = world.chain.rpc.call(registry, &Registry::randomnessDegradedCall {}).await.unwrap();
            assert_eq!(synced.replay.randomness_degraded(synced.now()), degraded, "seed {seed}");
        }
        follower.confirm_pool().await.unwrap();
        for id in follower.sync().await.unwrap().replay.requests() {
            let sortition = at_head(&follower.confirm_request(*id).await.unwrap(), *id);
            assert_eq!(sortition.differences, [], "seed {seed}");
            let viewed = world.chain.rpc.call(registry, &Registry::sortitionSeedCall { e3Id: *id }).await.unwrap();
            assert_eq!(viewed.ready.then_some(viewed.seed.into()), sortition.seed(), "seed {seed}");
            outcomes.insert(match sortition.verdict() {
                Verdict::Failed { reason, .. } => reason.to_string(),
                verdict => format!("{verdict:?}"),
            });
        }
    }
    assert_eq!(answers.len(), 11, "every answer but DKGDeadlinePassed should come up: {answers:?}");
    assert!(["Agrees", "formation timed out", "too few members"].iter().all(|o| outcomes.contains(*o)), "{outcomes:?}");
}

#[tokio::test]
async fn both_refuse_to_finalize_from_the_second_after_the_dkg_window() {
    let (world, mut rng) = (World::start().await, StdRng::seed_from_u64(0));
    let e3_id = world.open_request().await;
    let last_second = world.trace(e3_id).await.unwrap().dkg_deadline();
    for (time, expected) in [(last_second, "returns Some(1)"), (last_second + 1, "DKGDeadlinePassed(uint256,uint256)")]
    {
        world.chain.dev.mine_at(time).await.unwrap();
        let synced = world.follower().sync().await.unwrap();
        assert_eq!(world.compare_calls(&mut rng, &synced, e3_id).await[1], expected);
    }
}
