//! Who enters a snapshot, who is excluded and why, and who appears nowhere.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256, U256};
use quorate_proto::{sealed::Pause, to_bytes};
use quorate_rules::{
    blocks::Block,
    necter::{
        amount::Amount,
        binding::VerifiedBinding,
        eligibility::Facts,
        pause::pause_message,
        project::subscription_id,
        snapshot::{Reason, Snapshot},
        staking::{Change, Ledger},
    },
};

use crate::{
    ledger::apply,
    world::{EPOCH, PROJECT, SCOPE, binding, consensus, node, wallet},
};

const NETWORK: B256 = B256::repeat_byte(0x4e);
const MINIMUM: U256 = Amount::tokens(10).0;

#[derive(Default)]
struct Known {
    ledger: Ledger,
    bindings: Vec<VerifiedBinding>,
    pauses: Vec<Pause>,
    reputations: BTreeMap<B256, u64>,
}

impl Known {
    fn bond(&mut self, project_id: B256, node_id: u8, owner_id: u8, collateral: U256) -> B256 {
        let (owner, node_key) = (wallet(owner_id).address(), node(node_id).public_key());
        let id = subscription_id(project_id, owner, node_key);
        apply(&mut self.ledger, id, Change::Bonded { project_id, owner, node_key, collateral });
        id
    }

    fn bind(&mut self, node_id: u8, owner_id: u8, issued_at: u64) {
        self.bindings.push(binding(node_id, owner_id, issued_at).verify(SCOPE, None).unwrap());
    }

    fn join(&mut self, id: u8) -> B256 {
        self.bind(id, id, 0);
        self.bond(PROJECT, id, id, MINIMUM)
    }

    fn snapshot(&self) -> Snapshot {
        let facts = Facts {
            network: SCOPE.network,
            network_id: NETWORK,
            project_id: PROJECT,
            epoch: EPOCH,
            consensus: &consensus(),
            beacon_block: Block::default(),
            ledger: &self.ledger,
            bindings: &self.bindings,
            pauses: &self.pauses,
            reputations: &self.reputations,
        };
        facts.snapshot().unwrap()
    }

    fn reasons(&self) -> Vec<Reason> {
        self.snapshot().excluded.iter().map(|exclusion| exclusion.reason).collect()
    }
}

fn pause(id: B256, first_epoch: u64, last_epoch: u64, network: B256, sign: impl Fn(String) -> Vec<u8>) -> Pause {
    let unsigned = Pause { subscription_id: to_bytes(id), first_epoch, last_epoch, signature: Default::default() };
    Pause { signature: sign(pause_message(network, &unsigned)).into(), ..unsigned }
}

fn by_node(id: u8) -> impl Fn(String) -> Vec<u8> {
    move |message| node(id).sign(message).to_vec()
}

fn by_owner(id: u8) -> impl Fn(String) -> Vec<u8> {
    move |message| wallet(id).sign_message(message).to_vec()
}

#[test]
fn an_entry_has_its_full_bond_its_payout_its_binding_and_its_reputation() {
    let mut known = Known::default();
    let ids: Vec<_> = (1..=5).map(|id| known.join(id)).collect();
    known.bond(PROJECT, 1, 1, Amount::tokens(500).0);
    apply(&mut known.ledger, ids[0], Change::PayoutSet { payout: Address::repeat_byte(9) });
    known.reputations.insert(ids[0], 7000);

    let snapshot = known.snapshot();
    let entry = |id| {
        let entry = snapshot.entries.iter().find(|entry| entry.subscription_id == id).unwrap();
        (entry.collateral, entry.payout_address, entry.binding_hash, entry.reputation)
    };
    assert_eq!((snapshot.entries.len(), snapshot.weight_cap), (5, Amount::tokens(100)));
    assert_eq!(entry(ids[0]), (Amount::tokens(500), Address::repeat_byte(9), known.bindings[0].hash, 7000));
    assert_eq!(entry(ids[1]), (Amount(MINIMUM), wallet(2).address(), known.bindings[1].hash, 5000));
}

#[test]
fn a_subscription_that_fails_on_chain_appears_nowhere() {
    let mut known = Known::default();
    let [stays, unbonding, jailed, withdrawn] = [1, 2, 3, 4].map(|id| known.join(id));
    apply(&mut known.ledger, unbonding, Change::UnbondStarted { release_at: u64::MAX });
    apply(&mut known.ledger, jailed, Change::Slashed { evidence_hash: B256::ZERO, collateral: MINIMUM, jailed: true });
    apply(&mut known.ledger, withdrawn, Change::Withdrawn);
    known.bond(PROJECT, 5, 5, MINIMUM - U256::ONE);
    known.bond(B256::ZERO, 6, 6, MINIMUM);

    let snapshot = known.snapshot();
    assert_eq!(snapshot.entries.iter().map(|entry| entry.subscription_id).collect::<Vec<_>>(), [stays]);
    assert_eq!(snapshot.excluded, []);
}

#[test]
fn the_first_reason_that_applies_is_given() {
    let mut known = Known::default();
    let id = known.bond(PROJECT, 1, 1, MINIMUM);
    apply(&mut known.ledger, id, Change::SlashProposed { evidence_hash: B256::ZERO });
    known.pauses.push(pause(id, EPOCH, EPOCH, NETWORK, by_node(1)));
    assert_eq!(known.reasons(), [Reason::Unbound]);
    known.bind(1, 2, 10);
    assert_eq!(known.reasons(), [Reason::BindingMismatch]);
    known.bind(1, 1, 11);
    assert_eq!(known.reasons(), [Reason::Faulty]);
    apply(&mut known.ledger, id, Change::SlashCancelled { evidence_hash: B256::ZERO });
    assert_eq!(known.reasons(), [Reason::Paused]);
    known.pauses.clear();
    assert_eq!(known.reasons(), []);
}

#[test]
fn strangers_who_bond_a_miners_key_do_not_displace_it() {
    let mut known = Known::default();
    let id = known.join(1);
    for stranger in 2..=5 {
        known.bond(PROJECT, 1, stranger, Amount::tokens(1000).0);
    }
    assert_eq!(known.snapshot().entries[0].subscription_id, id);
    assert_eq!(known.reasons(), [Reason::BindingMismatch; 4]);
}

#[test]
fn a_pause_needs_its_epoch_its_network_and_its_own_node_or_owner() {
    let mut known = Known::default();
    let id = known.join(1);
    for (index, (pause, holds)) in [
        (pause(id, EPOCH, EPOCH, NETWORK, by_node(1)), true),
        (pause(id, 0, u64::MAX, NETWORK, by_owner(1)), true),
        (pause(id, 0, EPOCH - 1, NETWORK, by_node(1)), false),
        (pause(id, EPOCH + 1, u64::MAX, NETWORK, by_node(1)), false),
        (Pause { last_epoch: EPOCH, ..pause(id, 0, 1, NETWORK, by_node(1)) }, false),
        (pause(id, EPOCH, EPOCH, B256::ZERO, by_node(1)), false),
        (pause(id, EPOCH, EPOCH, NETWORK, by_node(2)), false),
        (pause(id, EPOCH, EPOCH, NETWORK, by_owner(2)), false),
        (pause(B256::ZERO, EPOCH, EPOCH, NETWORK, by_node(1)), false),
        (Pause::default(), false),
    ]
    .into_iter()
    .enumerate()
    {
        known.pauses = vec![pause];
        assert_eq!(known.reasons() == [Reason::Paused], holds, "pause {index}");
    }
}
