//! Builds a snapshot from replayed chain state and the few facts that are off chain.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::B256;
use quorate_proto::{Version, sealed::Pause};

use super::{
    Invalid,
    amount::Amount,
    binding::{VerifiedBinding, in_force},
    canon::Canonical,
    consensus::Consensus,
    epoch::Beacon,
    params::PARAMS,
    pause::pauses,
    snapshot::{Entry, Exclusion, Reason, Snapshot},
    staking::{Ledger, Subscription},
};
use crate::blocks::Block;

pub struct Facts<'a> {
    pub network: &'a str,
    pub network_id: B256,
    pub project_id: B256,
    pub epoch: u64,
    pub consensus: &'a Consensus,
    pub beacon_block: Block,
    /// Replayed to `beacon_block`.
    pub ledger: &'a Ledger,
    pub bindings: &'a [VerifiedBinding],
    pub pauses: &'a [Pause],
    /// By subscription; one that is absent has the initial reputation.
    pub reputations: &'a BTreeMap<B256, u64>,
}

/// The subscriptions that pass the tests on chain. Each is either an entry or an exclusion.
pub fn candidates(
    ledger: &Ledger,
    project_id: B256,
    min_collateral: Amount,
) -> impl Iterator<Item = (&B256, &Subscription)> {
    ledger.iter().filter(move |(_, bond)| {
        bond.project_id == project_id
            && bond.release_at.is_none()
            && !bond.jailed
            && bond.collateral >= min_collateral.0
    })
}

/// The first thing in a valid snapshot that the chain, replayed to its beacon block, does not bear out.
pub fn contradiction(snapshot: &Snapshot, ledger: &Ledger) -> Option<String> {
    let mut bonded: BTreeMap<_, _> = candidates(ledger, snapshot.project_id, snapshot.min_collateral).collect();
    for entry in &snapshot.entries {
        let bond = bonded.remove(&entry.subscription_id).filter(|bond| bond.pending_slashes.is_empty());
        if bond.is_none_or(|bond| (bond.collateral, bond.payout) != (entry.collateral.0, entry.payout_address)) {
            return Some(format!("the chain does not have subscription {} as its entry says", entry.subscription_id));
        }
    }
    for &Exclusion { reason, subscription_id, .. } in &snapshot.excluded {
        if bonded
            .remove(&subscription_id)
            .is_none_or(|bond| reason == Reason::Faulty && bond.pending_slashes.is_empty())
        {
            return Some(format!("the chain does not have subscription {subscription_id} as its exclusion says"));
        }
    }
    bonded.keys().next().map(|id| format!("it leaves out subscription {id}, which is bonded"))
}

impl Facts<'_> {
    pub fn snapshot(&self) -> Result<Snapshot, Invalid> {
        let min_collateral = self.consensus.economics.min_collateral;
        let (bound, paused) = (in_force(self.bindings), self.paused());
        let mut candidates: Vec<_> = candidates(self.ledger, self.project_id, min_collateral).collect();
        candidates.sort_unstable_by_key(|(id, bond)| (bond.node_key, **id));
        let (mut entries, mut excluded) = (Vec::with_capacity(candidates.len()), Vec::new());
        for (&subscription_id, bond) in candidates {
            let reason = match bound.get(&bond.node_key) {
                None => Reason::Unbound,
                Some(binding) if binding.owner != bond.owner => Reason::BindingMismatch,
                Some(_) if !bond.pending_slashes.is_empty() => Reason::Faulty,
                Some(_) if paused.contains(&subscription_id) => Reason::Paused,
                Some(binding) => {
                    entries.push(Entry {
                        binding_hash: binding.hash,
                        collateral: Amount(bond.collateral),
                        node_key: bond.node_key,
                        owner: bond.owner,
                        payout_address: bond.payout,
                        reputation: *self.reputations.get(&subscription_id).unwrap_or(&PARAMS.reputation_initial),
                        subscription_id,
                    });
                    continue;
                }
            };
            excluded.push(Exclusion { node_key: bond.node_key, reason, subscription_id });
        }
        let snapshot = Snapshot {
            beacon: Beacon::of(&self.beacon_block),
            consensus_hash: self.consensus.hash(),
            entries,
            epoch: self.epoch,
            epoch_secs: self.consensus.work.epoch_secs,
            excluded,
            min_collateral,
            network: self.network.into(),
            params_hash: PARAMS.hash(),
            project_id: self.project_id,
            v: Version,
            weight_cap: self.consensus.weight_cap(),
        };
        snapshot.validate()?;
        Ok(snapshot)
    }

    fn paused(&self) -> BTreeSet<B256> {
        let paused = self.pauses.iter().filter_map(|pause| {
            let id = B256::try_from(pause.subscription_id.as_ref()).ok()?;
            pauses(pause, self.ledger.get(&id)?, self.network_id, self.epoch).then_some(id)
        });
        paused.collect()
    }
}
