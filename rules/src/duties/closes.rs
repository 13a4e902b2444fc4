//! The close duty: it fails an epoch's unpaid rounds, and attests its rewards and reputation table under one root.
//!
//! It has no deadline short of the horizon, since each table builds on the one before.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use alloy_primitives::B256;
use quorate_proto::{ClaimKey, Kind};
use serde::{Deserialize, Serialize};

use super::{
    Action, Context, EPOCH_PATIENCE, Notice, ProjectEpoch, Report, feed::Feed, retry::Retry, submissions::Submissions,
};
use crate::{
    Millis,
    necter::params::PARAMS,
    quorum::Seats,
    sealed::close::{Closed, Obstacle},
};

/// Past either limit no more are pulled until some are done with.
const MAX_OPEN: usize = 1024;
const MAX_UNPAID_HELD: usize = 1 << 20;
const MAX_DERIVING: usize = 2;
const MAX_IN_STATUS: usize = 16;

pub(super) struct Closes {
    pub feed: Feed,
    open: BTreeMap<u64, Duty>,
    deriving: usize,
}

struct Duty {
    notice: Notice,
    subject: B256,
    uncertified: BTreeSet<Kind>,
    is_attested: bool,
    /// Since when its epoch has been found not to have ended.
    early_since: Option<Millis>,
    /// How many submissions had been pulled when it last made room for more.
    unstuck_at: Option<u64>,
    retry: Retry,
    problem: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CloseStatus {
    #[serde(flatten)]
    pub epoch: ProjectEpoch,
    pub stage: String,
    pub problem: Option<String>,
}

impl Closes {
    pub fn resume(next_cursor: u64, open: Vec<Notice>) -> Self {
        let open = open.into_iter().map(|notice| (notice.cursor, Duty::new(notice))).collect();
        Self { feed: Feed::resume(next_cursor), open, deriving: 0 }
    }

    pub fn on_pulled(&mut self, cx: &Context, result: Result<Option<Notice>, String>) {
        self.open.extend(self.feed.on_pulled(cx.now, result).map(|notice| (notice.cursor, Duty::new(notice))));
    }

    /// A close for an epoch that never ends must not keep its room for good.
    pub fn on_head(&mut self, cx: &mut Context) {
        let is_full = self.is_full();
        for duty in self.open.values_mut().filter(|duty| !duty.uncertified.is_empty()) {
            let epoch = duty.notice.epoch;
            if consensus_if_ended(cx, epoch).is_none()
                && *duty.early_since.get_or_insert(cx.now) + EPOCH_PATIENCE <= cx.now
                && is_full
            {
                duty.give_up();
                let cause = "a day after it was sealed, the chain has not ended its epoch".into();
                cx.report(Report::CloseRefused { epoch, cause });
            }
        }
    }

    pub fn drive(&mut self, cx: &mut Context, submissions: &mut Submissions) {
        if !self.is_full() {
            cx.actions.extend(self.feed.start(cx.now).map(Action::PullClose));
        }
        let (mut due, is_stuck) = (Vec::new(), submissions.is_full());
        self.open.retain(|&cursor, duty| {
            if cx.is_pruned(duty.notice.epoch) {
                duty.give_up();
            }
            let Notice { epoch, next_submission, .. } = duty.notice;
            let pulled = submissions.feed.next_cursor;
            if pulled < next_submission {
                // The unpaid rounds may be what keeps the rest from being pulled.
                if is_stuck && duty.unstuck_at.replace(pulled) != Some(pulled) {
                    submissions.fail_unpaid(cx, epoch, &duty.notice.unpaid);
                }
                return true;
            }
            if !duty.notice.unpaid.is_empty() {
                submissions.fail_unpaid(cx, epoch, &std::mem::take(&mut duty.notice.unpaid));
            }
            // After a restart, only the close can tell an open submission which of its rounds went unpaid.
            if duty.uncertified.is_empty() && !submissions.holds_any(epoch, next_submission) {
                cx.actions.push(Action::CloseFinished(cursor));
                return false;
            }
            if !duty.uncertified.is_empty() && !duty.is_attested && self.deriving < MAX_DERIVING {
                let since = duty.retry.due_since(cx.now);
                due.extend(since.and_then(|since| Some((since, Reverse(cursor), consensus_if_ended(cx, epoch)?))));
            }
            true
        });
        // Of those never tried the newest goes first, so that a returning validator serves open epochs before old ones.
        due.sort_unstable();
        for (_, Reverse(cursor), consensus_hash) in due.into_iter().take(MAX_DERIVING - self.deriving) {
            if self.open.get_mut(&cursor).is_some_and(|duty| duty.retry.start(cx.now)) {
                self.deriving += 1;
                cx.actions.push(Action::Close { cursor, consensus_hash });
            }
        }
    }

