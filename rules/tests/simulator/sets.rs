//! Validator sets. A validator keeps its number in every set, and set 0's numbers are its signer indexes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock},
};

use bytes::Bytes;
use quorate_proto::{Identity, Lineage, Member, ValidatorSet, bls::SecretKey, word};
use quorate_rules::{duties::KnownSets, sealed::body::set_body};
use rand::RngExt;

use crate::{project::NETWORK_ID, sim::Sim};

/// Making keys and checking a set's proofs cost more than a whole run, so all runs share them.
pub struct Keys {
    pub identity: Identity,
    pub member: Member,
}

pub struct Seating {
    pub body: Bytes,
    /// The validator's number for each signer index.
    pub numbers: Vec<u32>,
    /// Of the sets up to this one.
    pub lineage: Lineage,
}

impl Keys {
    pub fn of(index: u32) -> &'static Self {
        static ALL: [OnceLock<Keys>; 1000] = [const { OnceLock::new() }; 1000];
        ALL[index as usize].get_or_init(|| {
            let identity = Identity::new(SecretKey::from_bytes(word(u64::from(index) + 1).as_slice()).unwrap());
            Self { member: identity.member(), identity }
        })
    }
}

impl Sim {
    /// Each validator's endpoint shows it as finalized from its own moment on, which may come after its first snapshot is due.
    pub fn announce(&mut self, members: impl Iterator<Item = u32>, active_from: u64) {
        self.add_set(members.collect(), active_from);
        for member in self.members() {
            let earliest = if self.chance(0.5) { self.chain.clock } else { active_from - 600 };
            let finalized_at = self.rng.random_range(earliest..active_from - 300);
            self.node_mut(member).sees_sets_at.push(finalized_at);
        }
    }

    pub fn add_set(&mut self, mut numbers: Vec<u32>, active_from: u64) {
        type Made = BTreeMap<(u64, u64, Vec<quorate_proto::ed25519::PublicKey>), (Arc<ValidatorSet>, Bytes)>;
        static MADE: Mutex<Made> = Mutex::new(BTreeMap::new());
        numbers.sort_by_key(|&number| self.node(number).keys.member.bls_public_key);
        let (id, members) = (self.sets.len() as u64, numbers.iter().map(|&number| &self.node(number).keys.member));
        let name = (id, active_from, members.clone().map(|member| member.public_key).collect());
        let make = || {
            let set = ValidatorSet::new(id, active_from, members.cloned().collect()).unwrap();
            let body = set_body(&set).into();
            (set.into(), body)
        };
        let (set, body) = MADE.lock().unwrap().entry(name).or_insert_with(make).clone();
        let lineage = match self.seatings.last().map(|before| before.lineage.clone()) {
            Some(mut lineage) => lineage.trust((*set).clone()).map(|()| lineage).unwrap(),
            None => Lineage::new(NETWORK_ID, (*set).clone()),
        };
        self.seatings.push(Seating { body, numbers, lineage });
        self.sets.push(set);
    }

    pub fn set(&self, set_id: u64) -> &ValidatorSet {
        &self.sets[set_id as usize]
    }

    pub fn set_at(&self, time: u64) -> &ValidatorSet {
        self.sets.iter().rfind(|set| set.active_from() <= time).unwrap()
    }

    pub fn numbers(&self, set_id: u64) -> &[u32] {
        &self.seatings[set_id as usize].numbers
    }

    pub fn number_of(&self, set_id: u64, signer: u32) -> u32 {
        self.numbers(set_id)[signer as usize]
    }

    pub fn seat(&self, member: u32, set_id: u64) -> Option<u32> {
        self.numbers(set_id).iter().position(|&number| number == member).map(|seat| seat as u32)
    }

    /// What a validator reads from the registry now.
    pub fn read_sets(&mut self, me: u32) -> KnownSets {
        let now = self.chain.clock;
        let node = self.node_mut(me);
        node.known_sets = 1 + node.sees_sets_at.iter().take_while(|&&at| at <= now).count();
        let node = self.node(me);
        let (sets, unfinalized) = self.sets.split_at(node.known_sets);
        let uncertified = sets[1..].iter().filter(|set| !node.disk.holds(set.handover_claim().key()));
        KnownSets {
            uncertified: uncertified.map(|set| set.id()).collect(),
            until: unfinalized.first().map_or(now + 86_400, |set| set.active_from()),
            sets: sets.into(),
        }
    }
}
