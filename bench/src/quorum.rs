//! One validator's work from its peers' wire bytes to a certificate. It has signed already; there is no socket or disk.

use std::sync::Arc;

use alloy_primitives::B256;
use quorate_proto::{
    Attestation, Batch, CertifiedBatch, Claim, ClaimKey, Identity, ValidatorSet, attest_message,
    bls::{SecretKey, Signature, SignatureBytes},
    ed25519,
};
use quorate_rules::quorum::{Action, Derived, Input, Quorum};
use rand::{RngExt, rngs::StdRng};

use crate::{
    row::{MICROS, Row},
    timing::side_by_side,
};

const RUNS: usize = 40;
pub const NETWORK_ID: B256 = B256::repeat_byte(0x11);

/// A quorum of a fresh set, who have all signed one claim. We are member 0.
pub struct Signed {
    pub set: Arc<ValidatorSet>,
    claim: Claim,
    batch: Batch,
    /// Both by member index.
    identities: Vec<Identity>,
    signatures: Vec<SignatureBytes>,
}

impl Signed {
    pub fn new(rng: &mut StdRng, members: usize) -> Self {
        let identity = |_| Identity::new(SecretKey::from_seed(&rng.random::<[u8; 32]>()).expect("32 bytes of seed"));
        let mut identities: Vec<_> = (0..members).map(identity).collect();
        let set = ValidatorSet::new(0, 0, identities.iter().map(Identity::member).collect()).expect("distinct keys");
        identities.sort_by_cached_key(|identity| set.index_of(&identity.node_key().public_key()));
        identities.truncate(set.quorum());
        let claim = ClaimKey::snapshot(B256::new(rng.random()), 1).claim(3600, B256::new(rng.random()));
        let batch = Batch::new(vec![claim]).expect("one claim");
        let signatures =
            identities.iter().map(|member| member.sign_root(NETWORK_ID, set.hash(), batch.root())).collect();
        Self { set: Arc::new(set), claim, batch, identities, signatures }
    }

    pub fn certified(&self) -> CertifiedBatch {
        CertifiedBatch {
            batch: self.batch.clone(),
            validators_hash: self.set.hash(),
            signers: (0..self.signatures.len() as u32).collect(),
            signature: sum(&self.points()).to_bytes(),
        }
    }

    fn points(&self) -> Vec<Signature> {
        self.signatures.iter().map(|bytes| Signature::from_bytes(bytes.as_slice()).expect("a point")).collect()
    }

    fn count(&self, wire: &[Vec<u8>]) -> Option<CertifiedBatch> {
        let mut quorum = Quorum::new(NETWORK_ID, self.set.clone(), 0);
        let mut actions = quorum.attest(0, vec![Derived { claim: self.claim, body: Default::default() }]);
        actions.extend(quorum.step(0, Input::Signed { root: self.batch.root(), signature: self.signatures[0] }));
        for bytes in wire {
            actions.extend(quorum.step(0, Input::Heard(Attestation::authenticate(bytes, NETWORK_ID, &self.set).ok()?)));
        }
        loop {
            match actions.pop()? {
                Action::Check(check) => actions.extend(quorum.step(0, Input::Checked(check.run()))),
                Action::Store { certified, .. } => return Some(certified),
                _ => {}
            }
        }
    }
}

fn sum(points: &[Signature]) -> Signature {
    Signature::sum(points).expect("a quorum is not empty")
}

pub fn measure(rng: &mut StdRng, members: usize) -> Vec<Row> {
    let signed = Signed::new(rng, members);
    let Signed { set, identities, signatures, .. } = &signed;
    let (root, expected) = (signed.batch.root(), signed.certified());
    let message = attest_message(NETWORK_ID, set.hash(), root);
    let keys: Vec<_> = expected.signers.iter().filter_map(|&signer| set.key(signer)).collect();
    let peers = || (0..).zip(identities.iter().zip(signatures)).skip(1);
    let wire: Vec<_> = peers()
        .map(|(signer, (peer, &signature))| {
            Attestation { signer, root, signature }.encode(NETWORK_ID, set, peer.node_key(), rng.random())
        })
        .collect();
    let envelopes: Vec<_> =
        peers().map(|(_, (peer, text))| (peer.node_key().public_key(), text, peer.node_key().sign(text))).collect();

    let floor = || {
        let authentic = envelopes.iter().all(|(key, text, signature)| ed25519::verify(key, text, signature));
        let sum = sum(&signed.points());
        (authentic && sum.verify(message.as_slice(), keys.iter().copied())).then(|| sum.to_bytes())
    };
    let singly = || {
        let points = signed.points();
        let all_hold = points.iter().zip(&keys).skip(1).all(|(point, key)| point.verify(message.as_slice(), [*key]));
        all_hold.then(|| sum(&points).to_bytes())
    };
    let row = |name: String, baseline: &dyn Fn() -> Option<SignatureBytes>, against| {
        let (ours, baseline) = side_by_side(RUNS, || signed.count(&wire), baseline);
        assert_eq!((ours.result.as_ref(), baseline.result), (Some(&expected), Some(expected.signature)));
        Row::new(name, MICROS, (ours.time, baseline.time), against)
    };
    vec![
        row(format!("quorum-{members}"), &floor, "Floor: one Ed25519 check a message, one aggregate check"),
        row(format!("quorum-{members}-vs-singly"), &singly, "Each peer's BLS signature checked singly"),
    ]
}
