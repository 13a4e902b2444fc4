//! Miners' votes on a task.

use alloy_primitives::{Address, B256};
use quorate_proto::ed25519::{Check, NodeKey, PublicKey, Signature};
use serde::{Deserialize, Serialize};

use super::{
    Code, Invalid,
    canon::Canonical,
    keys::{Purpose, node_id, round_message},
    receipt::Receipt,
    round_id::RoundId,
    task::Task,
};

/// A vote as Necter sends it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TaskVote {
    pub committee: Position,
    pub kind: String,
    pub node_id: String,
    pub payout_address: Address,
    pub public_key: PublicKey,
    pub receipt: Receipt,
    pub receipt_hash: B256,
    pub round_id: RoundId,
    #[schemars(with = "quorate_proto::schema::Hex<64>")]
    pub round_signature: Signature,
    #[schemars(with = "quorate_proto::schema::Hex<64>")]
    pub signature: Signature,
    pub task: Task,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Position {
    pub position: u32,
}

/// A vote apart from its task. `receipt_hash` is known to be the receipt's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ballot {
    /// Unsigned, so a wrong one says nothing about the miner.
    pub position: u32,
    pub public_key: PublicKey,
    pub payout_address: Address,
    pub receipt: Receipt,
    pub receipt_hash: B256,
    pub signature: Signature,
    pub round_signature: Signature,
}

impl Ballot {
    pub fn sign(key: &NodeKey, round_id: &RoundId, position: u32, payout_address: Address, receipt: Receipt) -> Self {
        let receipt_hash = receipt.hash();
        Self {
            position,
            public_key: key.public_key(),
            payout_address,
            receipt,
            receipt_hash,
            signature: key.sign(Purpose::Receipt.message(receipt_hash)),
            round_signature: key.sign(task_round_message(round_id, receipt_hash, payout_address)),
        }
    }

    pub fn to_vote(&self, task: &Task) -> TaskVote {
        TaskVote {
            committee: Position { position: self.position },
            kind: "task".into(),
            node_id: node_id(&self.public_key),
            payout_address: self.payout_address,
            public_key: self.public_key,
            receipt: self.receipt.clone(),
            receipt_hash: self.receipt_hash,
            round_id: task.round_id(),
            round_signature: self.round_signature,
            signature: self.signature,
            task: task.clone(),
        }
    }

    /// Requires the receipt to be one of `task`, and gives the two signatures that must then hold. The first names
    /// no round, so it never counts alone.
    pub fn checks(&self, task: &Task, round_id: &RoundId) -> Result<[Check; 2], Invalid> {
        let Receipt { module_address, ref function, input_hash, gas_used, .. } = self.receipt;
        let same_call =
            (module_address, function, input_hash) == (task.module_address, &task.function, task.input_hash);
        Code::InvalidVote.unless(same_call, "the receipt is for another module, function or input")?;
        Code::InvalidVote.unless(gas_used <= task.gas_limit, "the receipt uses more gas than the task allows")?;
        let round_message = task_round_message(round_id, self.receipt_hash, self.payout_address);
        Ok([
            Check::new(&self.public_key, Purpose::Receipt.message(self.receipt_hash), &self.signature),
            Check::new(&self.public_key, round_message, &self.round_signature),
        ])
    }
}

pub fn task_round_message(round_id: &RoundId, receipt_hash: B256, payout_address: Address) -> String {
    round_message("task", round_id, receipt_hash, Some(payout_address), None)
}

impl TaskVote {
    /// Checks all that needs no snapshot: the ids and hashes, the receipt against the task, and both signatures.
    pub fn authenticate(&self) -> Result<Ballot, Invalid> {
        let ballot = Ballot {
            position: self.committee.position,
            public_key: self.public_key,
            payout_address: self.payout_address,
            receipt: self.receipt.clone(),
            receipt_hash: self.receipt.hash(),
            signature: self.signature,
            round_signature: self.round_signature,
        };
        let recomputes = ballot.to_vote(&self.task) == *self;
        Code::InvalidVote.unless(recomputes, "`kind`, `round_id`, `receipt_hash` or `node_id` does not recompute")?;
        let signed = ballot.checks(&self.task, &self.round_id)?.iter().all(Check::passes);
        Code::InvalidVote.unless(signed, "a signature on the vote does not verify")?;
        Ok(ballot)
    }
}
