//! An Interfold deployment on a chain of its own, and what the validators must make of its requests.

use std::{collections::BTreeMap, sync::Arc};

use alloy_primitives::{B256, U256, keccak256};
use quorate_proto::{ClaimKey, Kind};
use quorate_rules::{
    blocks::Block,
    duties::{Finalized, Input, Report},
    interfold::{Change, CommitteeRecord, RequestChange, claim_key},
    quorum::Derived,
    sealed::body::{committee_body, is_body_of},
};
use rand::RngExt;

use self::logs::{CHAIN_ID, Chain, REGISTRY, operator};
use crate::{
    hazards::Hazard,
    liar::Lie,
    referee::Note,
    seeds::for_each_seed,
    sim::{Sim, Weather, secs},
};

#[path = "../interfold/chain.rs"]
#[allow(dead_code, reason = "it is shared with the tests of Interfold's rules")]
mod logs;

const ALL: [u32; 4] = [0, 1, 2, 3];
const NOBODY: [u32; 0] = [];

pub struct Deployment {
    chain: Chain,
    finalized: Option<Finalized>,
    /// The same as endpoints first serve it, which is without the tickets of one operator.
    unconfirmed: Option<Finalized>,
    unfinalized_truths: Vec<Derived>,
    /// The claims that may be signed.
    pub truths: BTreeMap<ClaimKey, Derived>,
    /// The requests whose committees break the rules.
    pub wrong: Vec<B256>,
    /// These validators' endpoints cannot confirm any request.
    hiding: Vec<u32>,
}

impl Default for Deployment {
    fn default() -> Self {
        let (chain, truths) = (Chain::five(), BTreeMap::new());
        Self {
            chain,
            finalized: None,
            unconfirmed: None,
            unfinalized_truths: vec![],
            truths,
            wrong: vec![],
            hiding: vec![],
        }
    }
}

fn key(e3_id: U256) -> ClaimKey {
    claim_key(CHAIN_ID, REGISTRY, e3_id)
}

impl Deployment {
    fn form_committee(&mut self) -> U256 {
        let (at, e3_id) = (self.chain.time, self.chain.ripe(0..5));
        let (seed, (members, _)) = (self.chain.sortition(e3_id).seed().unwrap(), self.chain.winners(e3_id));
        let committee_hash = keccak256(members.iter().flat_map(|member| member.0).collect::<Vec<u8>>());
        let claim = key(e3_id).claim(at, keccak256([seed, committee_hash].concat()));
        self.chain.finalize(e3_id);
        let body = committee_body(&self.chain.sortition(e3_id).record().unwrap()).into();
        self.unfinalized_truths.push(Derived { claim, body });
        self.chain.wait(12);
        e3_id
    }

    pub fn form_committees(&mut self, count: usize) -> Vec<U256> {
        (0..count).map(|_| self.form_committee()).collect()
    }

    fn seat_a_loser(&mut self) -> U256 {
        let e3_id = self.chain.ripe(0..5);
        let (mut members, scores) = self.chain.winners(e3_id);
        members[0] = (0..5).map(operator).find(|loser| !members.contains(loser)).unwrap();
        members.sort();
        self.chain.log(e3_id, RequestChange::Finalized { members, scores });
        self.wrong.push(e3_id.into());
        self.chain.wait(12);
        e3_id
    }

    fn fail_for_too_few(&mut self) -> U256 {
        let e3_id = self.chain.ripe(0..2);
        self.chain.log(e3_id, RequestChange::FormationFailed { candidates: 2, required: 3 });
        self.chain.log(e3_id, RequestChange::Failed { reason: 2 });
        self.chain.wait(12);
        e3_id
    }

    fn reach_finality(&mut self) {
        self.truths.extend(self.unfinalized_truths.drain(..).map(|truth| (truth.claim.key(), truth)));
        self.show_with_finality_at(self.chain.now().block);
    }

