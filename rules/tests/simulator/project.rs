//! The one project of every run, and its miners.

use std::sync::{Arc, LazyLock};

use alloy_primitives::{Address, B256};
use quorate_proto::{Version, ed25519::NodeKey, wallet::Wallet};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{
        amount::Amount,
        binding::{BindingAction, Scope, Statement, VerifiedBinding},
        canon::Canonical,
        consensus::Consensus,
        epoch::{Beacon, EpochLength},
        keys::Nonce,
        params::PARAMS,
        project::subscription_id,
        registry::{ProjectVersion, Projects},
        snapshot::{Entry, Snapshot},
    },
};
use serde_json::json;

pub const NETWORK: &str = "simulated";
pub const NETWORK_ID: B256 = B256::repeat_byte(0x11);
pub const PROJECT_ID: B256 = B256::repeat_byte(0x70);
pub const MODULE: B256 = B256::repeat_byte(0xab);
pub const FIRST_EPOCH: u64 = 500_000;
pub const ROUND_SECS: u64 = 60;
pub const MIN_TOKENS: u64 = 10;
pub const MINER_COUNT: usize = 8;

pub struct Miner {
    pub key: NodeKey,
    pub binding: VerifiedBinding,
    pub subscription_id: B256,
}

pub static MINERS: LazyLock<Vec<Miner>> = LazyLock::new(|| (1..=MINER_COUNT as u8).map(Miner::new).collect());

/// Four primaries and two backups; three votes are a quorum.
pub static CONSENSUS: LazyLock<Consensus> = LazyLock::new(|| {
    let consensus = json!({
        "modules": {"worker": MODULE, "verifier": null},
        "work": {
            "class": "deterministic", "verification": "redundant-execution", "execution": "committee",
            "functions": ["score"], "max_gas_limit": 5000, "round_secs": ROUND_SECS, "lease_secs": 5,
            "epoch_secs": 3600, "dispute_window_secs": 3600, "task_source": {"kind": "api"},
            "committee": {
                "size": 4, "min_size": 3, "backups": 2, "weight_cap_multiple": 10,
                "selection": "collateral-reputation-sortition-v1",
            },
        },
        "economics": {
            "reward_token": Address::ZERO, "vault": Address::ZERO, "reward_model": "per-unit",
            "reward_per_unit": "1000", "daily_emission": "2400000", "max_units_per_epoch": 1000,
            "max_recipients_per_epoch": 100, "min_collateral": Amount::tokens(MIN_TOKENS),
            "fee_split_bp": {"miner": 8500, "developer": 1000, "treasury": 500},
            "slashing_bp": {"invalid_result": 1000, "missed_sla": 100},
        },
    });
    Consensus::from_json(&consensus).unwrap()
});

thread_local! {
    /// One for each thread, so that they do not contend for its count.
    pub static PROJECTS: Arc<Projects> = projects();
}

fn projects() -> Arc<Projects> {
    let mut projects = Projects::default();
    let first = ProjectVersion {
        seq: 0,
        project_id: PROJECT_ID,
        developer: Address::ZERO,
        epoch_secs: 3600,
        version: 1,
        consensus_hash: CONSENSUS.hash(),
        manifest_hash: B256::ZERO,
        effective_epoch: FIRST_EPOCH,
    };
    projects.apply(&first).unwrap();
    Arc::new(projects)
}

impl Miner {
    fn new(id: u8) -> Self {
        let key = NodeKey::from_seed(B256::repeat_byte(id));
        let wallet = Wallet::from_secret(B256::with_last_byte(id)).unwrap();
        let (owner, public_key, scope) = (wallet.address(), key.public_key(), Scope { network: NETWORK, chain_id: 1 });
        let statement = Statement {
            action: BindingAction::Bind,
            network: NETWORK.into(),
            chain_id: scope.chain_id,
            owner,
            public_key,
            issued_at: 1,
            nonce: Nonce([id; 16].into()),
        };
        let binding = statement.sign(Some(&key), Some(&wallet)).verify(scope, None).unwrap();
        Self { key, binding, subscription_id: subscription_id(PROJECT_ID, owner, public_key) }
    }
}

pub fn of_epoch(epoch: u64) -> ProjectEpoch {
    ProjectEpoch { project_id: PROJECT_ID, epoch }
}

pub fn start(epoch: u64) -> u64 {
    epoch * 3600
}

pub fn beacon_time(epoch: u64) -> u64 {
    start(epoch) - 960
}

/// Written straight from each miner's tokens, with no replay and none of the validators' eligibility code.
pub fn true_snapshot(epoch: u64, beacon: Block, tokens: [u64; MINER_COUNT]) -> Snapshot {
    let entry = |(miner, tokens): (&Miner, u64)| Entry {
        binding_hash: miner.binding.hash,
        collateral: Amount::tokens(tokens),
        node_key: miner.binding.node_key,
        owner: miner.binding.owner,
        payout_address: miner.binding.owner,
        reputation: 5000,
        subscription_id: miner.subscription_id,
    };
    let mut entries: Vec<_> =
        MINERS.iter().zip(tokens).filter(|(_, tokens)| *tokens >= MIN_TOKENS).map(entry).collect();
    entries.sort_by_key(|entry| entry.node_key);
    Snapshot {
        beacon: Beacon::of(&beacon),
        consensus_hash: CONSENSUS.hash(),
        entries,
        epoch,
        epoch_secs: EpochLength::HOUR,
        excluded: vec![],
        min_collateral: Amount::tokens(MIN_TOKENS),
        network: NETWORK.into(),
        params_hash: PARAMS.hash(),
        project_id: PROJECT_ID,
        v: Version,
        weight_cap: Amount::tokens(10 * MIN_TOKENS),
    }
}
