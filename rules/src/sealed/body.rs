//! Bodies: the documents that certified digests stand for.

use alloy_primitives::{B256, keccak256};
use quorate_proto::{Claim, Kind, ValidatorSet, hash_parts};
use serde::{Deserialize, Serialize};

use crate::{
    interfold::CommitteeRecord,
    necter::{canon::Canonical, execution::ExecRound, finality::Finality, receipt::Receipt, round_id::RoundId},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RoundBody {
    Committee(Finality),
    Fallback { receipt: Receipt, round: ExecRound },
}

impl Canonical for RoundBody {}

impl RoundBody {
    pub fn digest(&self) -> B256 {
        match self {
            Self::Committee(finality) => finality.hash(),
            Self::Fallback { receipt, round } => hash_parts(&[&round.versioned().hash().0, &receipt.hash().0]),
        }
    }

    pub fn round_id(&self) -> RoundId {
        match self {
            Self::Committee(finality) => finality.round_id,
            Self::Fallback { round, .. } => round.round_id(),
        }
    }
}

/// Whether a round's canonical body is the record of an audit. It reads only the first key.
pub fn is_audited(body: &[u8]) -> bool {
    body.starts_with(br#"{"audited":true"#)
}

pub fn committee_body(record: &CommitteeRecord) -> Vec<u8> {
    serde_json::to_vec(record).expect("a record has only string keys")
}

/// Its keys are in order, as in every body.
pub fn set_body(set: &ValidatorSet) -> Vec<u8> {
    let mut value = serde_json::json!(set);
    value.sort_all_objects();
    value.to_string().into_bytes()
}

/// Far above the largest: 47 voters.
const MAX_ROUND_BODY_BYTES: usize = 16 << 10;

/// Whether `body`, as a peer sent it, is the one that `claim` certifies.
pub fn is_body_of(claim: &Claim, body: &[u8]) -> bool {
    match claim.kind {
        // Hashing alone would take the 64 bytes under a fallback digest for its body.
        Kind::Round => {
            body.len() <= MAX_ROUND_BODY_BYTES
                && serde_json::from_slice(body)
                    .is_ok_and(|r: RoundBody| r.digest() == claim.digest && r.canonical() == body)
        }
        Kind::Interfold => serde_json::from_slice(body)
            .is_ok_and(|record: CommitteeRecord| record.claim() == *claim && committee_body(&record) == body),
        Kind::Validators => serde_json::from_slice(body)
            .is_ok_and(|set: ValidatorSet| set.handover_claim() == *claim && set_body(&set) == body),
        _ => keccak256(body) == claim.digest,
    }
}
