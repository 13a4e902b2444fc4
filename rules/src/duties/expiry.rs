//! Decides when a submission that no close has settled is given up.
//!
//! A validator that has been away meets old rounds before their certificates, and must not take those for failures.

use std::ops::Range;

use quorate_proto::{Batch, Kind};

use super::{Context, EPOCH_PATIENCE, ProjectEpoch};
use crate::Millis;

/// Chain time after its epoch's end at which a round is overdue.
const GRACE_SECS: u64 = 86_400;
/// How long peers get to bring an overdue round's certificate. Each old one that they bring starts it again.
const CATCH_UP_PATIENCE: Millis = 30_000;

#[derive(Default)]
pub(super) struct Expiry {
    catching_up_until: Millis,
    /// Spans the submissions that were overdue when we met them, until catching up ends.
    skipped: Option<Range<u64>>,
}

#[derive(Default)]
pub(super) struct Age {
    /// Whether this process has begun to work on it.
    pub was_tried: bool,
    early_since: Option<Millis>,
    overdue_since: Option<Millis>,
}

#[derive(Clone, Copy)]
pub(super) enum Fate {
    Failed(&'static str),
    /// We cannot tell what became of it.
    Dropped,
}

impl Expiry {
    /// `None` while the submission stays open.
    pub fn fate(&mut self, cx: &Context, cursor: u64, epoch: ProjectEpoch, age: &mut Age) -> Option<Fate> {
        let Some((_, end)) = cx.span(epoch).filter(|&(start, _)| start <= cx.head.timestamp) else {
            let is_hopeless = *age.early_since.get_or_insert(cx.now) + EPOCH_PATIENCE <= cx.now;
            return is_hopeless.then_some(Fate::Failed("a day after it was sealed, the chain has not begun its epoch"));
        };
        if cx.is_pruned(epoch) {
            return Some(Fate::Dropped);
        }
        if cx.head.timestamp < end.saturating_add(GRACE_SECS) {
            return None;
        }
        if !age.was_tried {
            let Range { start, end } = self.skipped.take().unwrap_or(cursor..cursor);
            self.skipped = Some(start.min(cursor)..end.max(cursor + 1));
            self.catching_up_until = cx.now + CATCH_UP_PATIENCE;
            return Some(Fate::Dropped);
        }
        let until = self.catching_up_until.max(*age.overdue_since.get_or_insert(cx.now) + CATCH_UP_PATIENCE);
        (until <= cx.now).then_some(Fate::Failed("no certificate a day after its epoch ended"))
    }

    pub fn on_certified(&mut self, cx: &Context, batch: &Batch) {
        let overdue = cx.head.timestamp.saturating_sub(GRACE_SECS);
        if batch.claims().iter().any(|claim| claim.kind == Kind::Round && claim.at < overdue) {
            self.catching_up_until = cx.now + CATCH_UP_PATIENCE;
        }
    }

    pub fn drive(&mut self, cx: &Context) {
        self.skipped.take_if(|_| self.catching_up_until <= cx.now);
    }

    pub fn was_just_skipped(&self, cursor: u64) -> bool {
        self.skipped.as_ref().is_some_and(|skipped| skipped.contains(&cursor))
    }
}
