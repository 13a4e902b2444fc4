//! Pulls certificates from each connected peer in turn. Gossip is best effort; this is what makes it add up.

use std::collections::BTreeSet;

use super::{Action, Context};
use crate::Millis;

const PULL_EVERY: Millis = 500;

#[derive(Default)]
pub(super) struct CatchUp {
    pub connected: BTreeSet<u32>,
    /// A slow peer keeps only its own turn waiting.
    pub pulling: BTreeSet<u32>,
    last: u32,
    due: Millis,
}

impl CatchUp {
    pub fn drive(&mut self, cx: &mut Context) {
        let mut in_turn = self.connected.range(self.last + 1..).chain(self.connected.range(..=self.last));
        if self.due <= cx.now
            && let Some(&peer) = in_turn.find(|peer| !self.pulling.contains(peer))
        {
            self.pulling.insert(peer);
            (self.last, self.due) = (peer, cx.now + PULL_EVERY);
            cx.actions.push(Action::CatchUp(peer));
        }
    }
}
