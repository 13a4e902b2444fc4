//! One project with its miners and validators, whose secrets the tests hold.

use alloy_primitives::{Address, B256, keccak256};
use quorate_proto::{
    Version,
    ed25519::{NodeKey, PublicKey},
    wallet::Wallet,
};
use quorate_rules::{
    blocks::Block,
    necter::{
        amount::Amount,
        binding::{Binding, BindingAction, Scope, Statement},
        canon::Canonical,
        consensus::Consensus,
        epoch::{Beacon, EpochLength},
        keys::Nonce,
        params::PARAMS,
        project::subscription_id,
        receipt::{Effects, Receipt},
        roster::Roster,
        snapshot::{Entry, Snapshot},
        tally::{Poll, Tally},
        task::Task,
        vote::{Ballot, TaskVote},
    },
};
use serde_json::{Value, json};

pub const SCOPE: Scope = Scope { network: "test-net", chain_id: 31_337 };
pub const PROJECT: B256 = B256::repeat_byte(0x70);
pub const EPOCH: u64 = 500_000;

pub fn node(id: u8) -> NodeKey {
    NodeKey::from_seed(B256::repeat_byte(id))
}

pub fn wallet(id: u8) -> Wallet {
    Wallet::from_secret(B256::with_last_byte(id)).unwrap()
}

pub fn validator_keys() -> Vec<PublicKey> {
    (101..=104).map(|id| node(id).public_key()).collect()
}

pub fn statement(action: BindingAction, node_id: u8, owner_id: u8, issued_at: u64) -> Statement {
    let (owner, public_key) = (wallet(owner_id).address(), node(node_id).public_key());
    let (network, nonce) = (SCOPE.network.into(), Nonce([0xab; 16].into()));
    Statement { action, network, chain_id: SCOPE.chain_id, owner, public_key, issued_at, nonce }
}

pub fn binding(node_id: u8, owner_id: u8, issued_at: u64) -> Binding {
    statement(BindingAction::Bind, node_id, owner_id, issued_at).sign(Some(&node(node_id)), Some(&wallet(owner_id)))
}

pub fn consensus_json() -> Value {
    json!({
        "modules": {"worker": B256::repeat_byte(0xab), "verifier": null},
        "work": {
            "class": "deterministic", "verification": "redundant-execution", "execution": "committee",
            "functions": ["score"], "max_gas_limit": 5000, "round_secs": 60, "lease_secs": 5,
            "epoch_secs": 3600, "dispute_window_secs": 3600,
            "task_source": {"kind": "schedule", "function": "score", "gas_limit": 1000, "interval_secs": 60},
            "committee": {
                "size": 4, "min_size": 3, "backups": 2, "weight_cap_multiple": 10,
                "selection": "collateral-reputation-sortition-v1",
            },
        },
        "economics": {
            "reward_token": Address::repeat_byte(0xec), "vault": Address::repeat_byte(0xfa),
            "reward_model": "per-unit", "reward_per_unit": "1000", "daily_emission": "2400000",
            "max_units_per_epoch": 1000, "max_recipients_per_epoch": 100, "min_collateral": Amount::tokens(10),
            "fee_split_bp": {"miner": 8500, "developer": 1000, "treasury": 500},
            "slashing_bp": {"invalid_result": 1000, "missed_sla": 100},
        },
    })
}

pub fn consensus() -> Consensus {
    Consensus::from_json(&consensus_json()).unwrap()
}

pub fn with(mut value: Value, pointer: &str, replacement: Value) -> Value {
    *value.pointer_mut(pointer).unwrap() = replacement;
    value
}

pub fn entry(node_key: PublicKey, collateral: Amount, reputation: u64) -> Entry {
    let owner = Address::from_word(node_key);
    let subscription_id = subscription_id(PROJECT, owner, node_key);
    Entry { binding_hash: B256::ZERO, collateral, node_key, owner, payout_address: owner, reputation, subscription_id }
}

/// Of miners 1 to 8.
pub fn snapshot() -> Snapshot {
    let mut entries: Vec<_> = (1..=8).map(|id| entry(node(id).public_key(), Amount::tokens(20), 5000)).collect();
    entries.sort_by_key(|entry| entry.node_key);
    Snapshot {
        beacon: Beacon::of(&Block::default()),
        consensus_hash: consensus().hash(),
        entries,
        epoch: EPOCH,
        epoch_secs: EpochLength::HOUR,
        excluded: vec![],
        min_collateral: Amount::tokens(10),
        network: SCOPE.network.into(),
        params_hash: PARAMS.hash(),
        project_id: PROJECT,
        v: Version,
        weight_cap: Amount::tokens(100),
    }
}

/// A task with four primaries and two backups, of whom three are a quorum.
pub struct Round {
    pub roster: Roster,
    pub task: Task,
}

impl Round {
    pub fn new(seq: u64) -> Self {
        let roster = Roster::new(snapshot(), consensus().shape()).unwrap();
        let task = Task {
            consensus_hash: roster.snapshot.consensus_hash,
            epoch: EPOCH,
            function: "score".into(),
            gas_limit: 5000,
            input_hash: keccak256("input"),
            issued_at: EPOCH * 3600,
            module_address: consensus().modules.worker,
            project_id: PROJECT,
            seq,
            set_hash: roster.set_hash,
            v: Version,
        };
        Self { roster, task }
    }

    pub fn poll(&self) -> Poll<'_> {
        Poll::new(&self.roster, &self.task).unwrap()
    }

    pub fn member(&self, position: u32) -> (NodeKey, &Entry) {
        let entry = self.poll().member(position).unwrap();
        ((1..=8).map(node).find(|key| key.public_key() == entry.node_key).unwrap(), entry)
    }

    /// Results differ by their gas.
    pub fn receipt(&self, gas_used: u64) -> Receipt {
        Receipt::new(self.task.module_address, "score", b"input", &Effects { gas_used, ..Effects::default() })
    }

    pub fn vote_for(&self, position: u32, receipt: Receipt) -> TaskVote {
        let (key, entry) = self.member(position);
        Ballot::sign(&key, &self.task.round_id(), position, entry.payout_address, receipt).to_vote(&self.task)
    }

    pub fn vote(&self, position: u32, gas_used: u64) -> TaskVote {
        self.vote_for(position, self.receipt(gas_used))
    }

    /// Of votes given as position and gas.
    pub fn tally(&self, votes: &[(u32, u64)]) -> Tally {
        let poll = self.poll();
        poll.tally(&votes.iter().map(|&(at, gas)| poll.admit(&self.vote(at, gas)).unwrap()).collect::<Vec<_>>())
    }
}