    pub fn on_closed(&mut self, cx: &mut Context, cursor: u64, result: Result<Closed, Obstacle>) {
        self.deriving = self.deriving.saturating_sub(1);
        let Some(duty) = self.open.get_mut(&cursor) else { return };
        let epoch = duty.notice.epoch;
        duty.problem = result.as_ref().err().map(ToString::to_string);
        match result {
            Ok(Closed { mut claims, remarks }) => {
                remarks.into_iter().for_each(|remark| cx.report(Report::CloseDoubted { epoch, remark }));
                claims.retain(|derived| duty.uncertified.contains(&derived.claim.kind));
                duty.uncertified = claims.iter().map(|derived| derived.claim.kind).collect();
                duty.is_attested = true;
                cx.attest(claims);
            }
            Err(Obstacle::Lacking(_)) => duty.retry.failed(cx.now),
            Err(Obstacle::Invalid(cause)) => {
                duty.uncertified.clear();
                cx.report(Report::CloseRefused { epoch, cause });
            }
        }
    }

    /// The claim is certified, or the signing log will never record it.
    pub fn settle(&mut self, key: ClaimKey) {
        if matches!(key.kind, Kind::Rewards | Kind::Reputation) {
            for duty in self.open.values_mut().filter(|duty| duty.subject == key.subject) {
                duty.uncertified.remove(&key.kind);
            }
        }
    }

    pub fn status(&self, quorum: &Seats) -> Vec<CloseStatus> {
        let status = |duty: &Duty| {
            let stage = match duty.uncertified.first().filter(|_| duty.is_attested) {
                Some(&kind) => {
                    let signers = quorum.signers(&ClaimKey { kind, subject: duty.subject });
                    format!("signed by validators {signers:?}, short of a quorum")
                }
                None => "waiting for the epoch's end, rounds and certificates".into(),
            };
            CloseStatus { epoch: duty.notice.epoch, stage, problem: duty.problem.clone() }
        };
        self.open.values().filter(|duty| !duty.uncertified.is_empty()).take(MAX_IN_STATUS).map(status).collect()
    }

    fn is_full(&self) -> bool {
        let unpaid = self.open.values().map(|duty| duty.notice.unpaid.len());
        self.open.len() >= MAX_OPEN || unpaid.sum::<usize>() >= MAX_UNPAID_HELD
    }
}

impl Duty {
    fn new(mut notice: Notice) -> Self {
        notice.unpaid.sort_unstable();
        let (early_since, unstuck_at, retry, problem) = Default::default();
        let (subject, uncertified) = (notice.epoch.rewards_key().subject, [Kind::Rewards, Kind::Reputation].into());
        Self { notice, subject, uncertified, is_attested: false, early_since, unstuck_at, retry, problem }
    }

    /// It then waits for nothing, and fails no round.
    fn give_up(&mut self) {
        self.uncertified.clear();
        (self.notice.next_submission, self.notice.unpaid) = (0, Vec::new());
    }
}

/// `None` until our own chain is `settle` past the epoch, so that no Hub can close one that is still running.
fn consensus_if_ended(cx: &Context, epoch: ProjectEpoch) -> Option<B256> {
    let project = cx.projects.get(&epoch.project_id)?;
    let settled = project.epoch_length.start(epoch.epoch.saturating_add(1)).saturating_add(PARAMS.settle);
    project.consensus_hash(epoch.epoch).filter(|_| settled <= cx.head.timestamp)
}
