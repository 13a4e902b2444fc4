//! Signing and pruning, in the steps that the node's signing log takes, with a crash possible between any two.

use std::collections::BTreeMap;

use quorate_proto::{Batch, Claim, ClaimKey};
use quorate_rules::{duties::Input, quorum};

use crate::{hazards::Hazard, referee::Note, sim::Sim};

#[derive(Default)]
pub struct SigningLog {
    pub signed: BTreeMap<ClaimKey, Claim>,
    floor: BTreeMap<(), u64>,
}

impl SigningLog {
    pub fn floor(&self) -> u64 {
        self.floor.get(&()).copied().unwrap_or(0)
    }

    fn refusal(&self, claim: &Claim) -> Option<Hazard> {
        match self.signed.get(&claim.key()) {
            _ if claim.at < self.floor() => Some(Hazard::RefusedByTheFloor),
            Some(recorded) if recorded != claim => Some(Hazard::RefusedAsAConflict),
            _ => None,
        }
    }
}

impl Sim {
    pub fn sign(&mut self, me: u32, set_id: u64, batch: Batch) {
        let (log, mut refused) = (self.node_mut(me).log.write(), Vec::new());
        for claim in batch.claims() {
            match log.refusal(claim) {
                Some(refusal) => refused.push((claim.key(), refusal)),
                None => _ = log.put(|log| &mut log.signed, claim.key(), *claim),
            }
        }
        if self.crashes_now(me, Hazard::CrashBeforeLogSync) {
            return;
        }
        self.node_mut(me).log.sync();
        if self.crashes_now(me, Hazard::CrashBeforeSigning) {
            return;
        }
        if refused.is_empty() {
            let (root, signature) = (batch.root(), self.signature(me, set_id, batch.root()));
            self.note(me, Note::Signed(batch.clone()));
            self.let_liars_answer(me, set_id, &batch, signature);
            self.answer(me, Input::Quorum(set_id, quorum::Input::Signed { root, signature }));
        }
        for (key, refusal) in refused {
            self.hazards.met(refusal);
            self.answer(me, Input::Refused { key, reason: format!("{refusal:?}") });
        }
    }

    /// The horizon lies the retention before the newest certificate, and never passes the head.
    pub fn prune_if_due(&mut self, me: u32, head_time: u64) {
        let (retention, node) = (self.retention, self.node_mut(me));
        let horizon = node.disk.newest().min(head_time).saturating_sub(retention) / 1800 * 1800;
        if horizon <= node.disk.horizon() {
            return;
        }
        let floor = horizon.max(node.log.floor());
        node.pruned_to = node.pruned_to.max(horizon);
        node.log.write().put(|log| &mut log.floor, (), floor).sync();
        if self.crashes_now(me, Hazard::CrashWhilePruning) {
            return;
        }
        let log = self.node_mut(me).log.write();
        let old: Vec<_> = log.signed.values().filter(|claim| claim.at < floor).map(Claim::key).collect();
        old.iter().for_each(|&key| _ = log.delete(|log| &mut log.signed, key));
        old.iter().for_each(|_| self.hazards.met(Hazard::PrunedTheLog));
        if self.crashes_now(me, Hazard::CrashWhilePruning) {
            return;
        }
        if self.node_mut(me).disk.prune(horizon) {
            self.hazards.met(Hazard::PrunedACertificate);
        }
        self.require_certificates(me);
        self.answer(me, Input::Horizon(horizon));
    }
}
