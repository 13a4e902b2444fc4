//! Turns derived claims into certificates: floor(2n/3)+1 distinct members must sign one root.
//!
//! Any two quorums share over n/3 members, and an honest member signs one digest for a subject, so while under n/3
//! are faulty no subject has two certified digests. Members who batch alike share one root. Those who do not meet
//! after a time-out, when each open claim is also attested alone.

mod batches;
mod count;
mod early;
mod seats;
mod sum;
mod witness;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{
    Attestation, Batch, CertifiedBatch, Claim, ClaimKey, MAX_BATCH_CLAIMS, ValidatorSet, Version, bls::SignatureBytes,
    evidence::DoubleSigning,
};
pub use seats::{SeatActions, Seats};
use serde::{Deserialize, Serialize};
pub use sum::{Checked, SumCheck, Summable};

use self::{
    batches::Batches,
    count::Count,
    early::Early,
    witness::{Contradiction, Witness},
};
use crate::{Millis, Recent};

const ALONE_AFTER: Millis = 4_000;
/// Spreads a backlog of resends, or of claims to attest alone, over several ticks.
const MAX_PER_TICK: usize = 128;
const REMEMBERED_CLAIMS: usize = 16_384;
const SIGNED_BATCHES: usize = 256;
const SIGNED_CLAIMS: usize = 65_536;
const PARTICIPATION_ROOTS: usize = 32;

/// A claim that this validator worked out, with the body that its digest stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Derived {
    pub claim: Claim,
    pub body: Bytes,
}

#[derive(Debug, Clone)]
pub enum Input {
    /// The signing log holds every claim under the root.
    Signed {
        root: B256,
        signature: SignatureBytes,
    },
    /// Provably from its signer.
    Heard(Attestation),
    Checked(Checked),
    /// What lies under a root that `peer` signed.
    PeerClaims {
        peer: u32,
        batch: Batch,
    },
}

#[derive(Debug, Clone)]
pub enum Action {
    /// Record the claims in the signing log, and only then sign their root.
    Sign(Batch),
    Gossip(Attestation),
    Check(SumCheck),
    Store {
        certified: CertifiedBatch,
        bodies: Vec<Bytes>,
    },
    AskClaims {
        peer: u32,
        root: B256,
    },
    /// Keep this if its signatures verify.
    Accuse(Box<DoubleSigning>),
    Report(Fault),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("validator {peer} sent a BLS signature that does not verify, for root {root}")]
    BadSignature { peer: u32, root: B256 },
    #[error("validator {peer} signed {} for {}, where we hold {ours}", theirs.digest, theirs.key())]
    Dissent { peer: u32, theirs: Claim, ours: B256 },
    #[error("{} was certified as {}, but we derived {ours}", certified.key(), certified.digest)]
    Outvoted { certified: Claim, ours: B256 },
}

/// Of the latest roots that we signed and that have settled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Participation {
    pub validator: u32,
    pub signed: u64,
    pub missed: u64,
}

struct Open {
    derived: Derived,
    roots: Vec<B256>,
    alone_at: Millis,
}

pub struct Quorum {
    network_id: B256,
    set: Arc<ValidatorSet>,
    me: u32,
    open: BTreeMap<ClaimKey, Open>,
    counts: BTreeMap<B256, Count>,
    alone: BTreeSet<(Millis, ClaimKey)>,
    early: Early,
    witness: Witness,
    /// Roots whose late attestations need no explaining, each with the time of one of its claims.
    settled: Recent<B256, u64>,
    certified: Recent<ClaimKey, Claim>,
    signed: Batches,
    /// Where the last tick's resends stopped, so that every root gets its turn.
    resend_from: B256,
}

impl Quorum {
    pub fn new(network_id: B256, set: Arc<ValidatorSet>, me: u32) -> Self {
        Self {
            network_id,
            me,
            open: BTreeMap::new(),
            counts: BTreeMap::new(),
            alone: BTreeSet::new(),
            early: Early::new(set.members().len()),
            witness: Witness::new(set.members().len()),
            settled: Recent::new(REMEMBERED_CLAIMS),
            certified: Recent::new(REMEMBERED_CLAIMS),
            signed: Batches::new(SIGNED_BATCHES, SIGNED_CLAIMS),
            resend_from: B256::ZERO,
            set,
        }
    }

