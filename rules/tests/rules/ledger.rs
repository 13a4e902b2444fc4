//! Replaying the Staking and ProjectRegistry events.

use alloy_primitives::{Address, B256, U256};
use quorate_proto::word;
use quorate_rules::necter::{
    registry::{ProjectVersion, Projects},
    staking::{Change, Ledger, ReplayError, StakingEvent, Subscription},
};

use crate::world::PROJECT;

const ID: B256 = B256::repeat_byte(1);
const OWNER: Address = Address::repeat_byte(2);

pub fn apply(ledger: &mut Ledger, subscription_id: B256, change: Change) {
    ledger.apply(&StakingEvent { seq: ledger.applied(), subscription_id, change }).unwrap();
}

fn bonded(collateral: u64) -> Change {
    Change::Bonded { project_id: PROJECT, owner: OWNER, node_key: word(3), collateral: U256::from(collateral) }
}

#[test]
fn a_bond_through_top_up_slash_jail_and_withdrawal() {
    let mut ledger = Ledger::default();
    let mut after = |change| -> Option<Subscription> {
        apply(&mut ledger, ID, change);
        ledger.get(&ID).cloned()
    };
    let fresh = after(bonded(10)).unwrap();
    assert_eq!((fresh.payout, fresh.collateral), (OWNER, U256::from(10)));

    after(Change::PayoutSet { payout: Address::ZERO });
    let topped = after(bonded(25)).unwrap();
    assert_eq!((topped.payout, topped.collateral), (Address::ZERO, U256::from(25)));

    for offence in 1..=3 {
        after(Change::SlashProposed { evidence_hash: word(offence) });
    }
    after(Change::SlashCancelled { evidence_hash: word(1) });
    let slashed = after(Change::Slashed { evidence_hash: word(3), collateral: U256::from(4), jailed: true }).unwrap();
    assert_eq!((slashed.collateral, slashed.jailed, slashed.pending_slashes), (U256::from(4), true, vec![word(2)]));
    assert!(after(bonded(5)).unwrap().jailed);
    assert!(!after(Change::Unjailed).unwrap().jailed);

    assert_eq!(after(Change::UnbondStarted { release_at: 99 }).unwrap().release_at, Some(99));
    assert_eq!(after(Change::Withdrawn), None);
    assert_eq!(after(bonded(10)), Some(fresh));
}

#[test]
fn a_gap_a_repeat_or_an_unknown_subscription_changes_nothing() {
    let mut ledger = Ledger::default();
    apply(&mut ledger, ID, bonded(10));
    let before = ledger.clone();
    for (seq, subscription_id, error) in [
        (2, ID, ReplayError::Gap { expected: 1, found: 2 }),
        (0, ID, ReplayError::Gap { expected: 1, found: 0 }),
        (1, B256::ZERO, ReplayError::NotBonded { seq: 1, subscription_id: B256::ZERO }),
    ] {
        assert_eq!(ledger.apply(&StakingEvent { seq, subscription_id, change: Change::Withdrawn }), Err(error));
        assert_eq!(ledger, before);
    }
}

#[test]
fn a_projects_consensus_hash_changes_at_each_effective_epoch() {
    let version = |seq, project_id, epoch_secs, effective_epoch| ProjectVersion {
        seq,
        project_id,
        developer: OWNER,
        epoch_secs,
        version: 1,
        consensus_hash: word(seq),
        manifest_hash: B256::ZERO,
        effective_epoch,
    };
    let mut projects = Projects::default();
    for (seq, effective_epoch) in [(0, 10), (1, 12), (2, 12)] {
        projects.apply(&version(seq, PROJECT, 3600, effective_epoch)).unwrap();
    }
    let hashes = [9, 10, 11, 12].map(|epoch| projects.get(&PROJECT).unwrap().consensus_hash(epoch));
    assert_eq!(hashes, [None, Some(word(0)), Some(word(0)), Some(word(2))]);

    assert_eq!(projects.apply(&version(4, ID, 3600, 0)), Err(ReplayError::Gap { expected: 3, found: 4 }));
    projects.apply(&version(3, ID, 5 * 3600, 0)).unwrap();
    assert_eq!((projects.get(&ID), projects.applied()), (None, 4));
}
