//! From a replayed ledger and bindings in memory to a snapshot's canonical bytes and hash.

use std::collections::BTreeMap;

use alloy_primitives::{B256, keccak256};
use quorate_proto::{ed25519, wallet};
use quorate_rules::{
    blocks::Block,
    necter::{
        amount::Amount,
        binding::{Binding, VerifiedBinding},
        consensus::Consensus,
        eligibility::Facts,
        keys::Purpose,
        project::subscription_id,
        roster::Roster,
        snapshot::Snapshot,
        staking::{Change, Ledger, StakingEvent},
    },
    sealed::{examine::CertifiedEpoch, proposal::Comparison},
};
use rand::{RngExt, rngs::StdRng, seq::index};

use crate::{
    miners::{MINERS, Miners, PROJECT_ID, SCOPE, consensus},
    quorum::NETWORK_ID,
    row::{MILLIS, Row},
    timing::side_by_side,
};

struct Project {
    consensus: Consensus,
    beacon_block: Block,
    ledger: Ledger,
    /// By node key, what each entry must hold: its binding's hash and its bond.
    expected: BTreeMap<B256, (B256, Amount)>,
}

/// Also gives the second snapshot, for the rows that draw from one.
pub fn measure(rng: &mut StdRng, miners: &Miners) -> (Vec<Row>, CertifiedEpoch) {
    let beacon_block = Block { number: 1, hash: B256::new(rng.random()), timestamp: 1 };
    let mut project =
        Project { consensus: consensus(), beacon_block, ledger: Ledger::default(), expected: BTreeMap::new() };
    miners.bindings.iter().for_each(|binding| project.bond(rng, binding));

    let cold = || {
        let verified = verify(&miners.bindings);
        (project.build(&verified), verified)
    };
    let (ours, baseline) = side_by_side(2, cold, || miners.bindings.iter().all(holds_alone));
    let (first, mut verified) = ours.result;
    project.check(&first);
    assert!(baseline.result, "a binding did not verify");
    let against = "Each binding's two signatures checked singly, on one core";
    let cold = Row::new("snapshot-cold", MILLIS, (ours.time, baseline.time), against);

    let changed = index::sample(rng, MINERS, MINERS / 100).into_vec();
    let rebound: Vec<_> = changed.iter().map(|&miner| miners.bind(miner, 2)).collect();
    rebound.iter().for_each(|binding| project.bond(rng, binding));
    let mut warm = || {
        changed.iter().zip(verify(&rebound)).for_each(|(&miner, binding)| verified[miner] = binding);
        project.build(&verified)
    };
    let body = warm().body;
    let (ours, baseline) = side_by_side(7, warm, || keccak256(&body));
    let snapshot = project.check(&ours.result);
    assert_eq!(ours.result.ours, baseline.result);
    let warm = Row::new("snapshot-warm", MILLIS, (ours.time, baseline.time), "Floor: one Keccak pass over its bytes");

    let roster = Roster::new(snapshot, project.consensus.shape()).expect("a valid snapshot");
    (vec![cold, warm], CertifiedEpoch { roster, consensus: project.consensus })
}

fn verify(bindings: &[Binding]) -> Vec<VerifiedBinding> {
    Binding::verify_all(bindings, SCOPE).into_iter().collect::<Result<_, _>>().expect("valid bindings")
}

fn holds_alone(binding: &Binding) -> bool {
    let text = Purpose::Binding.message(binding.binding_hash);
    binding.node_signature.is_some_and(|signature| ed25519::verify(&binding.public_key, text, &signature))
        && binding.owner_signature.and_then(|by| wallet::message_signer(&binding.message, &by)) == Some(binding.owner)
}

impl Project {
    fn bond(&mut self, rng: &mut StdRng, binding: &Binding) {
        let (owner, node_key, bond) = (binding.owner, binding.public_key, Amount::tokens(rng.random_range(10..200)));
        let event = StakingEvent {
            seq: self.ledger.applied(),
            subscription_id: subscription_id(PROJECT_ID, owner, node_key),
            change: Change::Bonded { project_id: PROJECT_ID, owner, node_key, collateral: bond.0 },
        };
        self.ledger.apply(&event).expect("the next event");
        self.expected.insert(node_key, (binding.binding_hash, bond));
    }

    fn build(&self, bindings: &[VerifiedBinding]) -> Comparison {
        let facts = Facts {
            network: SCOPE.network,
            network_id: NETWORK_ID,
            project_id: PROJECT_ID,
            epoch: 500_000,
            consensus: &self.consensus,
            beacon_block: self.beacon_block,
            ledger: &self.ledger,
            bindings,
            pauses: &[],
            reputations: &BTreeMap::new(),
        };
        Comparison::new(&facts.snapshot().expect("a valid snapshot"), B256::ZERO)
    }

    fn check(&self, built: &Comparison) -> Snapshot {
        let snapshot: Snapshot = serde_json::from_slice(&built.body).expect("a snapshot's JSON");
        let entries = snapshot.entries.iter().map(|entry| (entry.binding_hash, entry.collateral));
        assert!(entries.eq(self.expected.values().copied()), "the snapshot is not of these miners");
        snapshot
    }
}
