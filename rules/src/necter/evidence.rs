//! Evidence against a miner.

use alloy_primitives::B256;
use quorate_proto::{Version, ed25519::PublicKey};
use serde::{Deserialize, Serialize};

use super::{
    Code, Invalid,
    canon::Canonical,
    consensus::Slashing,
    finality::{FinalityVote, finalized},
    params::PARAMS,
    round_id::RoundId,
    vote::TaskVote,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Evidence {
    pub consensus_hash: B256,
    pub epoch: u64,
    pub kind: Offence,
    pub node_key: PublicKey,
    pub project_id: B256,
    pub proof: Proof,
    pub round_id: RoundId,
    /// Can be checked only against the snapshot.
    pub subscription_id: B256,
    pub v: Version<1>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Offence {
    Equivocation,
    InvalidResult,
    /// Necter publishes no proof for it, so no such evidence holds.
    MissedSla,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Proof {
    TwoVotes { first: Box<TaskVote>, second: Box<TaskVote> },
    Overruled { finality: Vec<FinalityVote>, vote: Box<TaskVote> },
}

impl Canonical for Evidence {}

impl Offence {
    /// The share of the bond that it costs, in basis points.
    pub fn slash_bp(self, project: Slashing) -> u64 {
        match self {
            Self::Equivocation => PARAMS.slash_equivocation_bp,
            Self::InvalidResult => project.invalid_result,
            Self::MissedSla => project.missed_sla,
        }
    }
}

impl Evidence {
    pub fn equivocation(subscription_id: B256, mut votes: [TaskVote; 2]) -> Self {
        votes.sort_by_key(|vote| vote.receipt_hash);
        let [first, second] = votes.map(Box::new);
        Self::against(&first.clone(), subscription_id, Offence::Equivocation, Proof::TwoVotes { first, second })
    }

    pub fn invalid_result(subscription_id: B256, vote: &TaskVote, mut finality: Vec<FinalityVote>) -> Self {
        finality.sort_by_key(|vote| vote.public_key);
        Self::against(
            vote,
            subscription_id,
            Offence::InvalidResult,
            Proof::Overruled { finality, vote: vote.clone().into() },
        )
    }

    fn against(vote: &TaskVote, subscription_id: B256, kind: Offence, proof: Proof) -> Self {
        let (task, node_key, round_id) = (&vote.task, vote.public_key, vote.round_id);
        let (consensus_hash, epoch, project_id) = (task.consensus_hash, task.epoch, task.project_id);
        Self { consensus_hash, epoch, kind, node_key, project_id, proof, round_id, subscription_id, v: Version }
    }

    /// Of the task, which lies in the epoch.
    pub fn issued_at(&self) -> u64 {
        let (Proof::TwoVotes { first: vote, .. } | Proof::Overruled { vote, .. }) = &self.proof;
        vote.task.issued_at
    }

    /// One offence can have many evidence hashes, but has one of these.
    pub fn offence_key(&self) -> (Offence, RoundId, PublicKey) {
        (self.kind, self.round_id, self.node_key)
    }

    pub fn verify(&self, validators: &[PublicKey]) -> Result<(), Invalid> {
        let refuse = Code::InvalidEvidence;
        match (self.kind, &self.proof) {
            (Offence::Equivocation, Proof::TwoVotes { first, second }) => {
                self.check_vote(first)?;
                self.check_vote(second)?;
                refuse.unless(first.receipt_hash != second.receipt_hash, "the two votes agree")
            }
            (Offence::InvalidResult, Proof::Overruled { finality, vote }) => {
                self.check_vote(vote)?;
                let record =
                    finalized(finality, validators).ok_or_else(|| refuse.because("no quorum signed a record"))?;
                let same_round =
                    (record.round_id, record.project_id, record.epoch) == (self.round_id, self.project_id, self.epoch);
                refuse.unless(same_round, "the record is of another round")?;
                refuse.unless(record.audited, "the round was not audited")?;
                refuse.unless(vote.receipt_hash != record.receipt_hash, "the vote agrees with the audit")
            }
            _ => Err(refuse.because("the proof does not fit the kind")),
        }
    }

    fn check_vote(&self, vote: &TaskVote) -> Result<(), Invalid> {
        vote.authenticate().map_err(|invalid| Code::InvalidEvidence.because(invalid))?;
        let task = &vote.task;
        let matches = (vote.public_key, vote.round_id, task.project_id, task.epoch, task.consensus_hash)
            == (self.node_key, self.round_id, self.project_id, self.epoch, self.consensus_hash);
        Code::InvalidEvidence.unless(matches, "a vote is by another key or of another round")
    }
}
