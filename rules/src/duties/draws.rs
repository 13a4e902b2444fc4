//! Holds clean rounds until their audit block is deep enough to decide which are audited.

use std::collections::BTreeMap;

use alloy_primitives::B256;

use super::{Action, Context, Purpose, Query, retry::Retry, submissions::Pending};
use crate::blocks::Boundary;

/// A backlog of rounds must not keep the endpoint from a snapshot, which has a deadline.
const MAX_LOCATING: usize = 4;

/// Rounds by their submission's cursor.
type BySubmission = BTreeMap<u64, Vec<Pending>>;

#[derive(Default)]
pub(super) struct Draws {
    /// By the time that picks the audit block.
    waiting: BTreeMap<u64, Waiting>,
    locating: usize,
}

#[derive(Default)]
struct Waiting {
    rounds: BySubmission,
    /// The audit block is not deep enough before the head reaches this.
    height: u64,
    retry: Retry,
}

impl Draws {
    pub fn add(&mut self, audit_time: u64, round: Pending) {
        self.waiting.entry(audit_time).or_default().rounds.entry(round.cursor).or_default().push(round);
    }

    /// Peers' certificates settle rounds even while our endpoint is down, and those must not pile up here.
    pub fn forget(&mut self, cursor: u64) {
        self.waiting.retain(|_, waiting| {
            waiting.rounds.remove(&cursor);
            !waiting.rounds.is_empty()
        });
    }

    pub fn drive(&mut self, cx: &mut Context) {
        // Newest first, so that a returning validator serves open epochs before old ones.
        for (&time, waiting) in self.waiting.range_mut(..=cx.head.timestamp).rev() {
            if self.locating < MAX_LOCATING && cx.head.number >= waiting.height && waiting.retry.start(cx.now) {
                self.locating += 1;
                cx.actions.push(Action::Locate(Query { time, purpose: Purpose::Audit }));
            }
        }
    }

    /// Once the audit block is deep enough: its hash and all the rounds that it decides, whatever their deadlines.
    pub fn on_located(&mut self, cx: &Context, time: u64, found: Option<Boundary>) -> Option<(B256, BySubmission)> {
        self.locating = self.locating.saturating_sub(1);
        let asked = self.waiting.get_mut(&time)?;
        let found = found.filter(|found| found.is_around(time));
        let Some(Boundary { before, after: block }) = found else {
            asked.retry.failed(cx.now);
            return None;
        };
        asked.retry.succeeded();
        let times = before.timestamp + 1..=block.timestamp;
        let height = block.number.saturating_add(cx.settings.audit_confirmations);
        if cx.head.number < height {
            self.waiting.range_mut(times).for_each(|(_, waiting)| waiting.height = height);
            return None;
        }
        let mut decided = BySubmission::new();
        for (cursor, rounds) in self.waiting.extract_if(times, |_, _| true).flat_map(|(_, waiting)| waiting.rounds) {
            decided.entry(cursor).or_default().extend(rounds);
        }
        Some((block.hash, decided))
    }
}
