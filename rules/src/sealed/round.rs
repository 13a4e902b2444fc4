//! A sealed round, read into Necter's terms.

use alloy_primitives::{B256, keccak256};
use bytes::Bytes;
use quorate_proto::{
    ClaimKey, Malformed, Version, field,
    sealed::{self, round::Route},
    to_bytes,
};
use serde::{Deserialize, Serialize};

use crate::necter::{
    canon::{Canonical, MAX_INTEGER},
    consensus::is_function_name,
    execution::ExecRound,
    keys::Nonce,
    receipt::Receipt,
    round_id::RoundId,
    task::{MAX_GAS_LIMIT, MAX_INPUT_BYTES, Task},
    vote::Ballot,
};

/// A committee has 47 positions at most, and two votes prove that a member equivocated.
const MAX_OFFERS: usize = 47;
const MAX_VOTES: usize = 2 * MAX_OFFERS;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Slot {
    pub project_id: B256,
    pub epoch: u64,
    pub seq: u32,
}

impl Slot {
    pub fn key(&self) -> ClaimKey {
        ClaimKey::round(self.project_id, self.epoch, self.seq.into())
    }
}

/// Necter's states of a round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoundState {
    Pending,
    CommitteeAgreed,
    Escalated,
    Finalized,
    Failed,
    Fallback,
}

/// All that it takes to execute a round's task.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub module_address: B256,
    pub function: String,
    pub input: Bytes,
    pub gas_limit: u64,
}

#[derive(Debug, Clone)]
pub struct SealedRound<'a> {
    pub slot: Slot,
    pub round_id: RoundId,
    pub issued_at: u64,
    pub job: Job,
    pub form: Form<'a>,
}

#[derive(Debug, Clone)]
pub enum Form<'a> {
    Committee { task: Task, transcript: &'a sealed::Committee },
    Fallback(ExecRound),
}

impl<'a> SealedRound<'a> {
    pub fn read(project_id: B256, epoch: u64, round: &'a sealed::Round) -> Result<Self, Malformed> {
        let sealed::Round { seq, gas_limit, issued_at, .. } = *round;
        let require =
            |holds: bool, what: &str| holds.then_some(()).ok_or_else(|| Malformed(format!("round {seq} {what}")));
        require(is_function_name(&round.function), "has no valid function name")?;
        require((1..=MAX_GAS_LIMIT).contains(&gas_limit), "has a gas limit outside 1..10^10")?;
        require(round.input.len() <= MAX_INPUT_BYTES, "has an input over 1 MiB")?;
        require(epoch.max(issued_at) <= MAX_INTEGER, "has a time beyond 2^53-1")?;
        let module_address = field("module_address", &round.module_address)?;
        let (function, input_hash) = (round.function.clone(), keccak256(&round.input));
        let job = Job { module_address, function: function.clone(), input: round.input.clone(), gas_limit };
        let (round_id, form) = match &round.route {
            Some(Route::Committee(transcript)) => {
                let bounded = transcript.offers.len() <= MAX_OFFERS && transcript.votes.len() <= MAX_VOTES;
                require(bounded, "has more offers or votes than a committee can give")?;
                let task = Task {
                    consensus_hash: field("consensus_hash", &transcript.consensus_hash)?,
                    set_hash: field("set_hash", &transcript.set_hash)?,
                    seq: seq.into(),
                    v: Version,
                    epoch,
                    function,
                    gas_limit,
                    input_hash,
                    issued_at,
                    module_address,
                    project_id,
                };
                (task.round_id(), Form::Committee { task, transcript })
            }
            Some(Route::FallbackNonce(nonce)) => {
                let nonce = Nonce(field("fallback_nonce", nonce)?);
                let round = ExecRound { function, gas_limit, input_hash, issued_at, module_address, nonce };
                (round.round_id(), Form::Fallback(round))
            }
            None => return Err(Malformed(format!("round {seq} is neither a committee's nor a fallback"))),
        };
        Ok(Self { slot: Slot { project_id, epoch, seq }, round_id, issued_at, job, form })
    }
}

/// The votes as sealed, less those that are malformed. None has been checked.
pub fn ballots(task: &Task, transcript: &sealed::Committee) -> Vec<Ballot> {
    let mut ballots: Vec<Ballot> = Vec::with_capacity(transcript.votes.len());
    for vote in &transcript.votes {
        ballots.extend(read_vote(task, vote, ballots.last()).ok());
    }
    ballots
}

fn read_vote(task: &Task, vote: &sealed::Vote, previous: Option<&Ballot>) -> Result<Ballot, Malformed> {
    let receipt = Receipt {
        events_hash: field("events_hash", &vote.events_hash)?,
        function: task.function.clone(),
        gas_used: vote.gas_used,
        input_hash: task.input_hash,
        module_address: task.module_address,
        output_hash: field("output_hash", &vote.output_hash)?,
        success: vote.success,
        v: Version,
    };
    Ok(Ballot {
        position: vote.position,
        public_key: field("public_key", &vote.public_key)?,
        payout_address: field("payout_address", &vote.payout_address)?.into(),
        // Members mostly agree, so one hash serves them all.
        receipt_hash: previous
            .filter(|other| other.receipt == receipt)
            .map_or_else(|| receipt.hash(), |o| o.receipt_hash),
        receipt,
        signature: field("signature", &vote.signature)?,
        round_signature: field("round_signature", &vote.round_signature)?,
    })
}

pub fn write_vote(ballot: &Ballot) -> sealed::Vote {
    sealed::Vote {
        position: ballot.position,
        public_key: to_bytes(ballot.public_key),
        payout_address: to_bytes(ballot.payout_address),
        output_hash: to_bytes(ballot.receipt.output_hash),
        events_hash: to_bytes(ballot.receipt.events_hash),
        gas_used: ballot.receipt.gas_used,
        success: ballot.receipt.success,
        signature: to_bytes(ballot.signature),
        round_signature: to_bytes(ballot.round_signature),
    }
}