    /// Attests these claims together. One that is open already, or is from before this set, is left out.
    #[must_use]
    pub fn attest(&mut self, now: Millis, mut claims: Vec<Derived>) -> Vec<Action> {
        claims.sort_by_key(|derived| derived.claim.key());
        claims.dedup_by_key(|derived| derived.claim.key());
        claims.retain(|Derived { claim, .. }| {
            claim.at >= self.set.active_from() && !self.open.contains_key(&claim.key())
        });
        let ours: Vec<_> = claims.iter().map(|derived| derived.claim).collect();
        let mut actions: Vec<_> = self.witness.dissents(&ours).map(Action::Report).collect();
        let alone_at = now + ALONE_AFTER;
        for together in claims.chunks(MAX_BATCH_CLAIMS) {
            for derived in together {
                self.open.insert(derived.claim.key(), Open { derived: derived.clone(), roots: Vec::new(), alone_at });
                self.alone.extend((together.len() > 1).then_some((alone_at, derived.claim.key())));
            }
            self.open_root(together, &mut actions);
        }
        actions
    }

    #[must_use]
    pub fn step(&mut self, now: Millis, input: Input) -> Vec<Action> {
        let mut actions = Vec::new();
        match input {
            Input::Signed { root, signature } => {
                // Sent even if the root has settled meanwhile: a peer may still lack a quorum.
                actions.push(Action::Gossip(Attestation { signer: self.me, root, signature }));
                if let Some(count) = self.counts.get_mut(&root) {
                    count.add_own(now, self.me, signature);
                    self.check_if_quorum(root, &mut actions);
                }
            }
            Input::Heard(attestation) => self.on_heard(now, attestation, &mut actions),
            Input::Checked(checked) => self.on_checked(checked, &mut actions),
            Input::PeerClaims { peer, batch } => {
                self.early.on_explained(peer, batch.root());
                if !self.witness.on_explained(peer, &batch) {
                    return actions;
                }
                let dissent = batch.claims().iter().find_map(|&theirs| {
                    let open = self.open.get(&theirs.key()).map(|open| &open.derived.claim);
                    let ours = self.certified.get(&theirs.key()).or(open).filter(|ours| **ours != theirs)?;
                    Some(Fault::Dissent { peer, theirs, ours: ours.digest })
                });
                actions.extend(dissent.map(Action::Report));
                actions.extend(self.witness.latest_contradiction(peer).map(|found| self.accuse(found)));
            }
        }
        actions
    }

    #[must_use]
    pub fn tick(&mut self, now: Millis) -> Vec<Action> {
        let mut actions = Vec::new();
        while actions.len() < MAX_PER_TICK
            && self.alone.first().is_some_and(|(due, _)| *due <= now)
            && let Some((_, key)) = self.alone.pop_first()
        {
            if let Some(open) = self.open.get(&key) {
                let alone = [open.derived.clone()];
                self.open_root(&alone, &mut actions);
            }
        }
        let due = self.counts.range_mut(self.resend_from..).filter_map(|(&root, count)| {
            count.resend(now).map(|signature| Attestation { signer: self.me, root, signature })
        });
        let resends: Vec<_> = due.take(MAX_PER_TICK).collect();
        self.resend_from = resends.get(MAX_PER_TICK - 1).map_or(B256::ZERO, |last| last.root);
        actions.extend(resends.into_iter().map(Action::Gossip));
        actions.extend(self.early.tick(now).into_iter().map(|(peer, root)| Action::AskClaims { peer, root }));
        actions
    }

    /// These claims, under `root`, are certified and stored, by our count or by a peer's.
    #[must_use]
    pub fn on_certified(&mut self, batch: &Batch) -> Vec<Action> {
        self.settled.insert(batch.root(), batch.claims()[0].at);
        self.early.take(batch.root());
        let (mut actions, mut news) = (Vec::new(), Vec::new());
        for &certified in batch.claims() {
            let is_new = self.certified.insert(certified.key(), certified);
            match self.close(certified.key()) {
                Some(ours) if ours != certified => {
                    actions.push(Action::Report(Fault::Outvoted { certified, ours: ours.digest }));
                }
                Some(_) => {}
                None => news.extend(is_new.then_some(certified)),
            }
        }
        actions.extend(self.witness.dissents(&news).map(Action::Report));
        actions.extend(self.witness.on_known(batch).into_iter().map(|found| self.accuse(found)));
        actions
    }

    /// Stops working for a claim's certificate, and returns the claim if it was open.
    pub fn close(&mut self, key: ClaimKey) -> Option<Claim> {
        let open = self.open.remove(&key)?;
        self.alone.remove(&(open.alone_at, key));
        for root in open.roots {
            let Some(count) = self.counts.get_mut(&root) else { continue };
            count.open_claims -= 1;
            // Or else a few stuck claims would keep all the others' bodies. They go on alone.
            if 2 * count.open_claims < count.bodies.len() {
                self.counts.remove(&root);
                self.settled.insert(root, open.derived.claim.at);
            }
        }
        Some(open.derived.claim)
    }

