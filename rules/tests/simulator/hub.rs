//! The Hub: it seals proposals, submissions and closes, honestly unless a test tells it otherwise.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{ClaimKey, sealed::Submission, to_bytes};
use quorate_rules::{
    blocks::Block,
    duties::{Action, ProjectEpoch},
    necter::{canon::Canonical, eligibility::Facts, roster::Roster},
    sealed::{examine::CertifiedEpoch, proposal::Comparison},
};
use rand::RngExt;

use crate::{
    closes::SealedClose,
    hazards::Hazard,
    project::{CONSENSUS, MINERS, NETWORK, NETWORK_ID, PROJECT_ID, beacon_time, of_epoch, start, true_snapshot},
    rounds::{Draft, Plot, Script, Truth},
    sim::{SETTINGS, Sim},
};

/// Short of the validators' depth, so that it is their own rule that makes them wait.
const PROPOSAL_DEPTH: u64 = SETTINGS.confirmations - 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Proposing {
    #[default]
    Honestly,
    AnInflatedBond,
    /// Whenever the beacon block changes, it proposes for the new one.
    AgainAfterAReorg,
    Nothing,
}

pub struct Proposal {
    pub beacon: Block,
    pub epoch: CertifiedEpoch,
}

pub struct Slot {
    pub at: u64,
    pub seq: u32,
    /// Of each task that some validator sees first.
    pub truths: Vec<Truth>,
    pub inputs: Vec<Bytes>,
}

#[derive(Default)]
pub struct Hub {
    pub proposing: Proposing,
    /// It tells these that it has sealed nothing new.
    pub withholds_from: BTreeSet<u32>,
    /// Where there are several sealings, validators get them in turn, starting from this one.
    pub turn: usize,
    /// By epoch. Validators get the last.
    pub proposals: BTreeMap<u64, Vec<Proposal>>,
    /// The sealings at each cursor.
    pub submissions: Vec<Vec<Rc<Submission>>>,
    pub closes: Vec<Vec<Rc<SealedClose>>>,
    pub slots: BTreeMap<ClaimKey, Slot>,
    /// By each task's input.
    pub scripts: BTreeMap<Bytes, Script>,
    pub next_seq: u32,
    /// What every validator makes of a beacon block and a proposed hash.
    built: BTreeMap<(u64, B256, B256), Comparison>,
}

impl Hub {
    pub fn has(&self, pull: &Action) -> bool {
        match *pull {
            Action::Pull(cursor) => cursor < self.submissions.len() as u64,
            Action::PullClose(cursor) => cursor < self.closes.len() as u64,
            _ => false,
        }
    }

    pub fn shows(&self, validator: u32, pull: &Action) -> bool {
        self.has(pull) && !self.withholds_from.contains(&validator)
    }

    pub fn submission(&self, cursor: u64, validator: u32) -> &Rc<Submission> {
        self.in_turn(&self.submissions[cursor as usize], validator)
    }

    pub fn close(&self, cursor: u64, validator: u32) -> &Rc<SealedClose> {
        self.in_turn(&self.closes[cursor as usize], validator)
    }

    pub fn proposal(&self, epoch: u64, set_hash: B256) -> Option<&Proposal> {
        self.proposals.get(&epoch)?.iter().find(|proposal| proposal.epoch.roster.set_hash == set_hash)
    }

    fn in_turn<'a, T>(&self, sealings: &'a [T], validator: u32) -> &'a T {
        &sealings[(self.turn + validator as usize) % sealings.len()]
    }
}

impl Sim {
    /// Proposes the next epoch's snapshot when its beacon block is deep enough.
    pub fn propose_if_due(&mut self) {
        let (epoch, proposing) = (self.epoch() + 1, self.hub.proposing);
        let Some(beacon) = self.chain.locate(beacon_time(epoch)).map(|found| found.before) else { return };
        let last = self.hub.proposals.get(&epoch).and_then(|all| all.last());
        let is_due = last.is_none_or(|last| proposing == Proposing::AgainAfterAReorg && last.beacon != beacon);
        if !is_due || self.chain.depth(beacon) < Some(PROPOSAL_DEPTH) {
            return;
        }
        let mut tokens = self.chain.tokens_at(beacon);
        match proposing {
            Proposing::Nothing => return self.hazards.met(Hazard::HubSkipsAProposal),
            Proposing::AnInflatedBond => {
                tokens[0] += 1;
                self.hazards.met(Hazard::HubProposesWrongly);
            }
            _ if last.is_some() => self.hazards.met(Hazard::HubProposesTwice),
            _ => {}
        }
        let roster = Roster::new(true_snapshot(epoch, beacon, tokens), CONSENSUS.shape()).unwrap();
        let proposal = Proposal { beacon, epoch: CertifiedEpoch { roster, consensus: CONSENSUS.clone() } };
        self.hub.proposals.entry(epoch).or_default().push(proposal);
    }

