//! Redraws, verifies and tallies sealed rounds. The result depends on sealed bytes and certified facts alone, so
//! every honest validator reaches the same one.

use quorate_proto::ed25519;

use super::{
    body::RoundBody,
    counting::Counting,
    round::{Form, Job, SealedRound},
};
use crate::necter::{
    Invalid, consensus::Consensus, epoch::EpochLength, execution::ExecRound, finality::Finality, receipt::Receipt,
    roster::Roster, tally::Tally, task::Task,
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
    let (mut checks, mut countings) = (Vec::new(), Vec::new());
    for round in rounds {
        countings.push(match (&round.form, epoch) {
            (Form::Committee { task, transcript }, Some(epoch)) => {
                Some(Counting::new(&round.round_id, task, transcript, epoch, |_| true, &mut checks))
            }
            _ => None,
        });
    }
    let holds = ed25519::verify_each(&checks);
    let verdict = |(round, counting): (&SealedRound, Option<Result<Counting, Invalid>>)| {
        let hearing = match (&round.form, counting) {
            _ if epoch_length.epoch_at(round.issued_at) != round.slot.epoch => {
                return Verdict::Invalid("`issued_at` is outside the epoch".into());
            }
            (Form::Fallback(round), _) => Hearing::Fallback(round.clone()),
            (_, None) => return Verdict::NeedsSnapshot,
            (_, Some(Err(invalid))) => return Verdict::Invalid(invalid.reason),
            (_, Some(Ok(counting))) => Hearing::Committee {
                tally: counting.poll.tally(counting.valid_ballots(&holds)),
                deadline: counting.deadline,
                task: counting.task.clone(),
            },
        };
        Verdict::Valid(Box::new(Case { job: round.job.clone(), hearing }))
    };
    rounds.iter().zip(countings).map(verdict).collect()
}
