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

impl SumCheck {
    pub fn run(&self) -> Checked {
        let message = attest_message(self.network_id, self.set.hash(), self.root);
        let holds = |signature: &Signature, signers: &[u32]| {
            signature.verify(message.as_slice(), signers.iter().filter_map(|&signer| self.set.key(signer)))
        };
        let decode = |&(signer, share): &(u32, Share)| {
            Some((signer, Signature::from_bytes(share.signature.as_slice()).ok()?, share.verified))
        };
        let mut points: Vec<_> = self.shares.iter().filter_map(decode).collect();
        let add_up = |points: &[(u32, Signature, bool)]| {
            let signers: Vec<u32> = points.iter().map(|point| point.0).collect();
            (signers, Signature::sum(points.iter().map(|point| &point.1)))
        };
        let (mut good, mut sum) = add_up(&points);
        if !sum.is_some_and(|sum| holds(&sum, &good)) {
            points.retain(|(signer, signature, verified)| *verified || holds(signature, &[*signer]));
            (good, sum) = add_up(&points);
            // Members whose keys cancel out would add up to a certificate that nobody accepts.
            sum = sum.filter(|sum| sum.validate().is_ok());
        }
        let signers = self.shares.iter().map(|(signer, _)| *signer);
        Checked {
            root: self.root,
            bad: signers.filter(|signer| good.binary_search(signer).is_err()).collect(),
            sum: sum.filter(|_| good.len() >= self.set.quorum()).map(|sum| sum.to_bytes()),
            good,
        }
    }
}