    pub fn build(&mut self, me: u32, of: ProjectEpoch, beacon_block: Block) -> Result<Option<Comparison>, String> {
        if self.node(me).disk.holds(of.snapshot_key()) {
            return Ok(None);
        }
        self.chain.depth(beacon_block).ok_or("the block has been replaced")?;
        let shown = self.hub.proposals.get(&of.epoch).filter(|_| !self.hub.withholds_from.contains(&me));
        let theirs = &shown.and_then(|all| all.last()).ok_or("the Hub has no proposal")?.epoch.roster;
        let compare = || {
            let facts = Facts {
                network: NETWORK,
                network_id: NETWORK_ID,
                project_id: of.project_id,
                epoch: of.epoch,
                consensus: &CONSENSUS,
                beacon_block,
                ledger: &self.chain.ledger_at(beacon_block),
                bindings: &MINERS.iter().map(|miner| miner.binding).collect::<Vec<_>>(),
                pauses: &[],
                reputations: &BTreeMap::new(),
            };
            let mut comparison = Comparison::new(&facts.snapshot().unwrap(), theirs.set_hash);
            if !comparison.agrees() {
                comparison.explain(&theirs.snapshot.canonical());
            }
            comparison
        };
        Ok(Some(self.hub.built.entry((of.epoch, beacon_block.hash, theirs.set_hash)).or_insert_with(compare).clone()))
    }

    pub fn certified_epoch(&self, me: u32, epoch: u64) -> Option<&CertifiedEpoch> {
        let held = self.node(me).disk.certified.get(&of_epoch(epoch).snapshot_key())?;
        Some(&self.hub.proposal(epoch, held.claim.digest).expect("only a proposal is signed").epoch)
    }

    /// Seals one submission of rounds issued now, and returns their keys.
    pub fn submit(&mut self, plots: &[Plot]) -> Vec<ClaimKey> {
        self.submit_as(plots, 1, |_| 0)
    }

    /// Seals it `sealings` times over, with other tasks each time. Round `i` is issued `ahead(i)` seconds from now.
    pub fn submit_as(&mut self, plots: &[Plot], sealings: usize, ahead: impl Fn(u64) -> u64) -> Vec<ClaimKey> {
        let (first, now) = (self.hub.next_seq, self.chain.clock);
        self.hub.next_seq += plots.len() as u32;
        let (epoch, cursor) = ((now + ahead(0)) / 3600, self.hub.submissions.len() as u64);
        let keys: Vec<_> = (first..self.hub.next_seq).map(|seq| of_epoch(epoch).slot(seq).key()).collect();
        let certified = self.referee.certified.get(&of_epoch(epoch).snapshot_key());
        let Hub { proposals, slots, scripts, .. } = &mut self.hub;
        let mut rosters = proposals.get(&epoch).into_iter().flatten().map(|proposal| &proposal.epoch.roster);
        let roster = rosters.rfind(|roster| certified.is_none_or(|claim| claim.digest == roster.set_hash));
        let fresh: Vec<_> = keys.iter().map(|key| !slots.contains_key(key)).collect();
        let mut seal = |_| {
            let mut rounds = Vec::new();
            for (index, &plot) in plots.iter().enumerate() {
                let (seq, issued_at) = (first + index as u32, now + ahead(index as u64));
                let draft = Draft { plot, seq, issued_at, salt: self.rng.random(), signatures: self.signatures };
                let (round, truth, script) = draft.write(roster);
                let empty = Slot { at: start(epoch), seq, truths: vec![], inputs: vec![] };
                let slot = slots.entry(keys[index]).or_insert(empty);
                slot.truths.extend(fresh[index].then_some(truth));
                slot.inputs.push(round.input.clone());
                scripts.insert(round.input.clone(), script);
                rounds.push(round);
            }
            Rc::new(Submission { cursor, project_id: to_bytes(PROJECT_ID), epoch, rounds })
        };
        let sealed = (0..sealings).map(&mut seal).collect();
        self.hub.submissions.push(sealed);
        keys
    }
}
