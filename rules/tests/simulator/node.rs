//! A simulated validator: the real duties, and a shell that starts, crashes and feeds them as the node's does.

use std::collections::BTreeSet;

use alloy_primitives::B256;
use quorate_proto::{ClaimKey, bls::SignatureBytes};
use quorate_rules::{
    Millis,
    blocks::Block,
    duties::{Action, Duties, Input},
    quorum::{self, Fault},
};
use rand::RngExt;

use crate::{
    disk::Disk,
    events::Event,
    hazards::Hazard,
    project::{NETWORK_ID, PROJECTS},
    referee::Note,
    sets::Keys,
    signing_log::SigningLog,
    sim::{SETTINGS, Sim, secs},
    store::Store,
};

pub struct Node {
    pub keys: &'static Keys,
    pub log: Disk<SigningLog>,
    pub disk: Disk<Store>,
    pub process: Option<Box<Process>>,
    /// Counts crashes, so that no work of a dead process reaches the next.
    pub life: u32,
    pub is_liar: bool,
    pub is_cut_off: bool,
    pub endpoint_down: bool,
    /// The chain time from which it sees each later set as finalized.
    pub sees_sets_at: Vec<u64>,
    pub known_sets: usize,
    /// The highest horizon that it has ever begun to prune to.
    pub pruned_to: u64,
}

/// What a crash loses.
pub struct Process {
    pub duties: Duties,
    /// Whether each peer is connected, as of this `topology`.
    pub peers: Vec<bool>,
    pub topology: u64,
    /// Pulls that wait at the Hub, each with the end of its wait.
    pub polls: Vec<(Millis, Action)>,
    pub crashed_tasks: BTreeSet<ClaimKey>,
    head: Option<Block>,
}

impl Node {
    pub fn new(keys: &'static Keys) -> Self {
        let (log, disk, process, life, is_liar, is_cut_off, endpoint_down, sees_sets_at, pruned_to) =
            Default::default();
        Self {
            keys,
            log,
            disk,
            process,
            life,
            is_liar,
            is_cut_off,
            endpoint_down,
            sees_sets_at,
            known_sets: 1,
            pruned_to,
        }
    }

    pub fn is_up(&self) -> bool {
        self.is_liar || self.process.is_some()
    }
}

impl Sim {
    pub fn start(&mut self, me: u32) {
        let node = self.node(me);
        if node.is_up() {
            return;
        }
        let (sets, horizon) = (&self.sets[..node.known_sets], node.disk.horizon());
        let duties = Duties::new(NETWORK_ID, sets, node.keys.member.clone(), SETTINGS, node.disk.resume());
        let (peers, (topology, polls, crashed_tasks, head)) = (vec![false; self.members().len()], Default::default());
        self.node_mut(me).process = Some(Process { duties, peers, topology, polls, crashed_tasks, head }.into());
        self.topology += 1;
        self.feed(me, Input::Horizon(horizon));
    }

    pub fn crash(&mut self, me: u32) {
        let node = self.node_mut(me);
        (node.process, node.life) = (None, node.life + 1);
        self.topology += 1;
    }

    pub fn cut_power(&mut self, me: u32) {
        self.crash(me);
        let node = &mut self.nodes[me as usize];
        if node.log.cut_power(&mut self.rng) {
            self.hazards.met(Hazard::LostLogWrite);
        }
        if node.disk.cut_power(&mut self.rng) {
            self.hazards.met(Hazard::LostStoreWrite);
        }
        self.require_certificates(me);
    }

    /// As an operator who rebuilds a validator's data. The signing log stays, and peers see that the journal is new.
    pub fn lose_store(&mut self, me: u32) {
        self.crash(me);
        self.hazards.met(Hazard::LostStore);
        self.node_mut(me).disk = Disk::default();
        self.referee.excuse(me);
        self.members().for_each(|peer| self.node_mut(peer).disk.delete(|store| &mut store.read_to, me).sync());
    }