    fn show_with_finality_at(&mut self, number: u64) {
        let block = Block { number, hash: B256::ZERO, timestamp: self.chain.time };
        let mut lossy = self.chain.clone();
        lossy.events.retain(|event| match event.change {
            Change::Request(_, RequestChange::TicketSubmitted { operator: sender, .. }) => sender != operator(0),
            _ => true,
        });
        self.finalized = Some(Finalized { block, replay: Arc::new(self.chain.replay()) });
        self.unconfirmed = Some(Finalized { block, replay: Arc::new(lossy.replay()) });
        self.chain.wait(12);
    }
}

impl Sim {
    /// The first request falls on either side of `boundary`, to the second.
    pub fn request_committees(&mut self, boundary: u64) {
        let time = boundary - self.rng.random_range(0..=1);
        self.interfold.chain.wait(time - self.interfold.chain.time);
        self.interfold.form_committee();
        match self.rng.random_range(0..6) {
            0 => _ = self.interfold.form_committee(),
            1 => _ = self.interfold.fail_for_too_few(),
            2 => {
                self.interfold.seat_a_loser();
                self.hazards.met(Hazard::WrongCommittee);
            }
            _ => {}
        }
        self.interfold.reach_finality();
    }

    pub fn send_interfold(&mut self, me: u32) {
        let Some(history) = self.interfold.unconfirmed.clone().filter(|_| !self.node(me).endpoint_down) else { return };
        let Some(process) = &self.node(me).process else { return };
        if process.duties.interfold().is_none_or(|held| held.block != history.block) {
            self.feed(me, Input::Interfold(history));
        }
    }

    pub fn confirm(&mut self, me: u32, e3_id: U256) -> Result<Option<Finalized>, String> {
        let disk = &self.node(me).disk;
        if disk.holds(key(e3_id)) || disk.rulings.contains_key(&B256::from(e3_id)) {
            return Ok(None);
        }
        if self.interfold.hiding.contains(&me) || self.service().is_err() {
            return Err("logs are missing".into());
        }
        Ok(self.interfold.finalized.clone())
    }

    /// Who ruled on the request, once for each ruling.
    fn rulings(&self, e3_id: U256, differs: bool) -> Vec<u32> {
        let ruled = self.referee.history.iter().filter_map(|(_, by, note)| match note {
            Note::Ruled(ruling) if ruling.e3_id == B256::from(e3_id) && ruling.differences.is_empty() != differs => {
                Some(*by)
            }
            _ => None,
        });
        let mut ruled: Vec<_> = ruled.collect();
        ruled.sort();
        ruled
    }

    fn committee_signers(&self) -> Vec<u32> {
        self.who(|note| matches!(note, Note::Signed(batch) if batch.claims()[0].kind == Kind::Interfold))
    }
}

fn story(test: fn(Sim)) {
    for_each_seed(0..3, |seed| test(Sim::new(seed, 4)));
}

#[test]
fn a_committee_is_signed_only_once_its_block_is_finalized() {
    story(|mut sim| {
        let e3_id = sim.interfold.form_committee();
        let decided_in = sim.interfold.chain.sortition(e3_id).decided_at.unwrap().block;
        sim.interfold.show_with_finality_at(decided_in - 1);
        sim.run_for(secs(3));
        assert_eq!(sim.committee_signers(), NOBODY);

        sim.interfold.reach_finality();
        sim.run_for(secs(2));
        assert_eq!(sim.holders(key(e3_id)), ALL);
    });
}

#[test]
fn a_wrong_committee_gets_one_alarm_from_each_and_holds_up_no_other() {
    story(|mut sim| {
        let (wrong, failed) = (sim.interfold.seat_a_loser(), sim.interfold.fail_for_too_few());
        let right = sim.interfold.form_committee();
        sim.interfold.reach_finality();
        sim.run_for(secs(2));
        sim.crash(1);
        sim.start(1);
        sim.run_for(secs(2));
        assert_eq!((sim.rulings(wrong, true), sim.rulings(failed, false)), (ALL.into(), ALL.into()));
        assert_eq!([wrong, failed, right].map(|id| sim.holders(key(id)).len()), [0, 0, 4]);
    });
}