    pub fn forget_before(&mut self, time: u64) {
        let old = self.open.iter().filter(|(_, open)| open.derived.claim.at < time);
        old.map(|(&key, _)| key).collect::<Vec<_>>().into_iter().for_each(|key| _ = self.close(key));
        while self.settled.pop_oldest_if(|&at| at < time).is_some() {}
        while self.certified.pop_oldest_if(|claim| claim.at < time).is_some() {}
        self.witness.forget_before(time);
    }

    /// A peer that has just connected missed all that we sent.
    pub fn on_peer_joined(&mut self) {
        self.counts.values_mut().for_each(Count::resend_soon);
    }

    pub fn was_certified_lately(&self, key: &ClaimKey) -> bool {
        self.certified.get(key).is_some()
    }

    /// A batch that we attested lately, for a peer that asks what is under its root.
    pub fn signed_batch(&self, root: &B256) -> Option<&Batch> {
        self.counts.get(root).map(|count| &count.batch).or(self.signed.get(root))
    }

    /// The members heard for the best supported root of an open claim.
    pub fn signers(&self, key: &ClaimKey) -> Vec<u32> {
        let counts =
            self.open.get(key).into_iter().flat_map(|open| &open.roots).filter_map(|root| self.counts.get(root));
        counts.map(|count| count.signers().collect()).max_by_key(Vec::len).unwrap_or_default()
    }

    pub fn participation(&self) -> Vec<Participation> {
        let settled = self.signed.newest_first().filter(|root| !self.counts.contains_key(*root));
        let roots: Vec<_> = settled.take(PARTICIPATION_ROOTS).collect();
        let of = |validator| {
            let signed =
                roots.iter().filter(|root| validator == self.me || self.witness.has_signed(validator, root)).count();
            Participation { validator, signed: signed as u64, missed: (roots.len() - signed) as u64 }
        };
        (0..self.set.members().len() as u32).map(of).collect()
    }

    fn on_heard(&mut self, now: Millis, attestation: Attestation, actions: &mut Vec<Action>) {
        actions.extend(self.witness.on_heard(attestation).map(|found| self.accuse(found)));
        match self.counts.get_mut(&attestation.root) {
            Some(count) => {
                count.add(attestation.signer, attestation.signature);
                self.check_if_quorum(attestation.root, actions);
            }
            None if self.settled.get(&attestation.root).is_some() || attestation.signer == self.me => {}
            None => self.early.keep(now, attestation),
        }
    }

    fn accuse(&self, (signer, [first, second]): Contradiction) -> Action {
        let (network_id, validators_hash) = (self.network_id, self.set.hash());
        Action::Accuse(DoubleSigning { v: Version, network_id, validators_hash, signer, first, second }.into())
    }

    fn open_root(&mut self, claims: &[Derived], actions: &mut Vec<Action>) {
        let Some(batch) = Batch::new(claims.iter().map(|derived| derived.claim).collect()) else { return };
        let root = batch.root();
        let count = self
            .counts
            .entry(root)
            .or_insert_with(|| Count::new(batch.clone(), claims.iter().map(|d| d.body.clone()).collect()));
        for derived in claims {
            if let Some(open) = self.open.get_mut(&derived.claim.key()).filter(|open| !open.roots.contains(&root)) {
                open.roots.push(root);
                count.open_claims += 1;
            }
        }
        self.early.take(root).into_iter().for_each(|(signer, signature)| count.add(signer, signature));
        self.signed.insert(&batch);
        actions.extend(self.witness.on_known(&batch).into_iter().map(|found| self.accuse(found)));
        actions.push(Action::Sign(batch));
        self.check_if_quorum(root, actions);
    }

    fn check_if_quorum(&mut self, root: B256, actions: &mut Vec<Action>) {
        if let Some(shares) = self.counts.get_mut(&root).and_then(|count| count.start_check(self.set.quorum())) {
            actions.push(Action::Check(SumCheck { network_id: self.network_id, set: self.set.clone(), root, shares }));
        }
    }

    fn on_checked(&mut self, checked: Checked, actions: &mut Vec<Action>) {
        let root = checked.root;
        actions.extend(checked.bad.iter().map(|&peer| Action::Report(Fault::BadSignature { peer, root })));
        let Some(count) = self.counts.get_mut(&root) else { return };
        if let Some(signature) = checked.sum {
            let (batch, validators_hash) = (count.batch.clone(), self.set.hash());
            let certified = CertifiedBatch { batch, validators_hash, signers: checked.good, signature };
            actions.push(Action::Store { certified, bodies: count.bodies.clone() });
        } else if count.check_failed(&checked) {
            self.check_if_quorum(root, actions);
        }
    }
}
