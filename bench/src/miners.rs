//! The largest project that a snapshot can hold: its miners, their bindings and its consensus object.

use alloy_primitives::{Address, B256};
use quorate_proto::{ed25519::NodeKey, wallet::Wallet};
use quorate_rules::necter::{
    amount::Amount,
    binding::{Binding, BindingAction, Scope, Statement},
    consensus::Consensus,
    keys::Nonce,
    snapshot::MAX_ENTRIES,
};
use rand::{RngExt, rngs::StdRng};
use rayon::prelude::*;
use serde_json::json;

pub const MINERS: usize = MAX_ENTRIES;
pub const PROJECT_ID: B256 = B256::repeat_byte(0x70);
pub const SCOPE: Scope = Scope { network: "bench", chain_id: 1 };

/// The three lists share one order, which is random: sorted bindings would flatter the snapshot.
pub struct Miners {
    pub keys: Vec<NodeKey>,
    pub bindings: Vec<Binding>,
    owners: Vec<Wallet>,
}

impl Miners {
    pub fn new(rng: &mut StdRng) -> Self {
        let secrets: Vec<_> = (0..MINERS).map(|_| B256::new(rng.random())).collect();
        let keys_of = |secret| (NodeKey::from_seed(secret), Wallet::from_secret(secret).expect("a random scalar"));
        let (keys, owners) = secrets.into_par_iter().map(keys_of).unzip();
        let unbound = Self { keys, owners, bindings: Vec::new() };
        Self { bindings: (0..MINERS).into_par_iter().map(|miner| unbound.bind(miner, 1)).collect(), ..unbound }
    }

    pub fn bind(&self, miner: usize, issued_at: u64) -> Binding {
        let (key, owner) = (&self.keys[miner], &self.owners[miner]);
        let statement = Statement {
            action: BindingAction::Bind,
            network: SCOPE.network.into(),
            chain_id: SCOPE.chain_id,
            owner: owner.address(),
            public_key: key.public_key(),
            issued_at,
            nonce: Nonce((miner as u128).into()),
        };
        statement.sign(Some(key), Some(owner))
    }
}

pub fn consensus() -> Consensus {
    let consensus = json!({
        "modules": {"worker": B256::repeat_byte(0xab), "verifier": null},
        "work": {
            "class": "deterministic", "verification": "redundant-execution", "execution": "committee",
            "functions": ["score"], "max_gas_limit": 5000, "round_secs": 60, "lease_secs": 5,
            "epoch_secs": 3600, "dispute_window_secs": 3600, "task_source": {"kind": "api"},
            "committee": {
                "size": 7, "min_size": 3, "backups": 2, "weight_cap_multiple": 10,
                "selection": "collateral-reputation-sortition-v1",
            },
        },
        "economics": {
            "reward_token": Address::ZERO, "vault": Address::ZERO, "reward_model": "per-unit",
            "reward_per_unit": "1000", "daily_emission": "2400000", "max_units_per_epoch": 1000,
            "max_recipients_per_epoch": 100, "min_collateral": Amount::tokens(10),
            "fee_split_bp": {"miner": 8500, "developer": 1000, "treasury": 500},
            "slashing_bp": {"invalid_result": 1000, "missed_sla": 100},
        },
    });
    Consensus::from_json(&consensus).expect("a valid consensus object")
}