#[test]
fn what_happens_after_the_deciding_block_changes_no_verdict() {
    story(|mut sim| {
        let e3_id = sim.interfold.form_committee();
        sim.interfold.chain.log(e3_id, RequestChange::Expelled { operator: operator(9), active_after: 2 });
        sim.interfold.reach_finality();
        sim.run_for(secs(2));
        assert_eq!(sim.holders(key(e3_id)), ALL);
    });
}

#[test]
fn validators_that_cannot_confirm_the_logs_neither_sign_nor_raise_an_alarm() {
    story(|mut sim| {
        sim.interfold.hiding = vec![2, 3];
        let e3_id = sim.interfold.form_committee();
        sim.interfold.reach_finality();
        sim.run_for(secs(5));
        assert_eq!((sim.committee_signers(), sim.who(|note| matches!(note, Note::Ruled(_)))), (vec![0, 1], vec![]));
        assert_eq!(sim.who(|note| matches!(note, Note::Report(Report::RequestUnchecked { .. }))), [2, 3]);
        assert!(sim.status(3).interfold.unwrap().problem.unwrap().contains("logs are missing"));

        sim.interfold.hiding = vec![3];
        sim.run_for(secs(10));
        assert_eq!(sim.holders(key(e3_id)), ALL);
    });
}

#[test]
fn a_peer_cannot_pass_another_body_for_a_certified_committee() {
    let mut deployment = Deployment::default();
    let e3_id = deployment.form_committee();
    let record = deployment.chain.sortition(e3_id).record().unwrap();
    let (claim, body) = (record.claim(), committee_body(&record));
    assert!(is_body_of(&claim, &body));
    let later = CommitteeRecord { request_time: record.request_time + 1, ..record.clone() };
    let preimage = [record.seed, deployment.chain.sortition(e3_id).committee.unwrap().hash()].concat();
    for other in [committee_body(&later), preimage, [&body[..], b" "].concat()] {
        assert!(!is_body_of(&claim, &other));
    }
}

#[test]
fn a_long_history_is_certified_in_batches() {
    let mut sim = Sim::new(0, 4);
    let requests = sim.interfold.form_committees(70);
    sim.interfold.reach_finality();
    sim.run_for(secs(3));
    assert!(requests.iter().all(|&e3_id| sim.holders(key(e3_id)) == ALL));
    let batches = sim.node(0).disk.journal.values().map(|entry| entry.certified.batch.claims().len());
    assert_eq!(batches.filter(|claims| *claims > 1).sum::<usize>(), 70);
    assert_eq!(sim.status(0).interfold.map(|status| (status.to_check, status.signed)), Some((0, 0)));
}

#[test]
fn committees_are_certified_through_loss_crashes_and_a_liar() {
    for_each_seed(0..9, |seed| {
        let mut sim = Sim::new(seed, 4);
        sim.corrupt(3, Lie::ALL[seed as usize % Lie::ALL.len()]);
        let (loss, errors, crashes) = (sim.rng.random_range(0.0..0.6), sim.rng.random_range(0.0..0.3), 0.05);
        sim.weather = Weather { loss, duplication: 0.2, longest_delay: 2000, longest_work: 500, errors, crashes };
        let (mut right, mut wrong) = (Vec::new(), Vec::new());
        for _ in 0..8 {
            if sim.chance(0.25) {
                wrong.push(sim.interfold.seat_a_loser());
            }
            right.push(sim.interfold.form_committee());
            sim.interfold.reach_finality();
            sim.run_for(secs(2));
        }
        sim.weather = Weather::CALM;
        sim.run_for(secs(30));
        right.iter().for_each(|&e3_id| assert_eq!(sim.holders(key(e3_id)), [0, 1, 2]));
        wrong.iter().for_each(|&e3_id| assert_eq!(sim.rulings(e3_id, true), [0, 1, 2]));
    });
}
