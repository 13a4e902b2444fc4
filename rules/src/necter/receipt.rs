//! The receipt of one execution. Nothing in it names a round, so one receipt can belong to many.

use alloy_primitives::{B256, keccak256};
use quorate_proto::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::canon::{self, Canonical};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Receipt {
    pub events_hash: B256,
    pub function: String,
    pub gas_used: u64,
    pub input_hash: B256,
    pub module_address: B256,
    pub output_hash: B256,
    pub success: bool,
    pub v: Version<1>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// As [`canon::parse`] gives it.
    #[serde(deserialize_with = "canon::deserialize")]
    pub data: Value,
    pub name: String,
}

/// What a call did. A failed call has no output and no events.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effects {
    pub success: bool,
    pub gas_used: u64,
    pub output: String,
    /// In the order of emission.
    pub events: Vec<Event>,
}

impl Canonical for Receipt {}
impl Canonical for Event {}

impl Receipt {
    pub fn new(module_address: B256, function: &str, input: &[u8], effects: &Effects) -> Self {
        Self {
            events_hash: effects.events.hash(),
            function: function.into(),
            gas_used: effects.gas_used,
            input_hash: keccak256(input),
            module_address,
            output_hash: keccak256(&effects.output),
            success: effects.success,
            v: Version,
        }
    }
}
