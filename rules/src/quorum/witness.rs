//! Remembers what each member signed lately, to catch one that signs two digests for a subject.
//!
//! Honest members sign the roots that we do, so claims are compared only once a member has had to explain a root.

use alloy_primitives::B256;
use quorate_proto::{Attestation, Batch, Claim, ClaimKey, bls::SignatureBytes, evidence::SignedClaim};

use crate::Recent;

const REMEMBERED_BATCHES: usize = 512;
/// For each member.
const REMEMBERED_SIGNATURES: usize = 512;
const REMEMBERED_CLAIMS: usize = 4096;

/// A member and its two contradicting claims. The BLS signatures are not yet checked.
pub(super) type Contradiction = (u32, [SignedClaim; 2]);

pub(super) struct Witness {
    batches: Recent<B256, Batch>,
    members: Vec<Record>,
}

struct Record {
    signatures: Recent<B256, SignatureBytes>,
    /// The claims under the roots that it explained, each with its root.
    explained: Recent<ClaimKey, (Claim, B256)>,
}

impl Witness {
    pub fn new(members: usize) -> Self {
        let record =
            |_| Record { signatures: Recent::new(REMEMBERED_SIGNATURES), explained: Recent::new(REMEMBERED_CLAIMS) };
        Self { batches: Recent::new(REMEMBERED_BATCHES), members: (0..members).map(record).collect() }
    }

    pub fn on_heard(&mut self, Attestation { signer, root, signature }: Attestation) -> Option<Contradiction> {
        self.members.get_mut(signer as usize)?.signatures.insert(root, signature).then_some(())?;
        self.contradiction(signer, self.batches.get(&root)?)
    }

    /// For a batch that we signed or that is certified.
    pub fn on_known(&mut self, batch: &Batch) -> Vec<Contradiction> {
        let members = if self.batches.insert(batch.root(), batch.clone()) { self.members.len() } else { 0 };
        (0..members as u32).filter_map(|member| self.contradiction(member, batch)).collect()
    }

    pub fn on_explained(&mut self, member: u32, batch: &Batch) -> Option<Contradiction> {
        self.batches.insert(batch.root(), batch.clone());
        let record = self.members.get_mut(member as usize)?;
        for &claim in batch.claims() {
            record.explained.insert(claim.key(), (claim, batch.root()));
        }
        let others = self.members[member as usize].signatures.newest_first().filter_map(|root| self.batches.get(root));
        [batch].into_iter().chain(others).find_map(|signed| self.contradiction(member, signed))
    }

    pub fn has_signed(&self, member: u32, root: &B256) -> bool {
        self.members[member as usize].signatures.get(root).is_some()
    }

    fn contradiction(&self, member: u32, batch: &Batch) -> Option<Contradiction> {
        let Record { signatures, explained } = &self.members[member as usize];
        let signature = *signatures.get(&batch.root())?;
        batch.claims().iter().find_map(|&claim| {
            let &(other, root) = explained.get(&claim.key()).filter(|(other, _)| other.digest != claim.digest)?;
            let other = SignedClaim::new(other, self.batches.get(&root)?, *signatures.get(&root)?)?;
            Some((member, [SignedClaim::new(claim, batch, signature)?, other]))
        })
    }
}
