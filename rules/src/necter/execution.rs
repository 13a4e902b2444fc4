//! Execution rounds, which validators run themselves. We use them as the fallback for a task with no committee.

use alloy_primitives::{Address, B256};
use quorate_proto::{
    Version,
    ed25519::{self, NodeKey, PublicKey, Signature},
};
use serde::{Deserialize, Serialize};

use super::{
    canon::Canonical,
    keys::{Endorsement, Nonce, Purpose, node_id, round_message},
    receipt::Receipt,
    round_id::RoundId,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ExecRound {
    pub function: String,
    pub gas_limit: u64,
    pub input_hash: B256,
    pub issued_at: u64,
    pub module_address: B256,
    pub nonce: Nonce,
}

/// What a round's id hashes.
#[derive(Serialize)]
pub struct VersionedRound<'a> {
    #[serde(flatten)]
    round: &'a ExecRound,
    v: Version<1>,
}

/// How a call changed one stateful module.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct StateChange {
    pub module_address: B256,
    pub post_root: B256,
    pub post_seq: u64,
    pub pre_root: B256,
    pub pre_seq: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ExecVote {
    pub kind: String,
    pub node_id: String,
    pub payout_address: Option<Address>,
    pub public_key: PublicKey,
    pub receipt: Receipt,
    pub receipt_hash: B256,
    pub round: ExecRound,
    pub round_id: RoundId,
    #[schemars(with = "quorate_proto::schema::Hex<64>")]
    pub round_signature: Signature,
    #[schemars(with = "quorate_proto::schema::Hex<64>")]
    pub signature: Signature,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub state: Vec<StateChange>,
}

impl Canonical for VersionedRound<'_> {}
impl Canonical for StateChange {}

impl ExecRound {
    pub fn versioned(&self) -> VersionedRound<'_> {
        VersionedRound { round: self, v: Version }
    }

    pub fn round_id(&self) -> RoundId {
        RoundId::Exec(self.versioned().hash())
    }

    pub fn vote(
        self,
        key: &NodeKey,
        receipt: Receipt,
        payout_address: Option<Address>,
        state: Vec<StateChange>,
    ) -> ExecVote {
        let (round_id, receipt_hash) = (self.round_id(), receipt.hash());
        ExecVote {
            kind: "execution".into(),
            node_id: node_id(&key.public_key()),
            payout_address,
            public_key: key.public_key(),
            receipt,
            receipt_hash,
            round: self,
            round_id,
            round_signature: key.sign(exec_round_message(&round_id, receipt_hash, payout_address, &state)),
            signature: key.sign(Purpose::Receipt.message(receipt_hash)),
            state,
        }
    }
}

pub fn exec_round_message(
    round_id: &RoundId,
    receipt_hash: B256,
    payout: Option<Address>,
    state: &[StateChange],
) -> String {
    round_message("execution", round_id, receipt_hash, payout, (!state.is_empty()).then(|| state.hash()))
}

impl ExecVote {
    pub fn counts(&self, validators: &[PublicKey]) -> bool {
        let endorsement =
            Endorsement { node_id: self.node_id.clone(), public_key: self.public_key, signature: self.signature };
        let message = exec_round_message(&self.round_id, self.receipt_hash, self.payout_address, &self.state);
        self.kind == "execution"
            && (self.round_id, self.receipt_hash) == (self.round.round_id(), self.receipt.hash())
            && endorsement.holds(Purpose::Receipt, self.receipt_hash, validators)
            && ed25519::verify(&self.public_key, message, &self.round_signature)
    }
}
