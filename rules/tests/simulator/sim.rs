//! The event loop. Local time is simulated, and a block of twelve seconds is mined for each second of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use alloy_primitives::B256;
use quorate_proto::{Attestation, Batch, ClaimKey, Identity, ValidatorSet, bls::SecretKey};
use quorate_rules::{
    Millis,
    duties::{Action, DutyStatus, Input, Settings, TICK},
    quorum,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{
    chain::{BLOCK_SECS, Chain},
    hub::Hub,
    interfold::Deployment,
    liar::Lie,
    node::Node,
    project::{FIRST_EPOCH, beacon_time},
    referee::{Note, Referee},
};

pub const SETTINGS: Settings = Settings { confirmations: 32, audit_confirmations: 2 };

pub const fn secs(seconds: u64) -> Millis {
    seconds * 1000
}

/// The faults that come by chance. Each `f64` is a probability.
#[derive(Debug, Clone, Copy)]
pub struct Weather {
    pub loss: f64,
    pub duplication: f64,
    pub longest_delay: Millis,
    pub longest_work: Millis,
    /// For each request to the endpoint, the Hub, a peer or a worker.
    pub errors: f64,
    /// For each action.
    pub crashes: f64,
}

impl Weather {
    pub const CALM: Self =
        Self { loss: 0.0, duplication: 0.0, longest_delay: 20, longest_work: 10, errors: 0.0, crashes: 0.0 };
}

pub enum Event {
    Tick,
    Heard { to: u32, set_id: u64, attestation: Attestation },
    Perform { me: u32, life: u32, action: Action },
    Answer { me: u32, life: u32, input: Input },
    Restart(u32),
}

pub struct Sim {
    pub rng: StdRng,
    pub now: Millis,
    pub weather: Weather,
    pub chain: Chain,
    pub hub: Hub,
    pub interfold: Deployment,
    /// By id.
    pub sets: Vec<Arc<ValidatorSet>>,
    pub liars: BTreeMap<u32, Lie>,
    /// These reach each other, and nobody else.
    pub cut_off: BTreeSet<u32>,
    /// What lies under each root that anyone signed.
    pub batches: BTreeMap<B256, Batch>,
    pub referee: Referee,
    nodes: Vec<Node>,
    events: BTreeMap<(Millis, u64), Event>,
    scheduled: u64,
}

impl Sim {
    /// Starts `n` validators shortly before the first epoch's beacon time.
    pub fn new(seed: u64, n: u8) -> Self {
        Self::with_newcomers(seed, n, 0)
    }

    /// The newcomers run from the start, and are in no set yet.
    pub fn with_newcomers(seed: u64, n: u8, newcomers: u8) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let identity = |id| Identity::new(SecretKey::from_bytes(B256::with_last_byte(id).as_slice()).unwrap());
        let mut identities: Vec<_> = (1..=n).map(identity).collect();
        let set = ValidatorSet::new(0, 0, identities.iter().map(Identity::member).collect()).unwrap();
        identities.sort_by_key(|identity| set.index_of(&identity.node_key().public_key()));
        identities.extend((n + 1..=n + newcomers).map(identity));
        let mut sim = Self {
            chain: Chain::new(beacon_time(FIRST_EPOCH) - rng.random_range(2 * BLOCK_SECS..8 * BLOCK_SECS)),
            rng,
            now: 0,
            weather: Weather::CALM,
            hub: Hub::default(),
            interfold: Deployment::default(),
            sets: vec![set.into()],
            liars: BTreeMap::new(),
            cut_off: BTreeSet::new(),
            batches: BTreeMap::new(),
            referee: Referee::default(),
            nodes: identities.into_iter().map(Node::new).collect(),
            events: BTreeMap::new(),
            scheduled: 0,
        };
        sim.members().for_each(|me| sim.start(me));
        sim.after(TICK, Event::Tick);
        sim
    }

    pub fn corrupt(&mut self, member: u32, lie: Lie) {
        self.crash(member);
        self.liars.insert(member, lie);
    }

    pub fn run_for(&mut self, span: Millis) {
        let end = self.now + span;
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= end) {
            self.now = next.key().0;
            match next.remove() {
                Event::Tick => self.tick(),
                Event::Heard { to, set_id, attestation } => {
                    self.feed(to, Input::Quorum(set_id, quorum::Input::Heard(attestation)))
                }
                Event::Perform { me, life, action } if self.node(me).life == life => self.perform(me, action),
                Event::Perform { .. } => {}
                Event::Answer { me, life, input } => self.feed_in_life(me, life, input),
                Event::Restart(me) => self.start(me),
            }
        }
        self.now = end;
    }

    pub fn run_to(&mut self, chain_time: u64) {
        while self.chain.clock < chain_time {
            self.run_for(secs(1));
        }
    }

    /// Mines up to `chain_time` while no local time passes.
    pub fn skip_to(&mut self, chain_time: u64) {
        while self.chain.clock < chain_time {
            self.chain.mine(&mut self.rng);
        }
    }

    /// Lets whole seconds of local time pass while everything stands still.
    pub fn sleep(&mut self, span: Millis) {
        let events = std::mem::take(&mut self.events).into_iter();
        self.events = events.map(|((due, order), event)| ((due + span, order), event)).collect();
        self.now += span;
    }

    pub fn reorg(&mut self, depth: u64) {
        self.chain.reorg(&mut self.rng, depth);
    }

    pub fn after(&mut self, delay: Millis, event: Event) {
        self.scheduled += 1;
        self.events.insert((self.now + delay, self.scheduled), event);
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    pub fn epoch(&self) -> u64 {
        self.chain.clock / 3600
    }

    pub fn members(&self) -> Range<u32> {
        0..self.nodes.len() as u32
    }

    pub fn honest(&self) -> Vec<u32> {
        self.members().filter(|member| !self.liars.contains_key(member)).collect()
    }

    pub fn node(&self, member: u32) -> &Node {
        &self.nodes[member as usize]
    }

    pub fn node_mut(&mut self, member: u32) -> &mut Node {
        &mut self.nodes[member as usize]
    }

    pub fn status(&self, member: u32) -> DutyStatus {
        self.node(member).process.as_ref().expect("a running validator").duties.status()
    }

    /// The validators that hold a certificate for `key`.
    pub fn holders(&self, key: ClaimKey) -> Vec<u32> {
        self.members().filter(|&member| self.node(member).disk.certified.contains_key(&key)).collect()
    }

    /// The validators with a note that `matches`.
    pub fn who(&self, matches: impl Fn(&Note) -> bool) -> Vec<u32> {
        let did = |member: &u32| self.referee.history.iter().any(|(_, by, note)| by == member && matches(note));
        self.members().filter(did).collect()
    }

    /// How many actions that `matches` have been given and are yet to be performed.
    pub fn under_way(&self, matches: fn(&Action) -> bool) -> usize {
        self.events.values().filter(|event| matches!(event, Event::Perform { action, .. } if matches(action))).count()
    }

    fn tick(&mut self) {
        if self.now.is_multiple_of(secs(1)) {
            self.chain.mine(&mut self.rng);
            self.propose_if_due();
        }
        for me in self.honest() {
            self.update_peers(me);
            // Each validator polls its endpoint at its own moments.
            if self.chance(0.5) {
                self.send_head(me);
                self.send_interfold(me);
            }
            self.feed(me, Input::Tick);
        }
        self.after(TICK, Event::Tick);
    }
}
