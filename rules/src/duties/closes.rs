//! The close duty: it fails an epoch's unpaid rounds, and attests its rewards and reputation table under one root.
//!
//! It has no deadline, since each table builds on the one before.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::B256;
use quorate_proto::{ClaimKey, Kind};
use serde::{Deserialize, Serialize};

use super::{Action, Context, Notice, ProjectEpoch, Report, feed::Feed, retry::Retry, submissions::Submissions};
use crate::{
    necter::params::PARAMS,
    quorum::Seats,
    sealed::close::{Closed, Obstacle},
};

/// Past this no more are pulled until some are certified.
const MAX_OPEN: usize = 1024;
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

    pub fn drive(&mut self, cx: &mut Context, submissions: &mut Submissions) {
        if self.open.len() < MAX_OPEN {
            cx.actions.extend(self.feed.start(cx.now).map(Action::PullClose));
        }
        let pulled = submissions.feed.next_cursor;
        let due = self.open.extract_if(.., |&cursor, duty| {
            let Notice { epoch, next_submission, .. } = duty.notice;
            if pulled < next_submission {
                return false;
            }
            for seq in std::mem::take(&mut duty.notice.unpaid) {
                submissions.fail(cx, epoch.slot(seq).key(), "the epoch closed without its certificate".into());
            }
            if !duty.uncertified.is_empty()
                && !duty.is_attested
                && self.deriving < MAX_DERIVING
                && let Some(consensus_hash) = consensus_if_ended(cx, epoch)
                && duty.retry.start(cx.now)
            {
                self.deriving += 1;
                cx.actions.push(Action::Close { cursor, consensus_hash });
            }
            // After a restart, only the close can tell an open submission which of its rounds went unpaid.
            duty.uncertified.is_empty() && !submissions.holds_any(epoch, next_submission)
        });
        let finished: Vec<_> = due.map(|(cursor, _)| Action::CloseFinished(cursor)).collect();
        cx.actions.extend(finished);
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
}

impl Duty {
    fn new(notice: Notice) -> Self {
        let (subject, uncertified) = (notice.epoch.rewards_key().subject, [Kind::Rewards, Kind::Reputation].into());
        Self { notice, subject, uncertified, is_attested: false, retry: Retry::default(), problem: None }
    }
}

/// `None` until our own chain is `settle` past the epoch, so that no Hub can close one that is still running.
fn consensus_if_ended(cx: &Context, epoch: ProjectEpoch) -> Option<B256> {
    let project = cx.projects.get(&epoch.project_id)?;
    let settled = project.epoch_length.start(epoch.epoch.saturating_add(1)).saturating_add(PARAMS.settle);
    project.consensus_hash(epoch.epoch).filter(|_| settled <= cx.head.timestamp)
}
