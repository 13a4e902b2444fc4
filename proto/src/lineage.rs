//! The validator sets of a network, each certified by the one before, and the check of a certificate against them.

use std::{collections::HashSet, sync::Arc};

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

use crate::{
    Certificate, CertifiedBatch, Claim, ClaimKey, Kind, Network, Rejection, ValidatorSet, Version, bls,
    certificate::may_sign, ed25519::PublicKey, word,
};

/// A set, and its predecessor's certificate for it.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Handover {
    #[schemars(with = "crate::set::Listed")]
    pub set: ValidatorSet,
    pub certificate: Certificate,
}

/// The file that carries a light client from set 0 to the latest.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Handovers {
    pub v: Version<1>,
    pub handovers: Vec<Handover>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadHandover {
    #[error("it does not come after set {0}")]
    Order(u64),
    #[error("its certificate is not for this set")]
    OtherClaim,
    #[error("its certificate does not hold: {0}")]
    Certificate(#[from] Rejection),
}

/// Checks many certificates, with one pairing for all that share a root and its signature.
#[derive(Debug, Clone)]
pub struct Lineage {
    network_id: B256,
    /// Ascending, and never empty.
    sets: Vec<Arc<ValidatorSet>>,
    checked: HashSet<(B256, B256, Vec<u32>, bls::SignatureBytes)>,
}

/// So that a stream of certificates takes bounded memory.
const MAX_REMEMBERED_ROOTS: usize = 1 << 16;

impl ValidatorSet {
    /// What its predecessor certifies.
    pub fn handover_claim(&self) -> Claim {
        ClaimKey { kind: Kind::Validators, subject: word(self.id()) }
            .claim(self.active_from().saturating_sub(1), self.hash())
    }
}

impl From<&Network> for Lineage {
    fn from(network: &Network) -> Self {
        Self::new(network.id(), network.validators.clone())
    }
}

impl Lineage {
    pub fn new(network_id: B256, first: ValidatorSet) -> Self {
        Self { network_id, sets: vec![first.into()], checked: HashSet::new() }
    }

    pub fn sets(&self) -> &[Arc<ValidatorSet>] {
        &self.sets
    }

    /// Offline, a later one cannot be ruled out.
    pub fn last(&self) -> &ValidatorSet {
        &self.sets[self.sets.len() - 1]
    }

    pub fn by_hash(&self, validators_hash: B256) -> Option<&ValidatorSet> {
        self.sets.iter().find(|set| set.hash() == validators_hash).map(Arc::as_ref)
    }

    /// The one set that may sign a claim at this time.
    pub fn at(&self, time: u64) -> Option<&ValidatorSet> {
        self.sets.iter().rfind(|set| set.active_from() <= time).map(Arc::as_ref)
    }

    pub fn by_id(&self, set_id: u64) -> Option<&ValidatorSet> {
        self.sets.iter().find(|set| set.id() == set_id).map(Arc::as_ref)
    }

    /// The set that is active at this time, or else the first.
    pub fn serving(&self, time: u64) -> &ValidatorSet {
        self.at(time).unwrap_or(&self.sets[0])
    }

    /// Every key that is or was a member's, in the order of their first sets. A later set only adds to the end.
    pub fn node_keys(&self) -> Vec<PublicKey> {
        let mut seen = HashSet::new();
        self.sets.iter().flat_map(|set| set.node_keys()).filter(|key| seen.insert(*key)).collect()
    }

    pub fn follow(&mut self, Handover { set, certificate }: &Handover) -> Result<(), BadHandover> {
        if certificate.claim != set.handover_claim() {
            return Err(BadHandover::OtherClaim);
        }
        self.verify(certificate)?;
        self.trust(set.clone())
    }

    /// For a set that one has read from the chain. Ids may skip a set that was announced and is not valid.
    pub fn trust(&mut self, set: ValidatorSet) -> Result<(), BadHandover> {
        if set.id() <= self.last().id() || set.active_from() <= self.last().active_from() {
            return Err(BadHandover::Order(self.last().id()));
        }
        self.sets.push(set.into());
        Ok(())
    }

    pub fn verify_batch(&self, certified: &CertifiedBatch) -> Result<(), Rejection> {
        let mut sets = certified.batch.claims().iter().map(|claim| self.signers_of(certified.validators_hash, claim));
        certified.verify(self.network_id, sets.try_fold(self.last(), |_, set| set)?)
    }

    /// The set that is named, if the claim falls in its time.
    pub fn signers_of(&self, validators_hash: B256, claim: &Claim) -> Result<&ValidatorSet, Rejection> {
        let set = self.by_hash(validators_hash).ok_or(Rejection::UnknownSet(validators_hash))?;
        may_sign(set, validators_hash, claim)?;
        match self.at(claim.at).filter(|active| active.id() != set.id()) {
            Some(active) => Err(Rejection::AfterSet { at: claim.at, active: active.id() }),
            None => Ok(set),
        }
    }

    pub fn verify(&mut self, certificate: &Certificate) -> Result<(), Rejection> {
        let Certificate { network_id, validators_hash, ref claim, ref signers, signature, .. } = *certificate;
        let set = self.by_hash(validators_hash).unwrap_or(self.last());
        let signed = (validators_hash, certificate.root(), signers.clone(), signature);
        let is_new = network_id != self.network_id || !self.checked.contains(&signed);
        if is_new {
            certificate.verify(self.network_id, set)?;
        }
        self.signers_of(validators_hash, claim)?;
        if is_new {
            if self.checked.len() == MAX_REMEMBERED_ROOTS {
                self.checked.clear();
            }
            self.checked.insert(signed);
        }
        Ok(())
    }
}
