//! Checks a quorum's signatures as one sum, and singly only when that fails.

use std::sync::Arc;

use alloy_primitives::B256;
use quorate_proto::{
    ValidatorSet, attest_message,
    bls::{Signature, SignatureBytes},
};

#[derive(Debug, Clone)]
pub struct SumCheck {
    pub(super) network_id: B256,
    pub(super) set: Arc<ValidatorSet>,
    pub(super) root: B256,
    /// Ascending by signer.
    pub(super) shares: Vec<(u32, Share)>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Share {
    pub signature: SignatureBytes,
    /// Checked singly before, so one member's bad signatures cannot make us check it again.
    pub verified: bool,
}

#[derive(Debug, Clone)]
pub struct Checked {
    pub(super) root: B256,
    pub(super) good: Vec<u32>,
    pub(super) bad: Vec<u32>,
    /// Of the good signers, if they are a quorum.
    pub(super) sum: Option<SignatureBytes>,
}

/// Signatures that add up. A node uses BLS and nothing else; the simulator's long runs bring a cheap model of it.
pub trait Summable: Copy {
    fn decode(bytes: &SignatureBytes) -> Option<Self>;
    fn encode(&self) -> SignatureBytes;
    fn sum<'a>(parts: impl Iterator<Item = &'a Self>) -> Option<Self>
    where
        Self: 'a;
    /// Whether it could be anyone's signature.
    fn is_usable(&self) -> bool;
    fn holds(&self, message: B256, set: &ValidatorSet, signers: &[u32]) -> bool;
}

impl Summable for Signature {
    fn decode(bytes: &SignatureBytes) -> Option<Self> {
        Self::from_bytes(bytes.as_slice()).ok()
    }

    fn encode(&self) -> SignatureBytes {
        self.to_bytes()
    }

    fn sum<'a>(parts: impl Iterator<Item = &'a Self>) -> Option<Self> {
        Signature::sum(parts)
    }

    fn is_usable(&self) -> bool {
        self.validate().is_ok()
    }

    fn holds(&self, message: B256, set: &ValidatorSet, signers: &[u32]) -> bool {
        self.verify(message.as_slice(), signers.iter().filter_map(|&signer| set.key(signer)))
    }
}

impl SumCheck {
    pub fn run(&self) -> Checked {
        self.run_as::<Signature>()
    }

    pub fn run_as<S: Summable>(&self) -> Checked {
        let message = attest_message(self.network_id, self.set.hash(), self.root);
        let holds = |signature: &S, signers: &[u32]| signature.holds(message, &self.set, signers);
        let decode = |&(signer, share): &(u32, Share)| Some((signer, S::decode(&share.signature)?, share.verified));
        let mut points: Vec<_> = self.shares.iter().filter_map(decode).collect();
        let add_up = |points: &[(u32, S, bool)]| {
            let signers: Vec<u32> = points.iter().map(|point| point.0).collect();
            (signers, S::sum(points.iter().map(|point| &point.1)))
        };
        let (mut good, mut sum) = add_up(&points);
        if !sum.is_some_and(|sum| holds(&sum, &good)) {
            points.retain(|(signer, signature, verified)| *verified || holds(signature, &[*signer]));
            (good, sum) = add_up(&points);
            // Members whose keys cancel out would add up to a certificate that nobody accepts.
            sum = sum.filter(S::is_usable);
        }
        let signers = self.shares.iter().map(|(signer, _)| *signer);
        Checked {
            root: self.root,
            bad: signers.filter(|signer| good.binary_search(signer).is_err()).collect(),
            sum: sum.filter(|_| good.len() >= self.set.quorum()).map(|sum| sum.encode()),
            good,
        }
    }
}
