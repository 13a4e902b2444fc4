//! Holds clean rounds until their audit block is deep enough to decide which are audited.

use std::collections::BTreeMap;

use alloy_primitives::B256;

use super::{Action, Context, Purpose, Query, retry::Retry, submissions::Pending};
use crate::blocks::Boundary;

/// By the time that picks the audit block.
#[derive(Default)]
pub(super) struct Draws(BTreeMap<u64, Waiting>);

#[derive(Default)]
struct Waiting {
    rounds: Vec<Pending>,
    /// The audit block is not deep enough before the head reaches this.
    height: u64,
    retry: Retry,
}

impl Draws {
    pub fn add(&mut self, audit_time: u64, round: Pending) {
        self.0.entry(audit_time).or_default().rounds.push(round);
    }

    pub fn drive(&mut self, cx: &mut Context) {
        for (&time, waiting) in self.0.range_mut(..=cx.head.timestamp) {
            if cx.head.number >= waiting.height && waiting.retry.start(cx.now) {
                cx.actions.push(Action::Locate(Query { time, purpose: Purpose::Audit }));
            }
        }
    }

    /// The audit block's hash and the rounds that it decides, once it is deep enough.
    pub fn on_located(&mut self, cx: &Context, time: u64, found: Option<Boundary>) -> Option<(B256, Vec<Pending>)> {
        let waiting = self.0.get_mut(&time)?;
        let Some(Boundary { after: block, .. }) = found else {
            waiting.retry.failed(cx.now);
            return None;
        };
        waiting.retry.succeeded();
        waiting.height = block.number.saturating_add(cx.settings.audit_confirmations);
        (cx.head.number >= waiting.height).then(|| Some((block.hash, self.0.remove(&time)?.rounds))).flatten()
    }
}
