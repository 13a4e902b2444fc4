//! Node ids, and the texts that node keys sign.

use std::{collections::BTreeSet, fmt, str::FromStr};

use alloy_primitives::{Address, B128, B256, hex, keccak256};
use quorate_proto::{
    ed25519::{self, NodeKey, PublicKey, Signature},
    quorum,
};
use serde::{Deserialize, Serialize};

use super::round_id::RoundId;

pub fn node_id(key: &PublicKey) -> String {
    format!("ndsr-{}", hex::encode(&keccak256(key)[..8]))
}

/// What a signature over a hash is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Binding,
    Snapshot,
    Receipt,
    Finality,
    Reward,
}

impl Purpose {
    pub fn message(self, hash: B256) -> String {
        let tag = match self {
            Self::Binding => "necter-bind-v1",
            Self::Snapshot => "necter-set-v1",
            Self::Receipt => "necter-receipt-v1",
            Self::Finality => "necter-finality-v1",
            Self::Reward => "necter-reward-v2",
        };
        format!("{tag}:{hash}")
    }
}

/// The text of a vote's `round_signature`.
pub fn round_message(
    kind: &str,
    round_id: &RoundId,
    receipt_hash: B256,
    payout: Option<Address>,
    last_line: Option<B256>,
) -> String {
    let payout = payout.map(hex::encode_prefixed).unwrap_or_default();
    let last_line = last_line.map(|hash| format!("\n{hash}")).unwrap_or_default();
    format!("necter-vote-v1\n{kind}\n{round_id}\n{receipt_hash}\n{payout}{last_line}")
}

/// Necter's Ed25519 attestation, not to be confused with Quorate's BLS one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Endorsement {
    pub node_id: String,
    pub public_key: PublicKey,
    #[schemars(with = "quorate_proto::schema::Hex<64>")]
    pub signature: Signature,
}

impl Endorsement {
    pub fn new(public_key: PublicKey, signature: Signature) -> Self {
        Self { node_id: node_id(&public_key), public_key, signature }
    }

    pub fn sign(key: &NodeKey, purpose: Purpose, hash: B256) -> Self {
        Self::new(key.public_key(), key.sign(purpose.message(hash)))
    }

    pub fn holds(&self, purpose: Purpose, hash: B256, validators: &[PublicKey]) -> bool {
        validators.contains(&self.public_key)
            && self.node_id == node_id(&self.public_key)
            && ed25519::verify(&self.public_key, purpose.message(hash), &self.signature)
    }
}

/// The validators that endorsed `hash`, and whether they are a quorum. Bad, repeated and outside ones are skipped.
pub fn endorsers(
    endorsements: &[Endorsement],
    purpose: Purpose,
    hash: B256,
    validators: &[PublicKey],
) -> (BTreeSet<PublicKey>, bool) {
    let good = endorsements.iter().filter(|endorsement| endorsement.holds(purpose, hash, validators));
    let signers: BTreeSet<_> = good.map(|endorsement| endorsement.public_key).collect();
    let enough = signers.len() >= quorum(validators.len());
    (signers, enough)
}

/// 32 lowercase hex digits with no `0x`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Nonce(pub B128);

impl fmt::Display for Nonce {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Nonce {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let nonce = text.parse().ok().map(Self).filter(|nonce| nonce.to_string() == text);
        nonce.ok_or("a nonce is 32 lowercase hex digits with no 0x")
    }
}

impl TryFrom<String> for Nonce {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Nonce> for String {
    fn from(nonce: Nonce) -> Self {
        nonce.to_string()
    }
}
