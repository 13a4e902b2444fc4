//! A signing log as a file.

use alloy_primitives::B256;
use quorate_proto::{Claim, ClaimKey, Kind, Version, bls::PublicKeyBytes};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct History {
    pub v: Version<1>,
    pub bls_public_key: PublicKeyBytes,
    pub network_id: B256,
    /// Only if the log stopped signing for this file, which is then its whole history.
    #[serde(rename = "move")]
    pub moved: Option<Move>,
    /// No claim with an earlier `at` may be signed.
    pub floor: u64,
    /// Subjects for which no digest may be signed.
    pub barred: Vec<Subject>,
    pub signed: Vec<Claim>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Move {
    /// Counts this key's moves, so that a log can tell a history that comes back from the one that it sent.
    pub number: u64,
    /// Wall time.
    pub at: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subject {
    pub kind: Kind,
    pub subject: B256,
}

impl From<Subject> for ClaimKey {
    fn from(Subject { kind, subject }: Subject) -> Self {
        Self { kind, subject }
    }
}
