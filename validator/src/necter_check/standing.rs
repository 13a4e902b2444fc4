//! Whose rule a mismatch breaks.

use quorate_rules::necter::Invalid;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// In Necter's vectors, documents or client.
    Published,
    /// Quorate's reading, so the Hub may be right.
    Inferred,
}

/// Pieces of the refusals that rest on what Necter has published. Any other counts as inferred, so that a new or
/// reworded rule blames no Hub.
const PUBLISHED: &[&str] = &[
    "does not verify",
    "another network or chain",
    "exact eight lines",
    "unlike its message",
    "takes both signatures",
    "over 65536 entries",
    "`entries` do not strictly ascend",
    "reputation is outside",
    "under the minimum",
    "`issued_at` is outside",
    "does not list the function",
    "another key at that position",
    "payout address is not the entry's",
    "the two votes agree",
    "was not audited",
    "agrees with the audit",
];

impl Standing {
    pub(super) fn of(invalid: &Invalid) -> Self {
        let is_manifest = invalid.code == quorate_rules::necter::Code::InvalidManifest;
        let is_published = is_manifest || PUBLISHED.iter().any(|piece| invalid.reason.contains(piece));
        if is_published { Self::Published } else { Self::Inferred }
    }
}
