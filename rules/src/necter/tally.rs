//! Decides which votes count in a round, and whether the committee agreed.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::B256;
use quorate_proto::ed25519::PublicKey;

use super::{
    Code, Invalid,
    finality::Voter,
    roster::Roster,
    snapshot::Entry,
    task::Task,
    vote::{Ballot, TaskVote},
};

/// A task with its drawn committee.
pub struct Poll<'a> {
    task: &'a Task,
    members: Vec<&'a Entry>,
    quorum: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    /// Each counted miner with the receipt hash that it voted for, ascending by key.
    pub counted: Vec<(Voter, B256)>,
    /// Keys that voted for two receipts, ascending. None of their votes count.
    pub equivocators: Vec<PublicKey>,
    /// The committee's result if the round is clean, and `None` if it is contested.
    pub agreed: Option<Agreed>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Agreed {
    pub receipt_hash: B256,
    pub gas_used: u64,
}

impl<'a> Poll<'a> {
    pub fn new(roster: &'a Roster, task: &'a Task) -> Result<Self, Invalid> {
        let snapshot = &roster.snapshot;
        let of_snapshot = (task.set_hash, task.project_id, task.epoch, task.consensus_hash)
            == (roster.set_hash, snapshot.project_id, snapshot.epoch, snapshot.consensus_hash);
        Code::InvalidVote.unless(of_snapshot, "the task is not of this snapshot")?;
        let draw = roster.draw(task.seq);
        Ok(Self { task, members: roster.members(&draw), quorum: draw.quorum })
    }

    pub fn member(&self, position: u32) -> Option<&'a Entry> {
        self.members.get(position as usize).copied()
    }

    pub fn check_seat(&self, ballot: &Ballot) -> Result<(), Invalid> {
        let member = self.member(ballot.position).filter(|member| member.node_key == ballot.public_key);
        let member = member.ok_or_else(|| Code::InvalidVote.because("the draw has another key at that position"))?;
        Code::InvalidVote
            .unless(member.payout_address == ballot.payout_address, "the payout address is not the entry's")
    }

    /// Makes every check of a vote.
    pub fn admit(&self, vote: &TaskVote) -> Result<Ballot, Invalid> {
        Code::InvalidVote.unless(vote.task == *self.task, "the vote is for another task")?;
        let ballot = vote.authenticate()?;
        self.check_seat(&ballot)?;
        Ok(ballot)
    }

    /// Counts ballots that passed every check. A backup's counts like a primary's.
    pub fn tally<'b>(&self, ballots: impl IntoIterator<Item = &'b Ballot>) -> Tally {
        let (mut by_key, mut equivocators) = (BTreeMap::new(), BTreeSet::new());
        for ballot in ballots {
            if by_key.entry(ballot.public_key).or_insert(ballot).receipt_hash != ballot.receipt_hash {
                equivocators.insert(ballot.public_key);
            }
        }
        by_key.retain(|key, _| !equivocators.contains(key));
        let unanimous =
            by_key.values().next().filter(|first| by_key.values().all(|b| b.receipt_hash == first.receipt_hash));
        let clean = unanimous.filter(|_| equivocators.is_empty() && by_key.len() >= self.quorum);
        let voter = |ballot: &Ballot| Voter { payout_address: ballot.payout_address, public_key: ballot.public_key };
        Tally {
            agreed: clean.map(|ballot| Agreed { receipt_hash: ballot.receipt_hash, gas_used: ballot.receipt.gas_used }),
            counted: by_key.values().map(|ballot| (voter(ballot), ballot.receipt_hash)).collect(),
            equivocators: equivocators.into_iter().collect(),
        }
    }
}
