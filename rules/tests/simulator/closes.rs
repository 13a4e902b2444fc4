//! The Hub's closes, what a simulated validator does with them, and what their certificates must say.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use alloy_primitives::keccak256;
use bytes::Bytes;
use quorate_proto::{
    Claim, ClaimKey,
    sealed::{Close, Round, Submission},
    to_bytes,
};
use quorate_rules::{
    necter::{canon::Canonical, rewards::Rewards, units::MinerUnits},
    quorum::Derived,
    sealed::{
        body::RoundBody,
        close::{Closed, Closing, Obstacle},
    },
};
use serde_json::json;

use crate::{
    hazards::Hazard,
    project::{CONSENSUS, MINER_COUNT, MINERS, PROJECT_ID, of_epoch, start},
    rounds::Mark,
    sim::Sim,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Paying {
    /// The rounds that are certified by now.
    Honestly,
    AllButOne,
    EveryRound,
}

pub struct SealedClose {
    pub close: Close,
    named: Vec<Rc<Submission>>,
    /// Each slot's key, and its task's input if it is paid.
    slots: Vec<(ClaimKey, Option<Bytes>)>,
    truth: OnceCell<Outcome>,
    /// What a validator derives, by which of the certificates that matter it holds.
    derived: RefCell<BTreeMap<Vec<bool>, Result<Closed, Obstacle>>>,
}

pub struct Outcome {
    /// The rewards and the table.
    pub claims: [Derived; 2],
    table: [i64; MINER_COUNT],
}

impl Sim {
    pub fn close(&mut self, epoch: u64) -> [ClaimKey; 2] {
        self.close_as(epoch, &[Paying::Honestly])
    }

    /// Seals one close for each way of paying, all at one cursor.
    pub fn close_as(&mut self, epoch: u64, ways: &[Paying]) -> [ClaimKey; 2] {
        let sealings = ways.iter().map(|&paying| Rc::new(self.seal_close(epoch, paying))).collect();
        self.hub.closes.push(sealings);
        [of_epoch(epoch).rewards_key(), of_epoch(epoch).reputation_key()]
    }

    /// The sealings of an epoch's first close.
    pub fn closes_of(&self, epoch: u64) -> &[Rc<SealedClose>] {
        self.hub.closes.iter().find(|sealings| sealings[0].close.epoch == epoch).map_or(&[], Vec::as_slice)
    }

    pub fn derive_close(&self, me: u32, cursor: u64) -> Result<Closed, Obstacle> {
        let disk = &self.node(me).disk;
        let SealedClose { close, named, slots, derived, .. } = &*disk.closes[&cursor];
        if disk.first_closes[&close.epoch] != cursor {
            return Err(Obstacle::Invalid("the epoch has been closed before".into()));
        }
        let (epoch, held) = (of_epoch(close.epoch), |key| disk.certified.get(&key));
        let certified = [epoch.rewards_key(), epoch.reputation_key()].into_iter().filter_map(held);
        let certified: Vec<Claim> = certified.map(|held| held.claim).collect();
        if certified.len() == 2 {
            return Ok(Closed::default());
        }
        let table = close.reputation_epoch.map(|of| held(of_epoch(of).reputation_key()).ok_or("no table"));
        let table = table.transpose().map_err(|lack| Obstacle::Lacking(lack.into()))?;
        let snapshot = self.certified_epoch(me, close.epoch);
        let derive = || {
            let mut closing = Closing::new(close)?;
            let read = |held: &Derived| serde_json::from_slice::<RoundBody>(&held.body).unwrap();
            for submission in named {
                closing.add(submission, snapshot, |key| Ok::<_, Obstacle>(held(key).map(read)))?;
            }
            let table = table.map(|table| serde_json::from_slice(&table.body).unwrap()).unwrap_or_default();
            Ok(closing.finish(1, &CONSENSUS, table))
        };
        let holds = slots.iter().map(|(key, _)| disk.holds(*key)).chain([snapshot.is_some()]).collect();
        derived.borrow_mut().entry(holds).or_insert_with(derive).clone()?.without(&certified)
    }

    /// `None` while a round that it pays has no certificate for its task.
    pub fn outcome<'a>(&self, sealed: &'a SealedClose) -> Option<&'a Outcome> {
        if sealed.truth.get().is_none() {
            _ = sealed.truth.set(self.work_out(sealed)?);
        }
        sealed.truth.get()
    }

    /// Where it sealed a submission twice, it names the one with more certified tasks.
    fn seal_close(&mut self, epoch: u64, paying: Paying) -> SealedClose {
        let key = |round: &Round| of_epoch(epoch).slot(round.seq).key();
        let is_certified = |round: &Round| self.marks(key(round), &round.input).is_some();
        let certified = |submission: &&Rc<Submission>| submission.rounds.iter().filter(|r| is_certified(r)).count();
        let ours = self.hub.submissions.iter().filter(|sealings| sealings[0].epoch == epoch);
        let named: Vec<_> = ours.filter_map(|sealings| sealings.iter().max_by_key(certified).cloned()).collect();
        let (mut slots, mut hazard) = (BTreeMap::new(), None);
        for round in named.iter().flat_map(|submission| &submission.rounds) {
            slots.entry(round.seq).or_insert_with(|| {
                let is_paid = match (paying, is_certified(round)) {
                    (Paying::AllButOne, true) => hazard.replace(Hazard::HubLeavesARoundUnpaid).is_some(),
                    (Paying::EveryRound, false) => {
                        hazard = Some(Hazard::HubPaysWithoutACertificate);
                        true
                    }
                    (_, is_certified) => is_certified,
                };
                (key(round), is_paid.then(|| round.input.clone()))
            });
        }
        let has_table = |&of: &u64| of < epoch && self.referee.certified.contains_key(&of_epoch(of).reputation_key());
        let close = Close {
            cursor: self.hub.closes.len() as u64,
            project_id: to_bytes(PROJECT_ID),
            epoch,
            submissions: Bytes::new(),
            next_submission: self.hub.submissions.len() as u64,
            unpaid: slots.iter().filter(|(_, (_, paid))| paid.is_none()).map(|(&seq, _)| seq).collect(),
            reputation_epoch: self.hub.closes.iter().map(|sealings| sealings[0].close.epoch).rfind(has_table),
        };
        hazard.into_iter().for_each(|hazard| self.hazards.met(hazard));
        let (truth, derived) = Default::default();
        SealedClose { close, named, slots: slots.into_values().collect(), truth, derived }
    }

    /// How a slot's certificate marks each miner, if it is for this task.
    fn marks(&self, key: ClaimKey, input: &Bytes) -> Option<&[(usize, Mark)]> {
        Some(&self.hub.scripts[input].endings.get(&self.referee.certified.get(&key)?.digest)?.marks)
    }

    /// From how each round was made, with none of the validators' closing code.
    fn work_out(&self, SealedClose { close, slots, .. }: &SealedClose) -> Option<Outcome> {
        let mut marks = [[0_i64; 3]; MINER_COUNT];
        for (key, input) in slots.iter().filter_map(|(key, paid)| Some((*key, paid.as_ref()?))) {
            self.marks(key, input)?.iter().for_each(|&(miner, mark)| marks[miner][mark as usize] += 1);
        }
        let mut table = close.reputation_epoch.map_or([5000; MINER_COUNT], |base| {
            let certified = self.referee.certified[&of_epoch(base).reputation_key()];
            let mut outcomes = self.closes_of(base).iter().filter_map(|sealed| sealed.truth.get());
            outcomes.find(|outcome| outcome.claims[1].claim == certified).unwrap().table
        });
        for (reputation, marks) in table.iter_mut().zip(marks) {
            let count = |mark: Mark| marks[mark as usize];
            let change = 25 * count(Mark::Agreed).min(40) - 150 * count(Mark::Missed) - 2500 * count(Mark::Invalid);
            *reputation = (*reputation + change).clamp(1000, 10_000);
        }
        let changed: BTreeMap<_, _> =
            MINERS.iter().map(|miner| miner.subscription_id).zip(table).filter(|row| row.1 != 5000).collect();
        let rows: Vec<_> =
            changed.iter().map(|(id, reputation)| json!({"reputation": reputation, "subscription_id": id})).collect();
        let earned = MINERS
            .iter()
            .zip(marks)
            .map(|(miner, marks)| MinerUnits { miner: miner.binding.owner, units: marks[0] as u64 });
        let mut earned: Vec<_> = earned.filter(|row| row.units > 0).collect();
        earned.sort_by_key(|row| row.miner);
        let (epoch, rewards) = (of_epoch(close.epoch), Rewards::new(1, PROJECT_ID, close.epoch, &CONSENSUS, &earned));
        let bodies =
            [(epoch.rewards_key(), rewards.canonical()), (epoch.reputation_key(), json!(rows).to_string().into())];
        let derived = |(key, body): (ClaimKey, Vec<u8>)| Derived {
            claim: key.claim(start(close.epoch), keccak256(&body)),
            body: body.into(),
        };
        Some(Outcome { claims: bodies.map(derived), table })
    }
}
