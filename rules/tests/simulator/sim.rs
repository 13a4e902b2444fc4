//! The event loop. Local time is simulated, and a block of twelve seconds is mined for each second of it.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use alloy_primitives::B256;
use quorate_proto::{ClaimKey, ValidatorSet};
use quorate_rules::{
    Millis,
    duties::{DutyStatus, Input, Settings, TICK},
    quorum,
};
use rand::{RngExt, SeedableRng};

use crate::{
    chain::{BLOCK_SECS, Chain},
    events::{Event, Events},
    hazards::{Hazard, Hazards},
    hub::Hub,
    interfold::Deployment,
    liar::{Lie, Overheard},
    node::{Node, Process},
    project::{FIRST_EPOCH, beacon_time},
    referee::{Note, Referee},
    sets::{Keys, Seating},
    signatures::Signatures,
};

/// Its output is the same on every machine.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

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
    /// For each action, and each step of a write.
    pub crashes: f64,
}

impl Weather {
    pub const CALM: Self =
        Self { loss: 0.0, duplication: 0.0, longest_delay: 20, longest_work: 10, errors: 0.0, crashes: 0.0 };
}

pub struct Sim {
    pub rng: Rng,
    pub now: Millis,
    /// Divides a second.
    pub tick: Millis,
    pub signatures: Signatures,
    /// In seconds of chain time.
    pub retention: u64,
    pub weather: Weather,
    pub chain: Chain,
    pub hub: Hub,
    pub interfold: Deployment,
    /// These two are by set id.
    pub sets: Vec<Arc<ValidatorSet>>,
    pub seatings: Vec<Seating>,
    pub liars: BTreeMap<u32, Lie>,
    pub overheard: BTreeMap<B256, Overheard>,
    pub nodes: Vec<Node>,
    /// Rises whenever a link may have come or gone.
    pub topology: u64,
    pub events: Events,
    pub referee: Referee,
    pub hazards: Hazards,
    /// Inputs fed to the duties, and a hash of when each action came of them.
    pub steps: u64,
    pub trace: u64,
    /// Attestations that honest validators have gossiped.
    pub published: usize,
}

impl Sim {
    /// Starts `n` validators shortly before the first epoch's beacon time.
    pub fn new(seed: u64, n: u32) -> Self {
        Self::with(seed, n, 0, Signatures::Real)
    }

    /// The newcomers run from the start, and are in no set yet.
    pub fn with(seed: u64, n: u32, newcomers: u32, signatures: Signatures) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let mut keys: Vec<_> = (0..n + newcomers).map(Keys::of).collect();
        keys[..n as usize].sort_by_key(|keys| keys.member.bls_public_key);
        let mut sim = Self {
            chain: Chain::new(beacon_time(FIRST_EPOCH) - rng.random_range(2 * BLOCK_SECS..8 * BLOCK_SECS)),
            rng,
            now: 0,
            tick: TICK,
            signatures,
            retention: 10 * 86_400,
            weather: Weather::CALM,
            hub: Hub::default(),
            interfold: Deployment::default(),
            sets: Vec::new(),
            seatings: Vec::new(),
            liars: BTreeMap::new(),
            overheard: BTreeMap::new(),
            nodes: keys.into_iter().map(Node::new).collect(),
            topology: 0,
            events: Events::default(),
            referee: Referee::default(),
            hazards: Hazards::default(),
            steps: 0,
            trace: 0,
            published: 0,
        };
        sim.add_set((0..n).collect(), 0);
        sim.members().for_each(|me| sim.start(me));
        sim.after(TICK, Event::Tick);
        sim
    }

    pub fn run_for(&mut self, span: Millis) {
        let end = self.now + span;
        while let Some((at, event)) = self.events.pop_until(end) {
            self.now = at;
            match event {
                Event::Tick => self.on_tick(),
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
        self.chain.mine_to(&mut self.rng, chain_time);
    }

    /// Lets whole seconds of local time pass while everything stands still.
    pub fn sleep(&mut self, span: Millis) {
        self.events.postpone(span);
        self.now += span;
    }

    pub fn reorg(&mut self, depth: u64) {
        self.hazards.met(Hazard::Reorg);
        self.chain.reorg(&mut self.rng, depth);
    }

    pub fn after(&mut self, delay: Millis, event: Event) {
        self.events.push(self.now + delay, event);
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.rng.random::<f64>() < probability
    }

    pub fn meets(&mut self, probability: f64, hazard: Hazard) -> bool {
        self.chance(probability).then(|| self.hazards.met(hazard)).is_some()
    }

    pub fn epoch(&self) -> u64 {
        self.chain.clock / 3600
    }

    pub fn members(&self) -> Range<u32> {
        0..self.nodes.len() as u32
    }

    pub fn honest(&self) -> Vec<u32> {
        self.members().filter(|&member| !self.node(member).is_liar).collect()
    }

    pub fn node(&self, member: u32) -> &Node {
        &self.nodes[member as usize]
    }

    pub fn node_mut(&mut self, member: u32) -> &mut Node {
        &mut self.nodes[member as usize]
    }

    pub fn process(&mut self, member: u32) -> Option<&mut Process> {
        self.node_mut(member).process.as_deref_mut()
    }

    pub fn status(&self, member: u32) -> DutyStatus {
        self.node(member).process.as_ref().expect("a running validator").duties.status()
    }

    /// The honest validators that hold a certificate for `key`.
    pub fn holders(&self, key: ClaimKey) -> Vec<u32> {
        self.honest().into_iter().filter(|&member| self.node(member).disk.holds(key)).collect()
    }

    /// The validators with a note that `matches`.
    pub fn who(&self, matches: impl Fn(&Note) -> bool) -> Vec<u32> {
        let did = |member: &u32| self.referee.history.iter().any(|(_, by, note)| by == member && matches(note));
        self.members().filter(did).collect()
    }

    fn on_tick(&mut self) {
        if self.now.is_multiple_of(secs(1)) {
            self.chain.mine(&mut self.rng);
            self.propose_if_due();
        }
        for me in self.members() {
            if self.node(me).process.is_none() {
                continue;
            }
            self.update_peers(me);
            self.end_polls(me);
            // Each validator polls its endpoint at its own moments.
            if self.chance(0.5) {
                self.send_head(me);
                self.send_interfold(me);
            }
            self.feed(me, Input::Tick);
        }
        self.after(self.tick - self.now % self.tick, Event::Tick);
    }
}
