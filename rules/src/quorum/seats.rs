//! This validator's seats: one count for each set that it is a member of.
//!
//! A claim belongs to the set that is active at its `at`, so only one set can ever certify it. A claim whose set is not
//! yet known for sure waits.

use std::{collections::BTreeMap, sync::Arc};

use alloy_primitives::B256;
use quorate_proto::{Batch, ClaimKey, Member, ValidatorSet};

use super::{Action, Derived, Input, Participation, Quorum};
use crate::Millis;

/// Each with the id of its set.
pub type SeatActions = Vec<(u64, Action)>;

pub struct Seats {
    network_id: B256,
    member: Member,
    /// Ascending.
    sets: Vec<Arc<ValidatorSet>>,
    /// No set that we do not know can be active before this time.
    known_until: u64,
    /// Nothing from before this time is signed any more.
    horizon: u64,
    /// The id of the last set that we are in.
    last_seat: Option<u64>,
    quorums: BTreeMap<u64, Quorum>,
    waiting: BTreeMap<ClaimKey, Derived>,
}

impl Seats {
    pub fn new(network_id: B256, member: Member, sets: &[Arc<ValidatorSet>]) -> Self {
        let (known_until, horizon, last_seat, quorums, waiting) = Default::default();
        let mut seats =
            Self { network_id, member, sets: Vec::new(), known_until, horizon, last_seat, quorums, waiting };
        seats.add(sets);
        seats
    }

    /// `sets` goes on from those that are known.
    #[must_use]
    pub fn on_sets(&mut self, now: Millis, sets: &[Arc<ValidatorSet>], known_until: u64) -> SeatActions {
        self.add(sets);
        // A later set is active later, so all is known up to the last one.
        let known_until = known_until.max(self.sets[1..].last().map_or(0, |set| set.active_from()));
        self.known_until = known_until;
        let ready = self
            .waiting
            .extract_if(.., |_, derived| derived.claim.at < known_until)
            .map(|(_, derived)| derived)
            .collect();
        self.attest(now, ready)
    }

    /// Gives up the claims from before this time, and the sets that had handed over by then.
    pub fn on_horizon(&mut self, horizon: u64) {
        self.horizon = self.horizon.max(horizon);
        let oldest = self.set_at(self.horizon).unwrap_or_default();
        self.quorums.retain(|&set_id, _| set_id >= oldest);
        self.quorums.values_mut().for_each(|quorum| quorum.forget_before(horizon));
        self.waiting.retain(|_, derived| derived.claim.at >= horizon);
    }

    pub fn horizon(&self) -> u64 {
        self.horizon
    }

    /// Whether the set that is active at this time is known for sure.
    pub fn knows(&self, time: u64) -> bool {
        time < self.known_until
    }

    /// False once it is known that claims of this time are not ours to sign.
    pub fn may_sign(&self, at: u64) -> bool {
        let is_seated = || self.set_at(at).is_some_and(|set_id| self.quorums.contains_key(&set_id));
        at >= self.horizon && (!self.knows(at) || is_seated())
    }

    /// When the last set that we are in hands over, if it does.
    pub fn leaves_at(&self) -> Option<u64> {
        let last = self.last_seat?;
        self.sets.iter().find(|set| set.id() > last).map(|set| set.active_from())
    }

    /// Whether we still work for this claim's certificate.
    pub fn is_open(&self, key: &ClaimKey) -> bool {
        self.waiting.contains_key(key) || self.quorums.values().any(|quorum| quorum.open.contains_key(key))
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.quorums.values().all(|quorum| quorum.open.is_empty())
    }

    /// The claims of each set share a root. Those of a set that we are not in are left out.
    #[must_use]
    pub fn attest(&mut self, now: Millis, claims: Vec<Derived>) -> SeatActions {
        let mut by_set: BTreeMap<u64, Vec<Derived>> = BTreeMap::new();
        for derived in claims.into_iter().filter(|derived| derived.claim.at >= self.horizon) {
            if !self.knows(derived.claim.at) {
                self.waiting.entry(derived.claim.key()).or_insert(derived);
            } else if let Some(set_id) = self.set_at(derived.claim.at) {
                by_set.entry(set_id).or_default().push(derived);
            }
        }
        by_set
            .into_iter()
            .flat_map(|(set_id, claims)| self.in_set(set_id, |quorum| quorum.attest(now, claims)))
            .collect()
    }

    #[must_use]
    pub fn step(&mut self, now: Millis, set_id: u64, input: Input) -> SeatActions {
        self.in_set(set_id, |quorum| quorum.step(now, input))
    }

    #[must_use]
    pub fn tick(&mut self, now: Millis) -> SeatActions {
        let ids: Vec<_> = self.quorums.keys().copied().collect();
        ids.into_iter().flat_map(|set_id| self.in_set(set_id, |quorum| quorum.tick(now))).collect()
    }

    #[must_use]
    pub fn on_certified(&mut self, batch: &Batch) -> SeatActions {
        batch.claims().iter().for_each(|claim| drop(self.waiting.remove(&claim.key())));
        let set_id = batch.claims().first().and_then(|claim| self.set_at(claim.at));
        set_id.map_or(Vec::new(), |set_id| self.in_set(set_id, |quorum| quorum.on_certified(batch)))
    }

    pub fn close(&mut self, key: ClaimKey) {
        self.waiting.remove(&key);
        self.quorums.values_mut().for_each(|quorum| _ = quorum.close(key));
    }

    pub fn on_peer_joined(&mut self) {
        self.quorums.values_mut().for_each(Quorum::on_peer_joined);
    }

    pub fn was_certified_lately(&self, key: &ClaimKey) -> bool {
        self.quorums.values().any(|quorum| quorum.was_certified_lately(key))
    }

    pub fn signed_batch(&self, root: &B256) -> Option<&Batch> {
        self.quorums.values().find_map(|quorum| quorum.signed_batch(root))
    }

    pub fn signers(&self, key: &ClaimKey) -> Vec<u32> {
        self.quorums.values().flat_map(|quorum| quorum.signers(key)).collect()
    }

    /// Of the set that is active at this time.
    pub fn participation(&self, time: u64) -> Vec<Participation> {
        let set_id = self.set_at(time).or(self.sets.first().map(|set| set.id()));
        set_id.and_then(|set_id| self.quorums.get(&set_id)).map_or(Vec::new(), Quorum::participation)
    }

    fn add(&mut self, sets: &[Arc<ValidatorSet>]) {
        for set in sets.iter().skip(self.sets.len()) {
            if let Some(me) = set.seat_of(&self.member) {
                self.quorums.insert(set.id(), Quorum::new(self.network_id, set.clone(), me));
                self.last_seat = Some(set.id());
            }
            self.sets.push(set.clone());
        }
    }

    fn set_at(&self, time: u64) -> Option<u64> {
        self.sets.iter().rfind(|set| set.active_from() <= time).map(|set| set.id())
    }

    fn in_set(&mut self, set_id: u64, step: impl FnOnce(&mut Quorum) -> Vec<Action>) -> SeatActions {
        self.quorums.get_mut(&set_id).map(step).into_iter().flatten().map(|action| (set_id, action)).collect()
    }
}
