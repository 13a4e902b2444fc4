//! The WebSocket between the Hub and a process that hosts miners. The frames are ours: Necter publishes none.

use alloy_primitives::{Address, B256, Bytes};
use quorate_proto::ed25519::{PublicKey, Signature};
use quorate_rules::necter::{round_id::RoundId, task::Task, vote::TaskVote};
use serde::{Deserialize, Serialize};

pub const PATH: &str = "/v1/relay";
/// An input of 1 MiB in hex, or an output of 1 MiB at its longest in JSON.
pub const MAX_FRAME_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromHub {
    Challenge(B256),
    Offer(Seat),
    Lease { seat: Seat, input: Bytes, deadline: u64 },
    Outcome(Told),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromMiner {
    /// Each hosted key, with its signature over the challenge.
    Hello(Vec<(PublicKey, Signature)>),
    Answer {
        round_id: RoundId,
        position: u32,
        accept: bool,
        signature: Signature,
    },
    Vote {
        vote: Box<TaskVote>,
        output: String,
    },
    /// Follows all that an offer or a lease led to, so that the testnet knows when only time can move a round on.
    Done,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seat {
    pub node_key: PublicKey,
    pub position: u32,
    pub payout_address: Address,
    pub task: Task,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Told {
    pub node_key: PublicKey,
    pub round_id: RoundId,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Escalated,
    /// `counted` says whether the miner is among the record's voters.
    Finalized {
        counted: bool,
    },
    Failed,
}

pub fn hello_message(network_id: B256, challenge: B256) -> String {
    format!("quorate-relay-v1\n{network_id}\n{challenge}")
}

pub fn encode(frame: &impl Serialize) -> String {
    serde_json::json!(frame).to_string()
}
