//! Replays Staking events into each subscription's state. Necter publishes no events: these are Quorate's own.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256, U256};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StakingEvent {
    /// Counts the contract's events from 0, without gaps.
    pub seq: u64,
    pub subscription_id: B256,
    pub change: Change,
}

/// `collateral` is the bond after the event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Bonded { project_id: B256, owner: Address, node_key: B256, collateral: U256 },
    PayoutSet { payout: Address },
    UnbondStarted { release_at: u64 },
    Withdrawn,
    SlashProposed { evidence_hash: B256 },
    SlashCancelled { evidence_hash: B256 },
    Slashed { evidence_hash: B256, collateral: U256, jailed: bool },
    Unjailed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subscription {
    pub project_id: B256,
    pub owner: Address,
    pub node_key: B256,
    pub payout: Address,
    pub collateral: U256,
    /// Set while unbonding.
    pub release_at: Option<u64>,
    pub jailed: bool,
    pub pending_slashes: Vec<B256>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("event {found} came where event {expected} was due")]
    Gap { expected: u64, found: u64 },
    #[error("Staking event {seq} is about subscription {subscription_id}, which is not bonded")]
    NotBonded { seq: u64, subscription_id: B256 },
}

/// The bonded subscriptions. A withdrawal removes one, so bonding it again starts afresh.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ledger {
    applied: u64,
    subscriptions: BTreeMap<B256, Subscription>,
}

impl Ledger {
    /// The number of events applied, which is also the next one's `seq`.
    pub fn applied(&self) -> u64 {
        self.applied
    }

    pub fn get(&self, subscription_id: &B256) -> Option<&Subscription> {
        self.subscriptions.get(subscription_id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&B256, &Subscription)> {
        self.subscriptions.iter()
    }

    /// A refused event changes nothing.
    pub fn apply(&mut self, event: &StakingEvent) -> Result<(), ReplayError> {
        let StakingEvent { seq, subscription_id, ref change } = *event;
        if seq != self.applied {
            return Err(ReplayError::Gap { expected: self.applied, found: seq });
        }
        let subscription = match *change {
            Change::Bonded { project_id, owner, node_key, collateral } => {
                self.subscriptions.entry(subscription_id).or_insert_with(|| Subscription {
                    project_id,
                    owner,
                    node_key,
                    payout: owner,
                    collateral,
                    release_at: None,
                    jailed: false,
                    pending_slashes: Vec::new(),
                })
            }
            _ => self.subscriptions.get_mut(&subscription_id).ok_or(ReplayError::NotBonded { seq, subscription_id })?,
        };
        match *change {
            Change::Bonded { collateral, .. } => subscription.collateral = collateral,
            Change::PayoutSet { payout } => subscription.payout = payout,
            Change::UnbondStarted { release_at } => subscription.release_at = Some(release_at),
            Change::Withdrawn => drop(self.subscriptions.remove(&subscription_id)),
            Change::SlashProposed { evidence_hash } => subscription.pending_slashes.push(evidence_hash),
            Change::SlashCancelled { evidence_hash } => subscription.pending_slashes.retain(|h| *h != evidence_hash),
            Change::Slashed { evidence_hash, collateral, jailed } => {
                subscription.pending_slashes.retain(|pending| *pending != evidence_hash);
                subscription.collateral = collateral;
                subscription.jailed = jailed;
            }
            Change::Unjailed => subscription.jailed = false,
        }
        self.applied += 1;
        Ok(())
    }
}
