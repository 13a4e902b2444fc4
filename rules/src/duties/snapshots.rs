//! The snapshot duty. It opens at an epoch's beacon time and ends when the epoch starts.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::B256;
use quorate_proto::{ClaimKey, Kind};
use serde::{Deserialize, Serialize};

use super::{Action, Context, ProjectEpoch, Purpose, Query, Report, Watch, retry::Retry, watches::Watches};
use crate::{
    blocks::{Block, Boundary},
    necter::{epoch::EpochLength, params::PARAMS},
    quorum::{Derived, Seats},
    sealed::proposal::Comparison,
};

/// Anyone can register a project, and so give us a duty.
const MAX_UNDER_WAY: usize = 16;

#[derive(Default)]
pub(super) struct Snapshots {
    duties: BTreeMap<ProjectEpoch, Duty>,
    /// The projects for which the Hub has made a proposal. They go first.
    served: BTreeSet<B256>,
    under_way: usize,
}

struct Duty {
    epoch_length: EpochLength,
    stage: Stage,
    retry: Retry,
    /// Why the last attempt failed.
    problem: Option<String>,
}

enum Stage {
    /// The beacon block is not known to be deep enough before the head reaches `height`.
    Confirming {
        height: u64,
    },
    Building(Block),
    /// Built and equal to the proposal; the block is read once more before signing.
    Rereading(Block, Derived),
    /// Unlike the proposal. Only a reorg can change that, so the block is read again at each new head.
    Differs {
        block: Block,
        read_at: Block,
    },
    Attested,
    Refused,
    Certified,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SnapshotStatus {
    #[serde(flatten)]
    pub epoch: ProjectEpoch,
    /// Chain time at which signing ends.
    pub deadline: u64,
    pub stage: String,
    pub problem: Option<String>,
}

impl Snapshots {
    pub fn on_head(&mut self, cx: &mut Context) {
        let now = cx.head.timestamp;
        for (epoch, duty) in self.duties.extract_if(.., |epoch, duty| now >= duty.epoch_length.start(epoch.epoch)) {
            // With an endpoint that lags, a peer's certificate can come before the duty does.
            if !matches!(duty.stage, Stage::Certified) && !cx.quorum.was_certified_lately(&epoch.snapshot_key()) {
                let stage = duty.describe(epoch, cx.quorum);
                let cause = duty.problem.unwrap_or(stage);
                cx.report(Report::SnapshotMissed { epoch, cause });
                cx.quorum.close(epoch.snapshot_key());
            }
        }
        for (&project_id, project) in cx.projects.iter() {
            let epoch_length = project.epoch_length;
            let epoch = epoch_length.epoch_at(now) + 1;
            let is_ours = cx.quorum.may_sign(epoch_length.start(epoch));
            if is_ours && now >= beacon_time(epoch_length, epoch) && project.consensus_hash(epoch).is_some() {
                let duty = Duty {
                    epoch_length,
                    stage: Stage::Confirming { height: 0 },
                    retry: Retry::default(),
                    problem: None,
                };
                self.duties.entry(ProjectEpoch { project_id, epoch }).or_insert(duty);
            }
        }
    }

    pub fn drive(&mut self, cx: &mut Context) {
        if self.under_way >= MAX_UNDER_WAY {
            return;
        }
        let mut due = Vec::new();
        for (&epoch, duty) in &mut self.duties {
            let epoch_length = duty.epoch_length;
            let locate =
                Action::Locate(Query { time: beacon_time(epoch_length, epoch.epoch), purpose: Purpose::Beacon(epoch) });
            let action = match duty.stage {
                Stage::Confirming { height } if cx.head.number >= height => locate,
                // The block may be replaced during that wait, so its last reading comes after.
                Stage::Rereading(..) if !cx.quorum.knows(epoch_length.start(epoch.epoch)) => {
                    duty.problem = Some("a validator set is announced for this epoch, and not yet finalized".into());
                    continue;
                }
                Stage::Rereading(..) => locate,
                Stage::Differs { read_at, .. } if read_at != cx.head => locate,
                Stage::Building(block) => {
                    let project = cx.projects.get(&epoch.project_id);
                    let Some(consensus_hash) = project.and_then(|p| p.consensus_hash(epoch.epoch)) else { continue };
                    Action::Build { epoch, block, consensus_hash, epoch_length }
                }
                _ => continue,
            };
            let rank = |since| (!self.served.contains(&epoch.project_id), since);
            due.extend(duty.retry.due_since(cx.now).map(|since| (rank(since), &mut duty.retry, action)));
        }
        due.sort_by_key(|(rank, ..)| *rank);
        for (_, retry, action) in due.into_iter().take(MAX_UNDER_WAY - self.under_way) {
            retry.start(cx.now);
            self.under_way += 1;
            cx.actions.push(action);
        }
    }

