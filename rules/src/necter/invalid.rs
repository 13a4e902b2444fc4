//! Refusals: a stable code for programs, and the cause for people.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    AuditRequired,
    BadSignature,
    InvalidBinding,
    InvalidEvidence,
    InvalidJson,
    InvalidManifest,
    InvalidSlug,
    InvalidSnapshot,
    InvalidTask,
    InvalidVote,
    StaleBinding,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Invalid {
    pub code: Code,
    pub reason: String,
}

impl Code {
    pub fn because(self, reason: impl ToString) -> Invalid {
        Invalid { code: self, reason: reason.to_string() }
    }

    /// Refuses with `reason` unless the condition holds.
    pub fn unless(self, holds: bool, reason: &str) -> Result<(), Invalid> {
        if holds { Ok(()) } else { Err(self.because(reason)) }
    }
}
