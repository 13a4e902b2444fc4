//! A simulated validator: the real duties, and a shell that performs their actions as the node's does.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{Batch, CertifiedBatch, ClaimKey, Identity, ValidatorSet, bls::SignatureBytes, sealed::Proposal};
use quorate_rules::{
    Millis,
    blocks::Block,
    duties::{Action, Duties, Input, ProjectEpoch, Setback},
    necter::{canon::Canonical, eligibility::Facts, epoch::EpochLength},
    quorum::{self, Fault},
    sealed::{
        close::Obstacle,
        examine::{Verdict, examine},
        proposal::Comparison,
        round::{Job, SealedRound},
    },
};
use rand::RngExt;

use crate::{
    disk::Disk,
    hub,
    project::{CONSENSUS, MINERS, NETWORK, NETWORK_ID, PROJECT_ID, PROJECTS},
    referee::Note,
    rounds::{ENDLESS, SLOW, true_receipt},
    sim::{Event, SETTINGS, Sim, secs},
};

pub const SLOW_TASK: Millis = secs(12);
pub const WORKER_DEADLINE: Millis = secs(15);
const REQUEST_TIMEOUT: Millis = secs(10);

pub struct Node {
    pub identity: Identity,
    pub disk: Disk,
    pub process: Option<Process>,
    /// Counts crashes, so that no work of a dead process reaches the next.
    pub life: u32,
    pub endpoint_down: bool,
    /// The chain time from which it sees each later set as finalized.
    pub sees_sets_at: Vec<u64>,
}

/// What a crash loses.
pub struct Process {
    pub duties: Duties,
    pub peers: BTreeSet<u32>,
    head: Option<Block>,
    crashed_tasks: BTreeSet<ClaimKey>,
}

impl Node {
    pub fn new(identity: Identity) -> Self {
        Self { identity, disk: Disk::default(), process: None, life: 0, endpoint_down: false, sees_sets_at: vec![] }
    }

    pub fn sign(&self, set: &ValidatorSet, root: B256) -> SignatureBytes {
        self.identity.sign_root(NETWORK_ID, set.hash(), root)
    }
}

impl Sim {
    pub fn start(&mut self, me: u32) {
        let duties = Duties::new(
            NETWORK_ID,
            &self.sets[..1],
            self.node(me).identity.member(),
            SETTINGS,
            self.node(me).disk.resume(),
        );
        let process = Process { duties, peers: BTreeSet::new(), head: None, crashed_tasks: BTreeSet::new() };
        self.node_mut(me).process.get_or_insert(process);
    }

    pub fn crash(&mut self, me: u32) {
        let node = self.node_mut(me);
        (node.process, node.life) = (None, node.life + 1);
    }

    pub fn feed(&mut self, me: u32, input: Input) {
        let (now, life) = (self.now, self.node(me).life);
        let Some(process) = &mut self.node_mut(me).process else { return };
        for action in process.duties.step(now, input) {
            if let Action::Quorum(set_id, quorum::Action::Sign(batch)) = &action {
                self.judge_decision(*set_id, batch);
            }
            // Polls are most of the actions, and a crash between two of them would show little.
            if !matches!(action, Action::Pull(_) | Action::PullClose(_) | Action::CatchUp(_)) && self.crashes_now(me) {
                return;
            }
            match action {
                Action::Finished(cursor) => drop(self.node_mut(me).disk.open.remove(&cursor)),
                Action::CloseFinished(cursor) => drop(self.node_mut(me).disk.open_closes.remove(&cursor)),
                Action::Quorum(set_id, quorum::Action::Accuse(signing)) => {
                    if signing.verify(NETWORK_ID, &self.set(set_id)).is_ok() {
                        self.note(me, Note::Convicted(self.number_of(set_id, signing.signer)));
                    }
                }
                Action::Watch(watch) => drop(self.node_mut(me).disk.watches.insert(watch.epoch, watch)),
                Action::Unwatch(epoch) => drop(self.node_mut(me).disk.watches.remove(&epoch)),
                Action::Alarm { watch, .. } => self.note(me, Note::Alarm(watch)),
                Action::Rule(ruling) => {
                    self.node_mut(me).disk.rulings.insert(ruling.e3_id);
                    self.note(me, Note::Ruled(ruling));
                }
                Action::Report(report) => self.note(me, Note::Report(report)),
                Action::Quorum(set_id, quorum::Action::Report(mut fault)) => {
                    if let Fault::BadSignature { peer, .. } | Fault::Dissent { peer, .. } = &mut fault {
                        *peer = self.number_of(set_id, *peer);
                    }
                    self.note(me, Note::Fault(fault));
                }
                Action::Quorum(set_id, quorum::Action::Gossip(attestation)) => self.gossip(set_id, attestation),
                action => {
                    let takes = self.duration_of(&action);
                    self.after(takes, Event::Perform { me, life, action });
                }
            }
        }
    }

