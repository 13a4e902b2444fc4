//! The finality record of a committee round, and validators' votes on it.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, B256};
use quorate_proto::{
    Version,
    ed25519::{self, NodeKey, PublicKey, Signature},
    quorum,
};
use serde::{Deserialize, Serialize};

use super::{
    Code, Invalid,
    canon::Canonical,
    keys::{Endorsement, Purpose, node_id, round_message},
    receipt::Receipt,
    round_id::RoundId,
    tally::{Agreed, Tally},
    task::Task,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Finality {
    pub audited: bool,
    pub epoch: u64,
    pub gas_used: u64,
    pub project_id: B256,
    pub receipt_hash: B256,
    pub round_id: RoundId,
    pub set_hash: B256,
    pub v: Version<1>,
    pub voters: Vec<Voter>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Voter {
    pub payout_address: Address,
    pub public_key: PublicKey,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FinalityVote {
    pub finality: Finality,
    pub kind: String,
    pub node_id: String,
    pub public_key: PublicKey,
    pub receipt_hash: B256,
    pub round_id: RoundId,
    #[schemars(with = "quorate_proto::schema::Hex<64>")]
    pub round_signature: Signature,
    #[schemars(with = "quorate_proto::schema::Hex<64>")]
    pub signature: Signature,
}

impl Canonical for Finality {}

impl Finality {
    /// An audit's receipt wins, whatever the committee said.
    pub fn new(task: &Task, tally: &Tally, audit: Option<&Receipt>) -> Result<Self, Invalid> {
        let audited = audit.map(|receipt| Agreed { receipt_hash: receipt.hash(), gas_used: receipt.gas_used });
        let result = audited.or(tally.agreed).ok_or_else(|| Code::AuditRequired.because("the round is contested"))?;
        let agreeing = tally.counted.iter().filter(|(_, voted)| *voted == result.receipt_hash);
        Ok(Self {
            audited: audit.is_some(),
            epoch: task.epoch,
            gas_used: result.gas_used,
            project_id: task.project_id,
            receipt_hash: result.receipt_hash,
            round_id: task.round_id(),
            set_hash: task.set_hash,
            v: Version,
            voters: agreeing.map(|(voter, _)| *voter).collect(),
        })
    }

    pub fn round_message(&self, finality_hash: B256) -> String {
        round_message("finality", &self.round_id, self.receipt_hash, None, Some(finality_hash))
    }

    pub fn sign(self, key: &NodeKey) -> FinalityVote {
        let hash = self.hash();
        let signatures = [key.sign(Purpose::Finality.message(hash)), key.sign(self.round_message(hash))];
        self.signed_by(key.public_key(), signatures)
    }

    pub fn signed_by(self, public_key: PublicKey, [signature, round_signature]: [Signature; 2]) -> FinalityVote {
        FinalityVote {
            kind: "finality".into(),
            node_id: node_id(&public_key),
            public_key,
            receipt_hash: self.receipt_hash,
            round_id: self.round_id,
            round_signature,
            signature,
            finality: self,
        }
    }
}

impl FinalityVote {
    /// The finality hash, if this vote counts.
    pub fn counted_for(&self, validators: &[PublicKey]) -> Option<B256> {
        let (record, hash) = (&self.finality, self.finality.hash());
        let endorsement =
            Endorsement { node_id: self.node_id.clone(), public_key: self.public_key, signature: self.signature };
        let counts = self.kind == "finality"
            && (self.round_id, self.receipt_hash) == (record.round_id, record.receipt_hash)
            && record.voters.is_sorted_by(|a, b| a.public_key < b.public_key)
            && endorsement.holds(Purpose::Finality, hash, validators)
            && ed25519::verify(&self.public_key, record.round_message(hash), &self.round_signature);
        counts.then_some(hash)
    }
}

/// The record that a quorum of validators signed, if any.
pub fn finalized<'a>(votes: &'a [FinalityVote], validators: &[PublicKey]) -> Option<&'a Finality> {
    let mut signers: BTreeMap<B256, BTreeSet<PublicKey>> = BTreeMap::new();
    votes.iter().find_map(|vote| {
        let keys = signers.entry(vote.counted_for(validators)?).or_default();
        keys.insert(vote.public_key);
        (keys.len() >= quorum(validators.len())).then_some(&vote.finality)
    })
}
