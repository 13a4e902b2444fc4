//! Faulty validators. They run no duties: they see each signature of an honest member as it is made, and act together.

use std::collections::BTreeMap;

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{Attestation, Batch, CertifiedBatch, bls::SignatureBytes};
use rand::RngExt;

use crate::{hazards::Hazard, sim::Sim, store::Entry};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lie {
    Silence,
    WrongDigest,
    /// Signs whatever anyone signs, so it backs both sides of a split, and a wrong digest too.
    TwoDigests,
    /// A point of the group, but not its signature over this root.
    BadSignature,
    /// Bytes that are no point at all.
    Garbage,
    /// So many roots that nobody knows.
    Flood(usize),
    /// Sends its signatures only to its friends.
    Favouritism,
    /// Sends no signature, completes certificates in private, and shows them only to its friends.
    Hoarding,
    /// Serves certificates that lack a quorum, a valid signature or the right body.
    Forgery,
}

impl Lie {
    pub const ALL: [Self; 9] = [
        Self::Silence,
        Self::WrongDigest,
        Self::TwoDigests,
        Self::BadSignature,
        Self::Garbage,
        Self::Flood(4),
        Self::Favouritism,
        Self::Hoarding,
        Self::Forgery,
    ];

    pub fn serves_certificates(self, liar: u32, asker: u32) -> bool {
        self == Self::Forgery || self == Self::Hoarding && is_friend(liar, asker)
    }
}

fn is_friend(liar: u32, member: u32) -> bool {
    (liar + member) % 3 == 1
}

/// What the liars know of a root.
pub struct Overheard {
    pub batch: Batch,
    /// By signer index.
    signatures: BTreeMap<u32, SignatureBytes>,
}

impl Sim {
    pub fn corrupt(&mut self, member: u32, lie: Lie) {
        self.crash(member);
        self.node_mut(member).is_liar = true;
        self.liars.insert(member, lie);
    }

    /// Each with its signer index.
    pub fn liars_in(&self, set_id: u64) -> impl Iterator<Item = (u32, u32)> {
        let seats = self.numbers(set_id).iter().copied().zip(0..);
        seats.filter(|&(number, _)| self.node(number).is_liar)
    }

    pub fn let_liars_answer(&mut self, honest: u32, set_id: u64, batch: &Batch, signature: SignatureBytes) {
        if self.liars.is_empty() {
            return;
        }
        if self.overhear(batch) {
            let mut claims = batch.claims().to_vec();
            claims[0].digest = !claims[0].digest;
            let wrong = Batch::new(claims).unwrap();
            self.overhear(&wrong);
            // They sign in every set that they are in, whichever the claim belongs to.
            (0..self.sets.len() as u64).for_each(|set_id| self.attest_falsely(set_id, batch.root(), wrong.root()));
            self.forge(set_id, wrong);
        }
        let seat = self.seat(honest, set_id).unwrap();
        let signatures = &mut self.overheard.get_mut(&batch.root()).unwrap().signatures;
        if signatures.insert(seat, signature).is_none()
            && signatures.len() + self.liars_in(set_id).count() == self.set(set_id).quorum()
        {
            self.hoard(set_id, batch);
        }
    }

    fn overhear(&mut self, batch: &Batch) -> bool {
        let is_new = !self.overheard.contains_key(&batch.root());
        self.overheard.entry(batch.root()).or_insert(Overheard { batch: batch.clone(), signatures: BTreeMap::new() });
        is_new
    }

    fn attest_falsely(&mut self, set_id: u64, right: B256, wrong: B256) {
        for (liar, signer) in self.liars_in(set_id).collect::<Vec<_>>() {
            let (lie, garbage) = (self.liars[&liar], SignatureBytes::repeat_byte(0xff));
            let signed = |root| (root, self.signature(liar, set_id, root));
            let (hazard, said) = match lie {
                Lie::Silence | Lie::Hoarding | Lie::Forgery => (Hazard::LiarWithholds, vec![]),
                Lie::WrongDigest => (Hazard::LiarDissents, vec![signed(wrong)]),
                Lie::TwoDigests => (Hazard::LiarEquivocates, vec![signed(right), signed(wrong)]),
                Lie::BadSignature => (Hazard::LiarSignsBadly, vec![(right, signed(wrong).1)]),
                Lie::Garbage => (Hazard::LiarSignsBadly, vec![(right, garbage)]),
                Lie::Favouritism => (Hazard::LiarSignsForAFew, vec![signed(right)]),
                Lie::Flood(roots) => {
                    (Hazard::LiarFloods, (0..roots).map(|_| (B256::new(self.rng.random()), garbage)).collect())
                }
            };
            self.hazards.met(hazard);
            for (root, signature) in said {
                let is_meant = |to| lie != Lie::Favouritism || is_friend(liar, to);
                self.send(set_id, Attestation { signer, root, signature }, is_meant);
            }
        }
    }

    fn hoard(&mut self, set_id: u64, batch: &Batch) {
        let (hoarders, forgers) = (self.those_who(Lie::Hoarding), self.those_who(Lie::Forgery));
        if hoarders.is_empty() && forgers.is_empty() {
            return;
        }
        let certified = self.add_up(set_id, batch);
        let bodies: Vec<_> = batch.claims().iter().map(|claim| self.referee.body(claim).unwrap().clone()).collect();
        let entry = Entry::new(certified.clone(), bodies.clone());
        hoarders.into_iter().for_each(|liar| self.node_mut(liar).disk.store(&entry));
        if self.chance(0.3) {
            self.serve_forged(certified, vec![Bytes::from_static(b"{}"); bodies.len()]);
        }
    }

    fn forge(&mut self, set_id: u64, wrong: Batch) {
        if self.those_who(Lie::Forgery).is_empty() || self.liars_in(set_id).next().is_none() {
            return;
        }
        let mut certified = self.add_up(set_id, &wrong);
        if self.chance(0.5) {
            certified.signers = (0..self.set(set_id).quorum() as u32).collect();
        }
        self.serve_forged(certified, vec![Bytes::new(); wrong.claims().len()]);
    }

    /// Readers stop at a forgery, so each takes the place of the last.
    fn serve_forged(&mut self, certified: CertifiedBatch, bodies: Vec<Bytes>) {
        let entry = Entry::new(certified, bodies);
        for liar in self.those_who(Lie::Forgery) {
            self.node_mut(liar).disk.put(|store| &mut store.journal, u64::from(u32::MAX), entry.clone()).sync();
        }
    }

    /// The honest signatures so far, and every liar's.
    fn add_up(&self, set_id: u64, batch: &Batch) -> CertifiedBatch {
        let mut parts = self.overheard[&batch.root()].signatures.clone();
        parts.extend(self.liars_in(set_id).map(|(liar, seat)| (seat, self.signature(liar, set_id, batch.root()))));
        let (signers, parts): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let (validators_hash, signature) = (self.set(set_id).hash(), self.signatures.sum(&parts));
        CertifiedBatch { batch: batch.clone(), validators_hash, signers, signature }
    }

    fn those_who(&self, lie: Lie) -> Vec<u32> {
        self.liars.iter().filter(|(_, told)| **told == lie).map(|(&liar, _)| liar).collect()
    }
}
