//! Offers, leases and backups in one committee round. The transcript is the whole state, so a restart loses none.

use quorate_proto::{
    ed25519::{self, PublicKey, Signature},
    sealed::{self, Offer, offer::Answer},
    to_bytes,
};
use quorate_rules::{
    necter::{params::PARAMS, round_id::RoundId, task::Task, vote::Ballot},
    sealed::{
        examine::CertifiedEpoch,
        lease::answer_message,
        round::{ballots, write_vote},
    },
};

use crate::relay::Seat;

pub struct Leases {
    pub task: Task,
    pub transcript: sealed::Committee,
    pub deadline: u64,
    /// By position.
    seats: Vec<Seat>,
    primaries: usize,
    lease_secs: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Offered,
    Leased {
        deadline: u64,
    },
    Voted,
    /// Declined, unanswered, or leased with no vote in time.
    Lapsed,
}

impl Leases {
    pub fn new(task: Task, transcript: sealed::Committee, epoch: &CertifiedEpoch) -> Self {
        let (draw, work) = (epoch.roster.draw(task.seq), &epoch.consensus.work);
        let members = epoch.roster.members(&draw).into_iter().zip(0..);
        let seats = members.map(|(entry, position)| Seat {
            node_key: entry.node_key,
            position,
            payout_address: entry.payout_address,
            task: task.clone(),
        });
        let (seats, deadline) = (seats.collect(), task.deadline(work.round_secs));
        Self { task, transcript, deadline, seats, primaries: draw.k_eff, lease_secs: work.lease_secs }
    }

    /// Each seat that has been offered, and where it stands.
    pub fn standings(&self, now: u64) -> impl Iterator<Item = (&Seat, Standing)> {
        self.seats.iter().zip(&self.transcript.offers).map(move |(seat, offer)| {
            let standing = match offer.answer() {
                _ if self.transcript.votes.iter().any(|vote| vote.position == offer.position) => Standing::Voted,
                _ if now >= offer.deadline => Standing::Lapsed,
                Answer::None => Standing::Offered,
                Answer::Accepted => Standing::Leased { deadline: offer.deadline },
                Answer::Declined => Standing::Lapsed,
            };
            (seat, standing)
        })
    }

    /// Offers seats in order until as many are live as there are primaries. Returns those to be told.
    pub fn fill(&mut self, now: u64, is_online: impl Fn(&PublicKey) -> bool) -> Vec<Seat> {
        let mut offered = Vec::new();
        while self.needs_offer(now) {
            let seat = &self.seats[self.transcript.offers.len()];
            let open_for = if is_online(&seat.node_key) { PARAMS.accept_secs } else { 0 };
            let deadline = self.deadline.min(now + open_for);
            self.transcript.offers.push(Offer {
                position: seat.position,
                offered_at: now,
                deadline,
                ..Offer::default()
            });
            offered.extend((open_for > 0).then(|| seat.clone()));
        }
        offered
    }

    /// Records a signed answer to an open offer, and returns the seat with where it now stands.
    pub fn answer(
        &mut self,
        now: u64,
        round_id: &RoundId,
        position: u32,
        answer: Answer,
        signature: Signature,
    ) -> Option<(Seat, Standing)> {
        let index = position as usize;
        let (seat, _) = self.standings(now).nth(index).filter(|(_, standing)| *standing == Standing::Offered)?;
        ed25519::verify(&seat.node_key, answer_message(round_id, answer), &signature).then_some(())?;
        let offer = &mut self.transcript.offers[index];
        (offer.answer, offer.signature) = (answer.into(), to_bytes(signature));
        if answer == Answer::Accepted {
            offer.deadline = self.deadline.min(now + self.lease_secs);
        }
        self.standings(now).nth(index).map(|(seat, standing)| (seat.clone(), standing))
    }

    /// Records an authentic ballot of this task if its lease is running. A second receipt is kept as proof.
    pub fn vote(&mut self, now: u64, ballot: &Ballot) -> bool {
        let index = ballot.position as usize;
        let leased = self
            .transcript
            .offers
            .get(index)
            .is_some_and(|offer| offer.answer() == Answer::Accepted && now < offer.deadline);
        let seated = |seat: &Seat| (seat.node_key, seat.payout_address) == (ballot.public_key, ballot.payout_address);
        let earlier: Vec<_> = self.ballots().into_iter().filter(|cast| cast.position == ballot.position).collect();
        let is_new = earlier.len() < 2 && earlier.iter().all(|cast| cast.receipt_hash != ballot.receipt_hash);
        let counts = leased && self.seats.get(index).is_some_and(seated) && is_new;
        self.transcript.votes.extend(counts.then(|| write_vote(ballot)));
        counts
    }

    pub fn ballots(&self) -> Vec<Ballot> {
        ballots(&self.task, &self.transcript)
    }

    pub fn leaseholders(&self) -> Vec<PublicKey> {
        let offers = self.seats.iter().zip(&self.transcript.offers);
        offers.filter(|(_, offer)| offer.answer() == Answer::Accepted).map(|(seat, _)| seat.node_key).collect()
    }

    pub fn is_finished(&self, now: u64) -> bool {
        !self.needs_offer(now)
            && self.standings(now).all(|(_, standing)| matches!(standing, Standing::Voted | Standing::Lapsed))
    }

    fn needs_offer(&self, now: u64) -> bool {
        let live = self.standings(now).filter(|(_, standing)| *standing != Standing::Lapsed).count();
        live < self.primaries && self.transcript.offers.len() < self.seats.len() && now < self.deadline
    }
}
