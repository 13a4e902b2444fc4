//! What the simulator knows to be true, worked out from how it made the world and not by the validators' code.

use alloy_primitives::{B256, keccak256};
use bytes::Bytes;
use quorate_proto::{ClaimKey, Kind};
use quorate_rules::{blocks::Block, necter::canon::Canonical};

use crate::{
    project::{beacon_time, of_epoch, true_snapshot},
    rounds::Truth,
    sim::{SETTINGS, Sim},
};

impl Sim {
    /// Every digest that an honest validator could have derived so far, with its body. Only a reorg past the
    /// confirmation depth, or a Hub that seals twice, makes it more than one.
    pub fn truths(&self, key: ClaimKey, at: u64) -> Vec<(B256, Bytes)> {
        let is_meant = |claim: quorate_proto::Claim| (claim.key(), claim.at) == (key, at);
        let mut truths: Vec<_> = match key.kind {
            Kind::Snapshot if at.is_multiple_of(3600) && key == of_epoch(at / 3600).snapshot_key() => {
                self.deep_beacons(at / 3600).map(|beacon| self.snapshot_over(at / 3600, beacon)).collect()
            }
            Kind::Snapshot => vec![],
            Kind::Round => {
                let Some(slot) = self.hub.slots.get(&key).filter(|slot| slot.at == at) else { return vec![] };
                let ending = |digest| slot.inputs.iter().find_map(|input| self.hub.scripts[input].endings.get(&digest));
                let digests = slot.truths.iter().flat_map(|truth| self.digests_of(*truth));
                digests.map(|digest| (digest, ending(digest).unwrap().body.clone())).collect()
            }
            Kind::Rewards | Kind::Reputation => {
                let outcomes = self.closes_of(at / 3600).iter().filter_map(|sealed| self.outcome(sealed));
                let claims = outcomes.flat_map(|outcome| &outcome.claims).filter(|derived| is_meant(derived.claim));
                claims.map(|derived| (derived.claim.digest, derived.body.clone())).collect()
            }
            Kind::Validators => {
                let sets =
                    self.sets.iter().zip(&self.seatings).skip(1).filter(|(set, _)| is_meant(set.handover_claim()));
                sets.map(|(set, seating)| (set.hash(), seating.body.clone())).collect()
            }
            Kind::Interfold => {
                let truth = self.interfold.truths.get(&key).filter(|derived| is_meant(derived.claim));
                truth.map(|derived| (derived.claim.digest, derived.body.clone())).into_iter().collect()
            }
        };
        truths.sort_by_key(|(digest, _)| *digest);
        truths.dedup_by_key(|(digest, _)| *digest);
        truths
    }

    /// The epoch's beacon blocks, on every fork, that have been deep enough to sign over.
    pub fn deep_beacons(&self, epoch: u64) -> impl Iterator<Item = Block> {
        let beacons = self.chain.boundaries_ever(beacon_time(epoch)).map(|found| found.before);
        beacons.filter(|&block| self.chain.greatest_depth(block) >= SETTINGS.confirmations)
    }

    pub fn snapshot_over(&self, epoch: u64, beacon: Block) -> (B256, Bytes) {
        let write = || {
            let body = true_snapshot(epoch, beacon, self.chain.tokens_at(beacon)).canonical();
            (keccak256(&body), body.into())
        };
        self.referee.snapshots.borrow_mut().entry((epoch, beacon.hash)).or_insert_with(write).clone()
    }

    fn digests_of(&self, truth: Truth) -> Vec<B256> {
        match truth {
            Truth::Never => vec![],
            Truth::Executed(digest) => vec![digest],
            Truth::Drawn { task_hash, audit_time, audited, spared } => {
                let blocks = self.chain.boundaries_ever(audit_time).map(|found| found.after);
                let deep = blocks.filter(|&block| self.chain.greatest_depth(block) >= SETTINGS.audit_confirmations);
                deep.map(|block| if is_drawn(task_hash, block) { audited } else { spared }).collect()
            }
        }
    }
}

fn is_drawn(task_hash: B256, audit_block: Block) -> bool {
    let hash = keccak256([b"necter-audit-v1".as_slice(), &task_hash.0, &audit_block.hash.0].concat());
    u16::from_be_bytes([hash[0], hash[1]]) % 10_000 < 1000
}
