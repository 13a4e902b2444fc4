//! Carries each round from its first offers to its seal.

use std::collections::BTreeMap;

use alloy_primitives::keccak256;
use anyhow::{Context, Result};
use prost::Message;
use quorate::{
    archive::{Indexed, RoundEntry, epoch_of, slot_key},
    records::json,
};
use quorate_proto::{
    MAX_BATCH_CLAIMS,
    ed25519::Signature,
    sealed::{self, Document, MAX_SEALED_BYTES, Submission, offer::Answer, round::Route},
    to_bytes,
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{round_id::RoundId, vote::TaskVote},
    sealed::round::{Form, SealedRound},
};
use quorate_storage::{Changes, Order};

use super::{
    Hub, State,
    leases::{Leases, Standing},
    links::Links,
    tables::{AWAITED, EPOCH_SUBMISSIONS, NEXT_SEQ, OUTPUTS, UNSEALED},
};
use crate::relay::{FromHub, Seat};

pub struct Unsealed {
    pub entry: RoundEntry,
    /// Its transcript is in `leases` until it is written out.
    round: sealed::Round,
    /// `None` for a fallback round.
    pub leases: Option<Leases>,
}

impl Unsealed {
    pub fn deadline(&self) -> Option<u64> {
        self.leases.as_ref().map(|leases| leases.deadline)
    }

    pub fn is_finished(&self, now: u64) -> bool {
        self.leases.as_ref().is_none_or(|leases| leases.is_finished(now))
    }

    fn to_sealed(&self) -> sealed::Round {
        let transcript = self.leases.as_ref().map(|leases| Route::Committee(leases.transcript.clone()));
        sealed::Round { route: transcript.or(self.round.route.clone()), ..self.round.clone() }
    }

    /// What the seat's miner must act on, if anything.
    fn frame(&self, seat: &Seat, standing: Standing) -> Option<FromHub> {
        match standing {
            Standing::Offered => Some(FromHub::Offer(seat.clone())),
            Standing::Leased { deadline } => {
                Some(FromHub::Lease { seat: seat.clone(), input: self.round.input.clone().into(), deadline })
            }
            Standing::Voted | Standing::Lapsed => None,
        }
    }

    /// Says whether the transcript changed.
    fn fill(&mut self, now: u64, links: &mut Links) -> bool {
        let Some(leases) = &mut self.leases else { return false };
        let before = leases.transcript.offers.len();
        for seat in leases.fill(now, |key| links.is_online(key)) {
            links.send(seat.node_key, FromHub::Offer(seat));
        }
        leases.transcript.offers.len() > before
    }

    fn save<'a>(&self, changes: &'a mut Changes) -> &'a mut Changes {
        let slot = self.entry.slot;
        changes.put(UNSEALED, slot_key(slot), submission(0, slot.into(), vec![self.to_sealed()]).encode_to_vec())
    }
}

fn submission(cursor: u64, epoch: ProjectEpoch, rounds: Vec<sealed::Round>) -> Submission {
    Submission { cursor, project_id: to_bytes(epoch.project_id), epoch: epoch.epoch, rounds }
}

impl Hub {
    pub(super) fn unsealed(&self, epoch: ProjectEpoch, round: sealed::Round) -> Result<Unsealed> {
        let read = SealedRound::read(epoch.project_id, epoch.epoch, &round)?;
        let entry = RoundEntry::new(&read, 0, 0);
        let leases = match read.form {
            Form::Committee { task, transcript } => {
                let valid = self.valid_epoch(epoch)?.context("a committee round has no valid snapshot")?;
                Some(Leases::new(task, transcript.clone(), &valid))
            }
            Form::Fallback(_) => None,
        };
        Ok(Unsealed { entry, round, leases })
    }

    /// Stores a new round together with `changes`, and makes its first offers.
    pub(super) fn open_round(&self, state: &mut State, mut round: Unsealed, changes: &mut Changes) -> Result<()> {
        let slot = round.entry.slot;
        let next_seq = slot.seq.checked_add(1).context("the epoch has no slot left")?;
        changes.put(NEXT_SEQ, ProjectEpoch::from(slot).snapshot_key().subject, json(&next_seq));
        // Miners' answers wait for the lock on the state, and so for this write.
        round.fill(state.now, &mut state.links);
        self.db.write(round.save(changes))?;
        state.unsealed.insert(round.entry.round_id, round);
        Ok(())
    }