    pub fn on_located(
        &mut self,
        cx: &mut Context,
        watches: &mut Watches,
        epoch: ProjectEpoch,
        result: Result<Option<Boundary>, String>,
    ) {
        self.under_way = self.under_way.saturating_sub(1);
        let Some(duty) = self.duties.get_mut(&epoch) else { return };
        let found = match result {
            Ok(Some(boundary)) => boundary.before,
            Ok(None) => return duty.retry.failed(cx.now),
            Err(problem) => return duty.failed(cx, problem),
        };
        duty.retry.progressed();
        let height = found.number.saturating_add(cx.settings.confirmations);
        let is_deep = cx.head.number >= height;
        duty.stage = match std::mem::replace(&mut duty.stage, Stage::Refused) {
            Stage::Rereading(block, derived) if block == found && is_deep => {
                watches.add(cx, Watch { epoch, beacon_time: beacon_time(duty.epoch_length, epoch.epoch), block });
                cx.attest(vec![derived]);
                duty.problem = None;
                Stage::Attested
            }
            Stage::Differs { block, .. } if block == found => Stage::Differs { block, read_at: cx.head },
            settled @ (Stage::Attested | Stage::Refused | Stage::Certified) => settled,
            _ if is_deep => Stage::Building(found),
            _ => Stage::Confirming { height },
        };
    }

    pub fn on_built(
        &mut self,
        cx: &mut Context,
        epoch: ProjectEpoch,
        block: Block,
        result: Result<Option<Comparison>, String>,
    ) {
        self.under_way = self.under_way.saturating_sub(1);
        self.served.extend(result.is_ok().then_some(epoch.project_id));
        let asked = |duty: &&mut Duty| matches!(duty.stage, Stage::Building(building) if building == block);
        let Some(duty) = self.duties.get_mut(&epoch).filter(asked) else { return };
        (duty.stage, duty.problem) = match result {
            Err(problem) => {
                // The block may have been replaced, so the next attempt finds it afresh.
                duty.stage = Stage::Confirming { height: 0 };
                return duty.failed(cx, problem);
            }
            Ok(None) => (Stage::Certified, None),
            Ok(Some(Comparison { ours, proposed, body, .. })) if ours == proposed => {
                let claim = epoch.snapshot_key().claim(duty.epoch_length.start(epoch.epoch), ours);
                (Stage::Rereading(block, Derived { claim, body }), None)
            }
            Ok(Some(Comparison { differences, .. })) => {
                let problem = format!("the Hub's proposal differs: {}", differences.join("; "));
                cx.report(Report::ProposalDiffers { epoch, differences });
                (Stage::Differs { block, read_at: Block::default() }, Some(problem))
            }
        };
        duty.retry.succeeded();
    }

    pub fn on_certified(&mut self, key: ClaimKey) {
        if let Some(duty) = self.by_key(key) {
            (duty.stage, duty.problem) = (Stage::Certified, None);
        }
    }

    pub fn on_refused(&mut self, key: ClaimKey, reason: &str) {
        if let Some(duty) = self.by_key(key).filter(|duty| matches!(duty.stage, Stage::Attested)) {
            (duty.stage, duty.problem) = (Stage::Refused, Some(reason.into()));
        }
    }

    pub fn status(&self, quorum: &Seats) -> Vec<SnapshotStatus> {
        let status = |(&epoch, duty): (&ProjectEpoch, &Duty)| SnapshotStatus {
            epoch,
            deadline: duty.epoch_length.start(epoch.epoch),
            stage: duty.describe(epoch, quorum),
            problem: duty.problem.clone(),
        };
        self.duties.iter().map(status).collect()
    }

    fn by_key(&mut self, key: ClaimKey) -> Option<&mut Duty> {
        let duties = (key.kind == Kind::Snapshot).then_some(&mut self.duties)?;
        duties.iter_mut().find(|(epoch, _)| epoch.snapshot_key() == key).map(|(_, duty)| duty)
    }
}

impl Duty {
    fn failed(&mut self, cx: &Context, problem: String) {
        self.problem = Some(problem);
        self.retry.failed(cx.now);
    }

    fn describe(&self, epoch: ProjectEpoch, quorum: &Seats) -> String {
        match self.stage {
            Stage::Confirming { .. } => "waiting for the beacon block to be confirmed".into(),
            Stage::Building(_) | Stage::Rereading(..) => "building".into(),
            Stage::Differs { .. } | Stage::Refused => "not signed".into(),
            Stage::Attested => {
                format!("signed by validators {:?}, short of a quorum", quorum.signers(&epoch.snapshot_key()))
            }
            Stage::Certified => "certified".into(),
        }
    }
}

fn beacon_time(epoch_length: EpochLength, epoch: u64) -> u64 {
    epoch_length.beacon_time(epoch, PARAMS.beacon_offset_secs)
}