    pub fn send_head(&mut self, me: u32) {
        let head = self.chain.head();
        let Node { process: Some(process), endpoint_down: false, .. } = self.node_mut(me) else { return };
        if process.head.replace(head) != Some(head) {
            self.feed(me, Input::Sets(self.read_sets(me)));
            self.feed(me, Input::Head { head, projects: PROJECTS.clone() });
        }
    }

    /// Performs an action that takes time.
    pub fn perform(&mut self, me: u32, action: Action) {
        let service = if self.chance(self.weather.errors) { Err("no answer".to_string()) } else { Ok(()) };
        let answer = match action {
            Action::Locate(query) => {
                let (life, is_up) = (self.node(me).life, !self.node(me).endpoint_down);
                self.send_head(me);
                let endpoint = service.and(is_up.then_some(()).ok_or("the endpoint is down".into()));
                let result = endpoint.map(|()| self.chain.locate(query.time));
                // At once, since no later head may overtake it.
                return self.feed_in_life(me, life, Input::Located { query, result });
            }
            Action::Build { epoch, block, .. } => {
                Input::Built { epoch, block, result: service.and_then(|()| self.build(me, epoch, block)) }
            }
            Action::Pull(cursor) => {
                let sealed = service.map(|()| self.hub.submission(cursor, me).cloned());
                Input::Pulled(sealed.map(|sealed| sealed.map(|sealed| self.node_mut(me).disk.take_in(&sealed))))
            }
            Action::PullClose(cursor) => {
                let sealed = service.map(|()| self.hub.closes.get(cursor as usize).cloned());
                Input::PulledClose(
                    sealed.map(|sealed| sealed.map(|sealed| self.node_mut(me).disk.take_in_close(&sealed))),
                )
            }
            Action::Close { cursor, .. } => Input::Closed {
                cursor,
                result: service.map_err(Obstacle::Lacking).and_then(|()| self.derive_close(me, cursor)),
            },
            Action::Examine { cursor, seqs, epoch_length } => {
                Input::Examined { cursor, result: service.map(|()| self.examine(me, cursor, &seqs, epoch_length)) }
            }
            Action::Execute { key, job } => {
                let result = self.setback(me, key, &job, service).map_or_else(|| Ok(true_receipt(&job.input)), Err);
                Input::Executed { key, result }
            }
            Action::Confirm(e3_ids) => {
                Input::Confirmed(e3_ids.into_iter().map(|id| (id, self.confirm(me, id))).collect())
            }
            Action::CatchUp(peer) => {
                if service.is_ok() && self.can_reach(me, peer) {
                    self.catch_up(me, peer);
                }
                Input::CaughtUp(peer)
            }
            Action::Quorum(set_id, quorum::Action::Sign(batch)) => return self.sign(me, set_id, batch),
            Action::Quorum(set_id, quorum::Action::Check(check)) => {
                Input::Quorum(set_id, quorum::Input::Checked(check.run()))
            }
            Action::Quorum(_, quorum::Action::Store { certified, bodies }) => {
                return self.store(me, certified, &bodies);
            }
            Action::Quorum(set_id, quorum::Action::AskClaims { peer, root }) => {
                let asked = self.number_of(set_id, peer);
                let batch = match &self.node(asked).process {
                    Some(process) => process.duties.signed_batch(&root),
                    None => self.batches.get(&root),
                };
                let Some(batch) = batch.cloned().filter(|_| self.can_reach(me, asked)) else { return };
                Input::Quorum(set_id, quorum::Input::PeerClaims { peer, batch })
            }
            immediate => unreachable!("{immediate:?} is performed when it is given"),
        };
        self.answer(me, answer);
    }

    pub fn feed_in_life(&mut self, me: u32, life: u32, input: Input) {
        if self.node(me).life == life {
            self.feed(me, input);
        }
    }

    /// The world may change between reading it and hearing the answer.
    fn answer(&mut self, me: u32, input: Input) {
        let (takes, life) = (self.rng.random_range(0..=self.weather.longest_work), self.node(me).life);
        self.after(takes, Event::Answer { me, life, input });
    }

    fn crashes_now(&mut self, me: u32) -> bool {
        let crashes = self.chance(self.weather.crashes);
        if crashes {
            self.crash(me);
            let down = self.rng.random_range(1..secs(8));
            self.after(down, Event::Restart(me));
        }
        crashes
    }

