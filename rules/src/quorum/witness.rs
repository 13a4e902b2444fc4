//! Remembers what each member signed lately, to catch one that dissents, or signs two digests for a subject.
//!
//! Honest members sign the roots that we do, so claims are compared only once a member has had to explain a root.
//! What a member explains takes only its own room.

use alloy_primitives::B256;
use quorate_proto::{Attestation, Batch, Claim, ClaimKey, bls::SignatureBytes, evidence::SignedClaim};

use super::{Fault, batches::Batches};
use crate::Recent;

const KNOWN_BATCHES: usize = 512;
const KNOWN_CLAIMS: usize = 16_384;
/// These three are for each member.
const SIGNATURES: usize = 512;
const EXPLAINED_BATCHES: usize = 512;
const EXPLAINED_CLAIMS: usize = 4096;

/// A member and its two contradicting claims. The BLS signatures are not yet checked.
pub(super) type Contradiction = (u32, [SignedClaim; 2]);

pub(super) struct Witness {
    /// Signed by us, or certified.
    known: Batches,
    members: Vec<Record>,
}

struct Record {
    signatures: Recent<B256, SignatureBytes>,
    explained: Batches,
    /// The claims under the roots that it explained, each with its root.
    claims: Recent<ClaimKey, (Claim, B256)>,
}

impl Witness {
    pub fn new(members: usize) -> Self {
        let record = |_| Record {
            signatures: Recent::new(SIGNATURES),
            explained: Batches::new(EXPLAINED_BATCHES, EXPLAINED_CLAIMS),
            claims: Recent::new(EXPLAINED_CLAIMS),
        };
        Self { known: Batches::new(KNOWN_BATCHES, KNOWN_CLAIMS), members: (0..members).map(record).collect() }
    }

    pub fn on_heard(&mut self, Attestation { signer, root, signature }: Attestation) -> Option<Contradiction> {
        self.members.get_mut(signer as usize)?.signatures.insert(root, signature).then_some(())?;
        self.contradiction(signer, &root)
    }

    pub fn on_known(&mut self, batch: &Batch) -> Vec<Contradiction> {
        let members = if self.known.insert(batch) { self.members.len() } else { 0 };
        (0..members as u32).filter_map(|member| self.contradiction(member, &batch.root())).collect()
    }

    /// Says whether the explanation is new.
    pub fn on_explained(&mut self, member: u32, batch: &Batch) -> bool {
        let Some(record) = self.members.get_mut(member as usize) else { return false };
        for &claim in batch.claims() {
            record.claims.insert(claim.key(), (claim, batch.root()));
        }
        record.explained.insert(batch)
    }

    /// Among all that the member signed lately.
    pub fn latest_contradiction(&self, member: u32) -> Option<Contradiction> {
        self.members[member as usize].signatures.newest_first().find_map(|root| self.contradiction(member, root))
    }

    /// For claims that we have only now come to hold: each member that has explained another in the place of one.
    pub fn dissents(&self, ours: &[Claim]) -> impl Iterator<Item = Fault> {
        let explainers = (0..).zip(&self.members).filter(|(_, record)| record.claims.count() > 0);
        explainers.filter_map(|(peer, record)| {
            ours.iter().find_map(|ours| {
                let &(theirs, _) = record.claims.get(&ours.key()).filter(|(theirs, _)| theirs != ours)?;
                Some(Fault::Dissent { peer, theirs, ours: ours.digest })
            })
        })
    }

    pub fn forget_before(&mut self, time: u64) {
        for record in &mut self.members {
            while record.claims.pop_oldest_if(|(claim, _)| claim.at < time).is_some() {}
        }
    }

    pub fn has_signed(&self, member: u32, root: &B256) -> bool {
        self.members[member as usize].signatures.get(root).is_some()
    }

    fn contradiction(&self, member: u32, root: &B256) -> Option<Contradiction> {
        let Record { signatures, explained, claims } = &self.members[member as usize];
        claims.newest_first().next()?;
        let (signature, batch) = (*signatures.get(root)?, self.known.get(root).or_else(|| explained.get(root))?);
        batch.claims().iter().find_map(|&claim| {
            let &(other, root) = claims.get(&claim.key()).filter(|(other, _)| other.digest != claim.digest)?;
            let other = SignedClaim::new(other, explained.get(&root)?, *signatures.get(&root)?)?;
            Some((member, [SignedClaim::new(claim, batch, signature)?, other]))
        })
    }
}
