//! Proof that a validator signed two digests for one subject, or that the Hub sealed one thing twice.

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256, hex};
use serde::{Deserialize, Serialize};

use crate::{
    Batch, Claim, Malformed, ValidatorSet, Version, attest_message, bls, merkle,
    sealed::{Close, Document, Proposal, Submission, document_hash},
};

/// Why evidence proves nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unproven {
    #[error("it is for network {0}, not this one")]
    OtherNetwork(B256),
    #[error("it names validator set {0}, which is not known")]
    UnknownSet(B256),
    #[error("its signer {0} is not in the validator set")]
    UnknownSigner(u32),
    #[error("its `{0}` signature does not match its claim, proof and signer")]
    Signature(&'static str),
    #[error("it holds a {0}")]
    Document(#[from] Malformed),
    #[error("its two halves do not contradict each other")]
    NoConflict,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DoubleSigning {
    pub v: Version<1>,
    pub network_id: B256,
    pub validators_hash: B256,
    pub signer: u32,
    pub first: SignedClaim,
    pub second: SignedClaim,
}

/// A claim, its path to a root, and one member's signature over that root.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignedClaim {
    pub claim: Claim,
    pub proof: Vec<B256>,
    #[schemars(with = "crate::schema::Hex<96>")]
    pub signature: bls::SignatureBytes,
}

impl SignedClaim {
    /// `None` if the claim is not in the batch.
    pub fn new(claim: Claim, batch: &Batch, signature: bls::SignatureBytes) -> Option<Self> {
        Some(Self { claim, proof: batch.proof(&claim)?, signature })
    }
}

impl DoubleSigning {
    /// Each signature is checked alone: two bad ones can add up to a good sum.
    pub fn verify(&self, network_id: B256, set: &ValidatorSet) -> Result<(), Unproven> {
        if self.network_id != network_id {
            return Err(Unproven::OtherNetwork(self.network_id));
        }
        if self.validators_hash != set.hash() {
            return Err(Unproven::UnknownSet(self.validators_hash));
        }
        let key = set.key(self.signer).ok_or(Unproven::UnknownSigner(self.signer))?;
        let (first, second) = (self.first.claim, self.second.claim);
        if first.key() != second.key() || first.digest == second.digest {
            return Err(Unproven::NoConflict);
        }
        for (half, SignedClaim { claim, proof, signature }) in [("first", &self.first), ("second", &self.second)] {
            let message = attest_message(network_id, set.hash(), merkle::root_from_proof(claim.leaf(), proof));
            let point = bls::Signature::from_bytes(signature.as_slice());
            if !point.is_ok_and(|point| point.verify(message.as_slice(), [key])) {
                return Err(Unproven::Signature(half));
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DocumentKind {
    Proposal,
    Submission,
    Close,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DoubleSealing {
    pub v: Version<1>,
    pub document: DocumentKind,
    /// As served.
    #[schemars(with = "String")]
    pub first: alloy_primitives::Bytes,
    #[schemars(with = "String")]
    pub second: alloy_primitives::Bytes,
}

impl DoubleSealing {
    /// Names the thing that the key `hub` sealed twice.
    pub fn verify(&self, network_id: B256, hub: Address) -> Result<String, Unproven> {
        let epoch = |project: &[u8], epoch| format!("epoch {epoch} of project {:.66}", hex::encode_prefixed(project));
        let thing = match self.document {
            DocumentKind::Proposal => {
                let [a, b] = self.open::<Proposal>(network_id, hub)?;
                let same_epoch = (&a.project_id, a.epoch) == (&b.project_id, b.epoch);
                same_epoch.then(|| format!("the proposal for {}", epoch(&a.project_id, a.epoch)))
            }
            DocumentKind::Submission => {
                let [a, b] = self.open::<Submission>(network_id, hub)?;
                let seqs: BTreeSet<_> = a.rounds.iter().map(|round| round.seq).collect();
                let same_epoch = (&a.project_id, a.epoch) == (&b.project_id, b.epoch);
                let shared = b.rounds.iter().find(|round| same_epoch && seqs.contains(&round.seq));
                let slot = shared.map(|round| format!("round {} of {}", round.seq, epoch(&a.project_id, a.epoch)));
                (a.cursor == b.cursor).then(|| format!("submission {}", a.cursor)).or(slot)
            }
            DocumentKind::Close => {
                let [a, b] = self.open::<Close>(network_id, hub)?;
                let same_epoch = (&a.project_id, a.epoch) == (&b.project_id, b.epoch);
                let number = (a.cursor == b.cursor).then(|| format!("close {}", a.cursor));
                same_epoch.then(|| format!("the close of {}", epoch(&a.project_id, a.epoch))).or(number)
            }
        };
        let differ = document_hash(&self.first)? != document_hash(&self.second)?;
        thing.filter(|_| differ).ok_or(Unproven::NoConflict)
    }

    fn open<D: Document>(&self, network_id: B256, hub: Address) -> Result<[D; 2], Malformed> {
        Ok([D::open(&self.first, network_id, hub)?, D::open(&self.second, network_id, hub)?])
    }
}