    pub(super) fn load_unsealed(&self) -> Result<()> {
        for row in self.db.scan(UNSEALED, &[], None, Order::Ascending) {
            let stored = Submission::decode(row?.1.as_slice())?;
            let epoch = epoch_of(&stored)?;
            for round in stored.rounds {
                let round = self.unsealed(epoch, round)?;
                self.state.lock().unsealed.insert(round.entry.round_id, round);
            }
        }
        Ok(())
    }

    /// Passes each lapsed offer or lease to the next backup.
    pub(super) fn pass_on_lapsed(&self, state: &mut State) -> Result<()> {
        let mut changes = Changes::default();
        for round in state.unsealed.values_mut() {
            if round.fill(state.now, &mut state.links) {
                round.save(&mut changes);
            }
        }
        Ok(self.db.write(&mut changes)?)
    }

    /// Miners that have just connected may have missed what they must act on.
    pub(super) fn resend_to(&self, state: &mut State, host: u64) {
        for round in state.unsealed.values() {
            for (seat, standing) in round.leases.iter().flat_map(|leases| leases.standings(state.now)) {
                if let Some(frame) =
                    round.frame(seat, standing).filter(|_| state.links.host_of(&seat.node_key) == Some(host))
                {
                    state.links.send(seat.node_key, frame);
                }
            }
        }
    }

    pub(super) fn on_answer(
        &self,
        round_id: RoundId,
        position: u32,
        answer: Answer,
        signature: Signature,
    ) -> Result<()> {
        let State { now, unsealed, links, .. } = &mut *self.state.lock();
        if let Some(round) = unsealed.get_mut(&round_id)
            && let Some(leases) = &mut round.leases
            && let Some((seat, standing)) = leases.answer(*now, &round_id, position, answer, signature)
        {
            round.frame(&seat, standing).into_iter().for_each(|lease| links.send(seat.node_key, lease));
            round.fill(*now, links);
            self.db.write(round.save(&mut Changes::default()))?;
        }
        Ok(())
    }

    pub(super) fn on_vote(&self, vote: &TaskVote, output: &str) -> Result<()> {
        let ballot = vote.authenticate()?;
        let State { now, unsealed, .. } = &mut *self.state.lock();
        if let Some(round) = unsealed.get_mut(&vote.round_id)
            && round.leases.as_mut().is_some_and(|leases| leases.vote(*now, &ballot))
        {
            let mut changes = Changes::default();
            if keccak256(output) == ballot.receipt.output_hash {
                changes.put(OUTPUTS, ballot.receipt_hash, json(&output));
            }
            self.db.write(round.save(&mut changes))?;
        }
        Ok(())
    }

    pub(super) fn seal_finished(&self) -> Result<()> {
        let state = &mut *self.state.lock();
        let now = state.now;
        let mut finished: BTreeMap<ProjectEpoch, Vec<Unsealed>> = BTreeMap::new();
        for (_, round) in state.unsealed.extract_if(.., |_, round| round.is_finished(now)) {
            finished.entry(round.entry.slot.into()).or_default().push(round);
        }
        for (epoch, mut rounds) in finished {
            rounds.sort_by_key(|round| round.entry.slot.seq);
            let largest = rounds.iter().map(|round| round.to_sealed().encoded_len()).max().unwrap_or(1);
            for together in rounds.chunks((MAX_SEALED_BYTES / 2 / largest).clamp(1, MAX_BATCH_CLAIMS)) {
                self.seal(state, epoch, together)?;
            }
        }
        Ok(())
    }

    fn seal(&self, state: &mut State, epoch: ProjectEpoch, rounds: &[Unsealed]) -> Result<()> {
        let submission =
            submission(self.archive.next_cursor()?, epoch, rounds.iter().map(Unsealed::to_sealed).collect());
        let Indexed { mut changes, hash, .. } =
            self.archive.index(&submission.seal(self.network_id, &self.sealer), &submission, epoch)?;
        let place = [epoch.rewards_key().subject.as_slice(), &submission.cursor.to_be_bytes()].concat();
        changes.put(EPOCH_SUBMISSIONS, place, json(&hash));
        for round in rounds {
            let awaited = self.await_outcome(state, round)?;
            changes.delete(UNSEALED, slot_key(round.entry.slot)).put(
                AWAITED,
                round.entry.round_id.to_string(),
                json(&awaited),
            );
            state.awaited.insert(round.entry.round_id, awaited);
        }
        // On disk before it can be served, so that no crash makes the Hub seal one cursor twice.
        self.db.write_synced(&mut changes)?;
        self.changed.send_replace(());
        Ok(())
    }
}
