//! Redraws, verifies and tallies sealed rounds. The result depends on sealed bytes and certified facts alone, so
//! every honest validator reaches the same one.

use std::ops::Range;

use quorate_proto::{
    ed25519::{self, Check},
    sealed::{self, offer::Answer},
};

use super::{
    body::RoundBody,
    lease::answer_message,
    round::{Form, Job, SealedRound, ballots},
};
use crate::necter::{
    Invalid,
    consensus::Consensus,
    epoch::EpochLength,
    execution::ExecRound,
    finality::Finality,
    receipt::Receipt,
    roster::Roster,
    tally::{Poll, Tally},
    task::Task,
    vote::Ballot,
};

/// A certified snapshot with the consensus object that it names.
#[derive(Debug, Clone)]
pub struct CertifiedEpoch {
    pub roster: Roster,
    pub consensus: Consensus,
}

#[derive(Debug, Clone)]
pub enum Verdict {
    /// Its certificate is held already.
    Certified,
    NeedsSnapshot,
    Invalid(String),
    Valid(Box<Case>),
}

/// A valid round, with all that its claim needs besides an execution.
#[derive(Debug, Clone)]
pub struct Case {
    pub job: Job,
    pub hearing: Hearing,
}

#[derive(Debug, Clone)]
pub enum Hearing {
    Committee { task: Task, tally: Tally, deadline: u64 },
    Fallback(ExecRound),
}

impl Case {
    /// `None` if the round needs an execution and has none.
    pub fn body(&self, executed: Option<Receipt>) -> Option<RoundBody> {
        match &self.hearing {
            Hearing::Committee { task, tally, .. } => {
                Finality::new(task, tally, executed.as_ref()).ok().map(RoundBody::Committee)
            }
            Hearing::Fallback(round) => Some(RoundBody::Fallback { receipt: executed?, round: round.clone() }),
        }
    }
}

/// One verdict for each round. All their signatures are checked together.
pub fn examine(rounds: &[SealedRound], epoch_length: EpochLength, epoch: Option<&CertifiedEpoch>) -> Vec<Verdict> {
    let mut checks = Vec::new();
    let mut prepare = |round| Some(Counting::prepare(round, epoch?, &mut checks)).and_then(Result::transpose);
    let countings: Vec<_> = rounds.iter().map(&mut prepare).collect();
    let holds = ed25519::verify_each(&checks);
    let verdict = |(round, counting): (&SealedRound, Option<Result<Counting, Invalid>>)| {
        let hearing = match (&round.form, counting) {
            _ if epoch_length.epoch_at(round.issued_at) != round.slot.epoch => {
                return Verdict::Invalid("`issued_at` is outside the epoch".into());
            }
            (Form::Fallback(round), _) => Hearing::Fallback(round.clone()),
            (_, None) => return Verdict::NeedsSnapshot,
            (_, Some(Err(invalid))) => return Verdict::Invalid(invalid.reason),
            (_, Some(Ok(counting))) => counting.finish(&holds),
        };
        Verdict::Valid(Box::new(Case { job: round.job.clone(), hearing }))
    };
    rounds.iter().zip(countings).map(verdict).collect()
}

/// A committee round that waits for its signatures to be checked.
struct Counting<'a> {
    task: &'a Task,
    deadline: u64,
    poll: Poll<'a>,
    /// Each with the checks that it stands on: its lease and its own two signatures.
    ballots: Vec<(Ballot, Range<usize>)>,
}

impl<'a> Counting<'a> {
    /// `None` for a fallback round.
    fn prepare(
        round: &'a SealedRound,
        epoch: &'a CertifiedEpoch,
        checks: &mut Vec<Check>,
    ) -> Result<Option<Self>, Invalid> {
        let Form::Committee { task, transcript } = &round.form else { return Ok(None) };
        let CertifiedEpoch { roster, consensus } = epoch;
        task.validate(consensus, roster.snapshot.consensus_hash, roster.set_hash)?;
        let poll = Poll::new(roster, task)?;
        let acceptance = answer_message(&round.round_id, Answer::Accepted);
        let queue = |ballot: Ballot| {
            poll.check_seat(&ballot).ok()?;
            let lease = Check::new(&ballot.public_key, &acceptance, &acceptance_at(transcript, ballot.position)?);
            let signatures = ballot.checks(task, &round.round_id).ok()?;
            let first = checks.len();
            checks.push(lease);
            checks.extend(signatures);
            Some((ballot, first..checks.len()))
        };
        let ballots = ballots(task, transcript).into_iter().filter_map(queue).collect();
        Ok(Some(Self { task, deadline: task.deadline(consensus.work.round_secs), poll, ballots }))
    }

    fn finish(self, holds: &[bool]) -> Hearing {
        let valid = self.ballots.iter().filter(|(_, checks)| !holds[checks.clone()].contains(&false));
        let tally = self.poll.tally(valid.map(|(ballot, _)| ballot));
        Hearing::Committee { task: self.task.clone(), tally, deadline: self.deadline }
    }
}

fn acceptance_at(transcript: &sealed::Committee, position: u32) -> Option<ed25519::Signature> {
    let offer =
        transcript.offers.iter().find(|offer| offer.position == position && offer.answer() == Answer::Accepted)?;
    offer.signature.as_ref().try_into().ok()
}
