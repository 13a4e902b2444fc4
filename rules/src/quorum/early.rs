//! Attestations for roots that this validator has not derived, or not yet.

use std::collections::VecDeque;

use alloy_primitives::B256;
use quorate_proto::{Attestation, bls::SignatureBytes};

use crate::{Millis, Recent};

/// For each member, so a flood displaces only its sender's own attestations.
const MAX_EARLY: usize = 4096;
const MAX_UNEXPLAINED: usize = 64;
/// A member that still wants a root signed sends its attestation again well within this.
const KEPT_FOR: Millis = 60_000;
/// How long a root may stay unknown before we ask what is under it, and how long we wait for the answer.
const PATIENCE: Millis = 2_000;
const ASK_EVERY: Millis = 500;
const MAX_ASKS: u8 = 3;

pub(super) struct Early(Vec<Sender>);

struct Sender {
    /// Each with the time at which it is forgotten.
    signatures: Recent<B256, (Millis, SignatureBytes)>,
    unexplained: VecDeque<Question>,
    next_ask: Millis,
}

struct Question {
    due: Millis,
    root: B256,
    asked: u8,
}

impl Early {
    pub fn new(members: usize) -> Self {
        let sender = |_| Sender { signatures: Recent::new(MAX_EARLY), unexplained: VecDeque::new(), next_ask: 0 };
        Self((0..members).map(sender).collect())
    }

    pub fn keep(&mut self, now: Millis, Attestation { signer, root, signature }: Attestation) {
        let Some(Sender { signatures, unexplained, .. }) = self.0.get_mut(signer as usize) else { return };
        if signatures.insert(root, (now + KEPT_FOR, signature)) && unexplained.len() < MAX_UNEXPLAINED {
            unexplained.push_back(Question { due: now + PATIENCE, root, asked: 0 });
        }
    }

    pub fn take(&mut self, root: B256) -> Vec<(u32, SignatureBytes)> {
        let take = |(signer, sender): (u32, &mut Sender)| {
            let (_, signature) = sender.signatures.remove(&root)?;
            sender.stop_asking(root);
            Some((signer, signature))
        };
        (0..).zip(&mut self.0).filter_map(take).collect()
    }

    pub fn on_explained(&mut self, signer: u32, root: B256) {
        if let Some(sender) = self.0.get_mut(signer as usize) {
            sender.stop_asking(root);
        }
    }

    /// Forgets what is old, and gives at most one long-unknown root for each member.
    pub fn tick(&mut self, now: Millis) -> Vec<(u32, B256)> {
        (0..).zip(&mut self.0).filter_map(|(signer, sender)| Some((signer, sender.tick(now)?))).collect()
    }
}

impl Sender {
    fn tick(&mut self, now: Millis) -> Option<B256> {
        while self.signatures.pop_oldest_if(|(until, _)| *until <= now).is_some() {}
        let Question { root, asked, .. } = self.unexplained.pop_front_if(|next| next.due.max(self.next_ask) <= now)?;
        self.next_ask = now + ASK_EVERY;
        if asked + 1 < MAX_ASKS {
            self.unexplained.push_back(Question { due: now + PATIENCE, root, asked: asked + 1 });
        }
        Some(root)
    }

    fn stop_asking(&mut self, root: B256) {
        self.unexplained.retain(|question| question.root != root);
    }
}
