//! Compares the snapshot that a validator built with the Hub's proposal.

use alloy_primitives::{B256, keccak256};
use bytes::Bytes;
use serde_json::Value;

use crate::necter::{
    canon::{self, Canonical},
    snapshot::Snapshot,
};

const MAX_DIFFERENCES: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comparison {
    /// Our snapshot, in canonical JSON.
    pub body: Bytes,
    pub ours: B256,
    pub proposed: B256,
    /// For people; it decides nothing.
    pub differences: Vec<String>,
}

impl Comparison {
    pub fn new(snapshot: &Snapshot, proposed: B256) -> Self {
        let body = Bytes::from(snapshot.canonical());
        Self { ours: keccak256(&body), body, proposed, differences: Vec::new() }
    }

    pub fn agrees(&self) -> bool {
        self.ours == self.proposed
    }

    /// Names the fields in which the Hub's snapshot differs from ours.
    pub fn explain(&mut self, theirs: &[u8]) {
        let show = |value: Option<Value>| value.map_or("absent".into(), |value| format!("{:.200}", value.to_string()));
        self.differences = match (canon::parse(&self.body), canon::parse(theirs)) {
            (Ok(ours), Ok(theirs)) if canon::encode(&theirs).is_ok_and(|text| keccak256(text) == self.proposed) => {
                let differences = canon::differences(&ours, &theirs, MAX_DIFFERENCES).into_iter();
                differences.map(|d| format!("{}: ours {}, the Hub's {}", d.path, show(d.left), show(d.right))).collect()
            }
            _ => vec!["the Hub serves no snapshot with the hash that it proposed".into()],
        };
    }
}
