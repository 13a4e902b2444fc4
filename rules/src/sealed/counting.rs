//! Queues the signatures of a committee round, so that those of many rounds are checked together.

use std::ops::Range;

use quorate_proto::{
    ed25519::{Check, PublicKey},
    sealed::{self, offer::Answer},
};

use super::{examine::CertifiedEpoch, lease::answer_message, round::ballots};
use crate::necter::{Invalid, round_id::RoundId, tally::Poll, task::Task, vote::Ballot};

pub(super) struct Counting<'a> {
    pub task: &'a Task,
    pub deadline: u64,
    pub poll: Poll<'a>,
    /// Each with the checks that it stands on: its lease and its own two signatures.
    ballots: Vec<(Ballot, Range<usize>)>,
}

impl<'a> Counting<'a> {
    /// Adds to `checks` what the ballots of the `wanted` keys stand on.
    pub fn new(
        round_id: &RoundId,
        task: &'a Task,
        transcript: &sealed::Committee,
        epoch: &'a CertifiedEpoch,
        wanted: impl Fn(&PublicKey) -> bool,
        checks: &mut Vec<Check>,
    ) -> Result<Self, Invalid> {
        let CertifiedEpoch { roster, consensus } = epoch;
        task.validate(consensus, roster.snapshot.consensus_hash, roster.set_hash)?;
        let poll = Poll::new(roster, task)?;
        let acceptance = answer_message(round_id, Answer::Accepted);
        let queue = |ballot: Ballot| {
            poll.check_seat(&ballot).ok()?;
            let offer = offer_at(transcript, ballot.position).filter(|offer| offer.answer() == Answer::Accepted)?;
            let lease = Check::new(&ballot.public_key, &acceptance, &offer.signature.as_ref().try_into().ok()?);
            let signatures = ballot.checks(task, round_id).ok()?;
            let first = checks.len();
            checks.push(lease);
            checks.extend(signatures);
            Some((ballot, first..checks.len()))
        };
        let cast = ballots(task, transcript).into_iter().filter(|ballot| wanted(&ballot.public_key));
        let ballots = cast.filter_map(queue).collect();
        Ok(Self { task, deadline: task.deadline(consensus.work.round_secs), poll, ballots })
    }

    /// `holds` has the result of each check.
    pub fn valid_ballots(&self, holds: &[bool]) -> impl Iterator<Item = &Ballot> {
        self.ballots.iter().filter(|(_, checks)| !holds[checks.clone()].contains(&false)).map(|(ballot, _)| ballot)
    }
}

/// The one offer that counts for a position: the first that was accepted, or else the first.
pub(super) fn offer_at(transcript: &sealed::Committee, position: u32) -> Option<&sealed::Offer> {
    let offers = transcript.offers.iter().filter(|offer| offer.position == position);
    offers.min_by_key(|offer| offer.answer() != Answer::Accepted)
}