    /// Half of all crashes are power cuts.
    pub fn crashes_now(&mut self, me: u32, moment: Hazard) -> bool {
        let crashes = self.meets(self.weather.crashes, moment);
        if crashes {
            if self.chance(0.5) {
                self.cut_power(me)
            } else {
                self.crash(me)
            }
            let down = self.rng.random_range(1..secs(4));
            self.after(down, Event::Restart(me));
        }
        crashes
    }

    pub fn feed(&mut self, me: u32, input: Input) {
        let (now, life) = (self.now, self.node(me).life);
        let Some(process) = self.process(me) else { return };
        let actions = process.duties.step(now, input);
        self.steps += 1;
        for action in actions {
            self.trace = (self.trace ^ now ^ u64::from(me) << 40 ^ self.steps << 20).wrapping_mul(0x100_0000_01b3);
            if let Action::Quorum(set_id, quorum::Action::Sign(batch)) = &action {
                self.judge_decision(*set_id, batch);
            }
            if self.crashes_now(me, Hazard::CrashBetweenActions) {
                return;
            }
            if let Some(action) = self.perform_if_instant(me, action) {
                let takes = self.duration_of(me, &action);
                self.after(takes, Event::Perform { me, life, action });
            }
        }
    }

    pub fn feed_in_life(&mut self, me: u32, life: u32, input: Input) {
        if self.node(me).life == life {
            self.feed(me, input);
        }
    }

    /// The world may change between reading it and hearing the answer.
    pub fn answer(&mut self, me: u32, input: Input) {
        let (takes, life) = (self.rng.random_range(0..=self.weather.longest_work), self.node(me).life);
        if self.node(me).is_up() {
            self.after(takes, Event::Answer { me, life, input });
        }
    }

    pub fn send_head(&mut self, me: u32) {
        let head = self.chain.head();
        let Node { process: Some(process), endpoint_down: false, .. } = self.node_mut(me) else { return };
        if process.head.replace(head) != Some(head) {
            let sets = self.read_sets(me);
            self.feed(me, Input::Sets(sets));
            self.feed(me, Input::Head { head, projects: PROJECTS.with(Clone::clone) });
            if self.node(me).is_up() {
                self.prune_if_due(me, head.timestamp);
            }
        }
    }

    pub fn signature(&self, member: u32, set_id: u64, root: B256) -> SignatureBytes {
        self.signatures.sign(self.node(member).keys, self.set(set_id), root)
    }

    /// Gives the action back if it takes time.
    fn perform_if_instant(&mut self, me: u32, action: Action) -> Option<Action> {
        let disk = &mut self.node_mut(me).disk;
        match action {
            Action::Finished(cursor) => _ = disk.write().delete(|store| &mut store.open, cursor),
            Action::CloseFinished(cursor) => _ = disk.write().delete(|store| &mut store.open_closes, cursor),
            Action::Watch(watch) => disk.write().put(|store| &mut store.watches, watch.epoch, watch).sync(),
            Action::Unwatch(epoch) => _ = disk.write().delete(|store| &mut store.watches, epoch),
            Action::Alarm { watch, .. } => self.note(me, Note::Alarm(watch)),
            Action::Rule(ruling) => {
                disk.write().put(|store| &mut store.rulings, ruling.e3_id, ()).sync();
                self.note(me, Note::Ruled(ruling));
            }
            Action::Report(report) => self.note(me, Note::Report(report)),
            Action::Quorum(set_id, quorum::Action::Accuse(signing)) => {
                if self.signatures.is_proven(self.set(set_id), &signing) {
                    self.note(me, Note::Convicted(self.number_of(set_id, signing.signer)));
                }
            }
            Action::Quorum(set_id, quorum::Action::Report(mut fault)) => {
                if let Fault::BadSignature { peer, .. } | Fault::Dissent { peer, .. } = &mut fault {
                    *peer = self.number_of(set_id, *peer);
                }
                self.note(me, Note::Fault(fault));
            }
            Action::Quorum(set_id, quorum::Action::Gossip(attestation)) => self.gossip(set_id, attestation),
            lasting => return Some(lasting),
        }
        None
    }
}
