//! What each member of a final round did with its seat, from the lease transcript and the certified record.
//!
//! The certificate vouches for the record's voters, so only the other members' signatures are checked.

use quorate_proto::{
    ed25519::{self, Check, PublicKey},
    sealed::{self, offer::Answer},
};

use super::{
    counting::{Counting, offer_at},
    examine::CertifiedEpoch,
    lease::answer_message,
};
use crate::necter::{
    Invalid,
    evidence::Evidence,
    finality::{Finality, FinalityVote},
    round_id::RoundId,
    snapshot::Entry,
    task::Task,
    vote::{Ballot, TaskVote},
};

/// A committee round with the record that was certified for it.
pub struct FinalRound<'a> {
    pub task: &'a Task,
    pub transcript: &'a sealed::Committee,
    pub record: &'a Finality,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Behaviour {
    Agreed,
    Declined,
    /// Also an answer that the miner did not sign.
    Unanswered,
    /// It accepted, and cast no valid vote.
    Missed,
    Equivocated(Box<[TaskVote; 2]>),
    /// It voted against the audit's receipt.
    Overruled(Box<TaskVote>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Deed<'a> {
    pub round_id: RoundId,
    pub member: &'a Entry,
    pub behaviour: Behaviour,
}

impl Deed<'_> {
    /// `finality` is a quorum's votes on the round. Only an overruled vote needs them.
    pub fn evidence(&self, finality: Option<&[FinalityVote]>) -> Option<Evidence> {
        let subscription_id = self.member.subscription_id;
        match &self.behaviour {
            Behaviour::Equivocated(votes) => Some(Evidence::equivocation(subscription_id, *votes.clone())),
            Behaviour::Overruled(vote) => Some(Evidence::invalid_result(subscription_id, vote, finality?.to_vec())),
            _ => None,
        }
    }
}

/// A seat whose member is no voter, and the check of its answer if it has one.
struct Absence<'a> {
    member: &'a Entry,
    answer: Option<(Answer, usize)>,
}

/// One deed for each member who voted or had an offer, for all the rounds together.
pub fn judge<'a>(rounds: &[FinalRound<'a>], epoch: &'a CertifiedEpoch) -> Result<Vec<Deed<'a>>, Invalid> {
    let (mut checks, mut deeds, mut unsettled) = (Vec::new(), Vec::new(), Vec::new());
    for &FinalRound { task, transcript, record } in rounds {
        let is_absent = |key: &PublicKey| record.voters.binary_search_by_key(key, |voter| voter.public_key).is_err();
        let counting = Counting::new(&record.round_id, task, transcript, epoch, is_absent, &mut checks)?;
        let mut absences = Vec::new();
        for (position, member) in (0..).map_while(|position| Some((position, counting.poll.member(position)?))) {
            if !is_absent(&member.node_key) {
                deeds.push(Deed { round_id: record.round_id, member, behaviour: Behaviour::Agreed });
            } else if let Some(offer) = offer_at(transcript, position) {
                let signature = offer.signature.as_ref().try_into().ok().filter(|_| offer.answer() != Answer::None);
                let answer = signature.map(|signature| {
                    let message = answer_message(&record.round_id, offer.answer());
                    checks.push(Check::new(&member.node_key, message, &signature));
                    (offer.answer(), checks.len() - 1)
                });
                absences.push(Absence { member, answer });
            }
        }
        unsettled.extend((!absences.is_empty()).then_some((counting, record, absences)));
    }
    let holds = ed25519::verify_each(&checks);
    for (counting, record, absences) in unsettled {
        for Absence { member, answer } in absences {
            let behaviour = match answer.filter(|&(_, check)| holds[check]) {
                Some((Answer::Accepted, _)) => {
                    let cast = counting.valid_ballots(&holds).filter(|ballot| ballot.public_key == member.node_key);
                    of_leaseholder(cast, counting.task, record)
                }
                Some(_) => Behaviour::Declined,
                None => Behaviour::Unanswered,
            };
            deeds.push(Deed { round_id: record.round_id, member, behaviour });
        }
    }
    Ok(deeds)
}

fn of_leaseholder<'a>(mut cast: impl Iterator<Item = &'a Ballot>, task: &Task, record: &Finality) -> Behaviour {
    let Some(first) = cast.next() else { return Behaviour::Missed };
    match cast.find(|other| other.receipt_hash != first.receipt_hash) {
        Some(second) => Behaviour::Equivocated([first.to_vote(task), second.to_vote(task)].into()),
        None if record.audited && first.receipt_hash != record.receipt_hash => {
            Behaviour::Overruled(first.to_vote(task).into())
        }
        None => Behaviour::Missed,
    }
}
