//! A claim says that `subject` has `digest`. Every certified fact takes this one form.

use std::fmt;

use alloy_primitives::{B256, keccak256};
use serde::{Deserialize, Serialize};

use crate::{Malformed, field, hash_parts, to_bytes, wire, word};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[repr(u8)]
pub enum Kind {
    Snapshot = 1,
    Round = 2,
    Rewards = 3,
    Reputation = 4,
    Validators = 5,
    Interfold = 6,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Snapshot, Self::Round, Self::Rewards, Self::Reputation, Self::Validators, Self::Interfold];

    pub fn from_number(number: u32) -> Result<Self, Malformed> {
        let known = Self::ALL.into_iter().find(|kind| *kind as u32 == number);
        known.ok_or_else(|| Malformed(format!("{number} is not a kind of claim")))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub kind: Kind,
    /// The time that decides which validator set may sign.
    pub at: u64,
    pub subject: B256,
    pub digest: B256,
}

/// What a claim is about. An honest validator signs one digest for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimKey {
    pub kind: Kind,
    pub subject: B256,
}

impl ClaimKey {
    pub fn snapshot(project_id: B256, epoch: u64) -> Self {
        Self { kind: Kind::Snapshot, subject: epoch_subject(project_id, epoch) }
    }

    pub fn round(project_id: B256, epoch: u64, seq: u64) -> Self {
        Self { kind: Kind::Round, subject: round_subject(project_id, epoch, seq) }
    }

    pub fn rewards(project_id: B256, epoch: u64) -> Self {
        Self { kind: Kind::Rewards, subject: epoch_subject(project_id, epoch) }
    }

    pub fn reputation(project_id: B256, epoch: u64) -> Self {
        Self { kind: Kind::Reputation, subject: epoch_subject(project_id, epoch) }
    }

    pub fn claim(self, at: u64, digest: B256) -> Claim {
        Claim { kind: self.kind, at, subject: self.subject, digest }
    }

    pub fn to_bytes(self) -> [u8; 33] {
        let mut bytes = [self.kind as u8; 33];
        bytes[1..].copy_from_slice(self.subject.as_slice());
        bytes
    }
}

impl fmt::Display for ClaimKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.subject)
    }
}

impl Claim {
    pub fn key(&self) -> ClaimKey {
        ClaimKey { kind: self.kind, subject: self.subject }
    }

    /// Hashed twice, so that no leaf can pass for an inner node.
    pub fn leaf(&self) -> B256 {
        keccak256(hash_parts(&[&word(self.kind as u64).0, &word(self.at).0, &self.subject.0, &self.digest.0]))
    }
}

impl From<&Claim> for wire::Claim {
    fn from(claim: &Claim) -> Self {
        Self { kind: claim.kind as u32, at: claim.at, subject: to_bytes(claim.subject), digest: to_bytes(claim.digest) }
    }
}

impl TryFrom<&wire::Claim> for Claim {
    type Error = Malformed;

    fn try_from(claim: &wire::Claim) -> Result<Self, Malformed> {
        Ok(Self {
            kind: Kind::from_number(claim.kind)?,
            at: claim.at,
            subject: field("subject", &claim.subject)?,
            digest: field("digest", &claim.digest)?,
        })
    }
}

pub fn epoch_subject(project_id: B256, epoch: u64) -> B256 {
    hash_parts(&[&project_id.0, &epoch.to_be_bytes()])
}

/// A round's subject is its slot, so two tasks can never be finalized for one slot.
pub fn round_subject(project_id: B256, epoch: u64, seq: u64) -> B256 {
    hash_parts(&[&project_id.0, &epoch.to_be_bytes(), &seq.to_be_bytes()])
}
