//! Validator sets. A validator keeps its number in every set, and set 0's numbers are its signer indexes.

use std::sync::Arc;

use quorate_proto::ValidatorSet;
use quorate_rules::duties::KnownSets;
use rand::RngExt;

use crate::sim::Sim;

impl Sim {
    /// Each validator's endpoint shows it as finalized from its own moment on, which may come after its first snapshot is due.
    pub fn announce(&mut self, members: impl Iterator<Item = u32>, active_from: u64) {
        let members = members.map(|member| self.node(member).identity.member()).collect();
        self.sets.push(ValidatorSet::new(self.sets.len() as u64, active_from, members).unwrap().into());
        for member in self.members() {
            let earliest = if self.chance(0.5) { self.chain.clock } else { active_from - 600 };
            let finalized_at = self.rng.random_range(earliest..active_from - 300);
            self.node_mut(member).sees_sets_at.push(finalized_at);
        }
    }

    pub fn set(&self, set_id: u64) -> Arc<ValidatorSet> {
        self.sets[set_id as usize].clone()
    }

    pub fn set_at(&self, time: u64) -> Arc<ValidatorSet> {
        self.sets.iter().rfind(|set| set.active_from() <= time).unwrap().clone()
    }

    pub fn number_of(&self, set_id: u64, signer: u32) -> u32 {
        let set = self.set(set_id);
        self.members().find(|&member| self.seat(member, &set) == Some(signer)).unwrap()
    }

    pub fn seat(&self, member: u32, set: &ValidatorSet) -> Option<u32> {
        set.index_of(&self.node(member).identity.node_key().public_key())
    }

    /// What a validator reads from the registry now.
    pub fn read_sets(&self, me: u32) -> KnownSets {
        let (node, now) = (self.node(me), self.chain.clock);
        let (sets, unfinalized) = self.sets.split_at(1 + node.sees_sets_at.iter().take_while(|&&at| at <= now).count());
        let uncertified = sets[1..].iter().filter(|set| !node.disk.certified.contains_key(&set.handover_claim().key()));
        KnownSets {
            uncertified: uncertified.map(|set| set.id()).collect(),
            until: unfinalized.first().map_or(now + 86_400, |set| set.active_from()),
            sets: sets.into(),
        }
    }
}
