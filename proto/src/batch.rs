//! Claims signed together under one Merkle root, so that they share one signature and one check.

use std::sync::Arc;

use alloy_primitives::B256;

use crate::{
    Certificate, Claim, Malformed, Rejection, ValidatorSet, Version, bls,
    certificate::{check_signature, may_sign},
    field,
    merkle::Tree,
    to_bytes, wire,
};

pub const MAX_BATCH_CLAIMS: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batch {
    claims: Arc<[Claim]>,
    root: B256,
}

impl Batch {
    /// `None` unless there are 1 to [`MAX_BATCH_CLAIMS`] claims. Their order does not change the root.
    pub fn new(claims: Vec<Claim>) -> Option<Self> {
        (1..=MAX_BATCH_CLAIMS)
            .contains(&claims.len())
            .then(|| Self { root: tree(&claims).root(), claims: claims.into() })
    }

    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    pub fn root(&self) -> B256 {
        self.root
    }

    pub fn proof(&self, claim: &Claim) -> Option<Vec<B256>> {
        tree(&self.claims).proof(claim.leaf())
    }

    pub fn to_wire(&self) -> Vec<wire::Claim> {
        self.claims.iter().map(Into::into).collect()
    }

    pub fn from_wire(claims: &[wire::Claim]) -> Result<Self, Malformed> {
        let read = claims.iter().take(MAX_BATCH_CLAIMS + 1).map(Claim::try_from).collect::<Result<_, _>>()?;
        Self::new(read).ok_or_else(|| Malformed(format!("a batch of {} claims", claims.len())))
    }
}

fn tree(claims: &[Claim]) -> Tree {
    Tree::new(claims.iter().map(Claim::leaf))
}

/// A batch with a quorum's signature: the certificates of all its claims.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CertifiedBatch {
    pub batch: Batch,
    pub validators_hash: B256,
    pub signers: Vec<u32>,
    pub signature: bls::SignatureBytes,
}

impl CertifiedBatch {
    pub fn verify(&self, network_id: B256, set: &ValidatorSet) -> Result<(), Rejection> {
        self.batch.claims().iter().try_for_each(|claim| may_sign(set, self.validators_hash, claim))?;
        check_signature(network_id, set, self.batch.root(), &self.signers, &self.signature)
    }

    /// `None` if the claim is not in the batch.
    pub fn certificate(&self, network_id: B256, claim: &Claim) -> Option<Certificate> {
        Some(Certificate {
            v: Version,
            network_id,
            validators_hash: self.validators_hash,
            claim: *claim,
            proof: self.batch.proof(claim)?,
            signers: self.signers.clone(),
            signature: self.signature,
        })
    }

    pub fn to_wire(&self) -> wire::SignedBatch {
        wire::SignedBatch {
            validators_hash: to_bytes(self.validators_hash),
            claims: self.batch.to_wire(),
            signers: self.signers.clone(),
            signature: to_bytes(self.signature),
        }
    }

    pub fn from_wire(signed: &wire::SignedBatch) -> Result<Self, Malformed> {
        Ok(Self {
            batch: Batch::from_wire(&signed.claims)?,
            validators_hash: field("validators_hash", &signed.validators_hash)?,
            signers: signed.signers.clone(),
            signature: field("signature", &signed.signature)?,
        })
    }
}
