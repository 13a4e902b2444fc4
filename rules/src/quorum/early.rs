//! Attestations for roots that this validator has not derived, or not yet.

use std::collections::VecDeque;

use alloy_primitives::B256;
use quorate_proto::{Attestation, bls::SignatureBytes};

use crate::{Millis, Recent};

/// For each member, so a flood displaces only its sender's own attestations.
const MAX_EARLY: usize = 4096;
const MAX_UNEXPLAINED: usize = 64;
/// How long a root may stay unknown before we ask what is under it.
const PATIENCE: Millis = 2_000;
const ASK_EVERY: Millis = 500;

pub(super) struct Early(Vec<Sender>);

struct Sender {
    signatures: Recent<B256, SignatureBytes>,
    unexplained: VecDeque<(Millis, B256)>,
    next_ask: Millis,
}

impl Early {
    pub fn new(members: usize) -> Self {
        let sender = |_| Sender { signatures: Recent::new(MAX_EARLY), unexplained: VecDeque::new(), next_ask: 0 };
        Self((0..members).map(sender).collect())
    }

    pub fn keep(&mut self, now: Millis, attestation: Attestation) {
        let Some(sender) = self.0.get_mut(attestation.signer as usize) else { return };
        if sender.signatures.insert(attestation.root, attestation.signature)
            && sender.unexplained.len() < MAX_UNEXPLAINED
        {
            sender.unexplained.push_back((now + PATIENCE, attestation.root));
        }
    }

    pub fn take(&mut self, root: B256) -> Vec<(u32, SignatureBytes)> {
        let senders = (0..).zip(&mut self.0);
        senders.filter_map(|(signer, sender)| Some((signer, sender.signatures.remove(&root)?))).collect()
    }

    /// At most one long-unknown root for each member.
    pub fn unexplained(&mut self, now: Millis) -> Vec<(u32, B256)> {
        let senders = (0..).zip(&mut self.0).filter(|(_, sender)| sender.next_ask <= now);
        senders.filter_map(|(signer, sender)| Some((signer, sender.pop_unexplained(now)?))).collect()
    }
}

impl Sender {
    fn pop_unexplained(&mut self, now: Millis) -> Option<B256> {
        while let Some((_, root)) = self.unexplained.pop_front_if(|(due, _)| *due <= now) {
            if self.signatures.get(&root).is_some() {
                self.next_ask = now + ASK_EVERY;
                return Some(root);
            }
        }
        None
    }
}