    fn duration_of(&mut self, action: &Action) -> Millis {
        match action {
            Action::Execute { job, .. } if job.input.starts_with(ENDLESS) => WORKER_DEADLINE,
            Action::Execute { job, .. } if job.input.starts_with(SLOW) => SLOW_TASK,
            Action::CatchUp(peer) if self.liars.contains_key(peer) => REQUEST_TIMEOUT,
            _ => self.rng.random_range(1..=self.weather.longest_work),
        }
    }

    fn build(&self, me: u32, epoch: ProjectEpoch, beacon_block: Block) -> Result<Option<Comparison>, String> {
        if self.node(me).disk.certified.contains_key(&epoch.snapshot_key()) {
            return Ok(None);
        }
        let (sealed, theirs) = self.hub.proposals.get(&epoch.epoch).ok_or("the Hub has no proposal")?;
        let proposal: Proposal = hub::open(sealed);
        let named = proposal.binding_hashes().unwrap();
        let facts = Facts {
            network: NETWORK,
            network_id: NETWORK_ID,
            project_id: epoch.project_id,
            epoch: epoch.epoch,
            consensus: &CONSENSUS,
            beacon_block,
            ledger: &self.chain.ledger_at(beacon_block).ok_or("the block has been replaced")?,
            bindings: &MINERS.iter().map(|m| m.binding).filter(|b| named.contains(&b.hash)).collect::<Vec<_>>(),
            pauses: &proposal.pauses,
            reputations: &BTreeMap::new(),
        };
        let mut comparison = Comparison::new(&facts.snapshot().unwrap(), B256::from_slice(&proposal.set_hash));
        if !comparison.agrees() {
            comparison.explain(&theirs.canonical());
        }
        Ok(Some(comparison))
    }

    fn examine(&self, me: u32, cursor: u64, seqs: &[u32], epoch_length: EpochLength) -> Vec<(u32, Verdict)> {
        let disk = &self.node(me).disk;
        let submission = disk.submission(cursor);
        let certified = disk.certified_epoch(submission.epoch);
        let wanted = submission.rounds.iter().filter(|round| seqs.contains(&round.seq));
        let read = wanted.map(|round| SealedRound::read(PROJECT_ID, submission.epoch, round).unwrap());
        let (held, open): (Vec<_>, Vec<_>) = read.partition(|round| disk.certified.contains_key(&round.slot.key()));
        let examined = open.iter().map(|round| round.slot.seq).zip(examine(&open, epoch_length, certified.as_ref()));
        held.iter().map(|round| (round.slot.seq, Verdict::Certified)).chain(examined).collect()
    }

    fn setback(&mut self, me: u32, key: ClaimKey, job: &Job, service: Result<(), String>) -> Option<Setback> {
        if job.input.starts_with(ENDLESS) {
            return Some(Setback::Final("killed at the deadline".into()));
        }
        // A worker crashes on a task once at most, so that every task which ends can be certified.
        let (problem, crashed) = (service.err()?, &mut self.node_mut(me).process.as_mut()?.crashed_tasks);
        Some(if crashed.insert(key) { Setback::Crashed(problem) } else { Setback::Unavailable(problem) })
    }

    fn sign(&mut self, me: u32, set_id: u64, batch: Batch) {
        let refused = self.node_mut(me).disk.record(&batch);
        if self.crashes_now(me) {
            return;
        }
        if refused.is_empty() {
            let (root, signature) = (batch.root(), self.node(me).sign(&self.set(set_id), batch.root()));
            self.note(me, Note::Signed(batch.clone()));
            self.let_liars_answer(&batch);
            self.answer(me, Input::Quorum(set_id, quorum::Input::Signed { root, signature }));
        }
        refused.into_iter().for_each(|key| self.answer(me, Input::Refused { key, reason: "another digest".into() }));
    }

    fn store(&mut self, me: u32, certified: CertifiedBatch, bodies: &[Bytes]) {
        self.judge_certificate(&certified, bodies);
        self.node_mut(me).disk.store(&certified, bodies);
        self.answer(me, Input::Certified(certified.batch.clone()));
        self.note(me, Note::Stored(certified));
    }

    fn catch_up(&mut self, me: u32, peer: u32) {
        let length = self.node(peer).disk.journal.len();
        let from = self.node_mut(me).disk.read_to.insert(peer, length).unwrap_or(0);
        for place in from..length {
            let (certified, bodies) = self.node(peer).disk.journal[place].clone();
            if !self.node(me).disk.has_root(certified.batch.root()) {
                self.store(me, certified, &bodies);
            }
        }
    }
}
