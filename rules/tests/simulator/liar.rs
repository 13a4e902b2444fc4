//! Faulty validators. They run no duties: they see each root that an honest member signs, and answer it.

use alloy_primitives::B256;
use quorate_proto::{Attestation, Batch, bls::SignatureBytes};
use rand::RngExt;

use crate::sim::Sim;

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
}

impl Lie {
    pub const ALL: [Self; 6] =
        [Self::Silence, Self::WrongDigest, Self::TwoDigests, Self::BadSignature, Self::Garbage, Self::Flood(20)];
}

impl Sim {
    pub fn let_liars_answer(&mut self, batch: &Batch) {
        let (root, mut claims) = (batch.root(), batch.claims().to_vec());
        if self.batches.insert(root, batch.clone()).is_some() {
            return;
        }
        claims[0].digest = !claims[0].digest;
        let wrong = Batch::new(claims).unwrap();
        self.batches.insert(wrong.root(), wrong.clone());
        // They sign in every set that they are in, whichever the claim belongs to.
        let seats =
            self.sets.iter().flat_map(|set| self.liars.iter().map(move |(&liar, &lie)| (set.clone(), liar, lie)));
        for (set, liar, lie) in seats.collect::<Vec<_>>() {
            let Some(signer) = self.seat(liar, &set) else { continue };
            let sign = |root| self.node(liar).sign(&set, root);
            let garbage = SignatureBytes::repeat_byte(0xff);
            let said = match lie {
                Lie::Silence => vec![],
                Lie::WrongDigest => vec![(wrong.root(), sign(wrong.root()))],
                Lie::TwoDigests => vec![(root, sign(root)), (wrong.root(), sign(wrong.root()))],
                Lie::BadSignature => vec![(root, sign(wrong.root()))],
                Lie::Garbage => vec![(root, garbage)],
                Lie::Flood(roots) => (0..roots).map(|_| (B256::new(self.rng.random()), garbage)).collect(),
            };
            said.into_iter()
                .for_each(|(root, signature)| self.gossip(set.id(), Attestation { signer, root, signature }));
        }
    }
}
