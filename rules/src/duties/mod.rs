//! Every duty, timer and signing decision of a validator, behind [`Duties::step`].
//!
//! A claim is attested only if this validator derived it from its own chain, the Hub's sealed bytes and certificates.
//! When it cannot, it signs nothing and says why.

mod catch_up;
mod closes;
mod committees;
mod draws;
mod executions;
mod expiry;
mod feed;
mod handovers;
mod io;
mod report;
mod retry;
mod rounds;
mod snapshots;
mod submissions;
mod watches;

use std::sync::Arc;

use alloy_primitives::B256;
pub use closes::CloseStatus;
pub use committees::{Finalized, InterfoldStatus, Ruling};
pub use handovers::KnownSets;
pub use io::{Action, Input, Intake, Notice, ProjectEpoch, Purpose, Query, Setback, Watch};
use quorate_proto::{Batch, ClaimKey, Kind, Member, ValidatorSet};
pub use report::Report;
use serde::{Deserialize, Serialize};
pub use snapshots::SnapshotStatus;

use self::{
    catch_up::CatchUp, closes::Closes, committees::Committees, handovers::Handovers, rounds::Rounds,
    snapshots::Snapshots, watches::Watches,
};
use crate::{
    Millis,
    blocks::Block,
    necter::registry::Projects,
    quorum::{Derived, Participation, SeatActions, Seats},
    sealed::round::RoundState,
};

/// How often [`Input::Tick`] should come.
pub const TICK: Millis = 100;

/// How long a document of the Hub may wait for the chain to know its project and reach its epoch. It is local time,
/// since an endpoint that is catching up passes a day of chain time in moments.
const EPOCH_PATIENCE: Millis = 86_400_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Settings {
    /// Blocks on top of a beacon block before its snapshot is signed.
    pub confirmations: u64,
    /// Blocks on top of an audit block before it decides a round.
    pub audit_confirmations: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { confirmations: 32, audit_confirmations: 2 }
    }
}

/// What a validator keeps across a restart, besides certificates and its signing log.
#[derive(Debug, Clone, Default)]
pub struct Resume {
    pub next_cursor: u64,
    pub open: Vec<Intake>,
    pub next_close: u64,
    pub open_closes: Vec<Notice>,
    pub watches: Vec<Watch>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct DutyStatus {
    pub head: Option<Block>,
    pub peers: Vec<u32>,
    /// Who has signed the latest roots that we did.
    pub signers: Vec<Participation>,
    pub snapshots: Vec<SnapshotStatus>,
    pub submissions_pulled: u64,
    pub open_rounds: usize,
    /// What is holding rounds or closes back, if anything.
    pub rounds_problem: Option<String>,
    pub closes_pulled: u64,
    /// The oldest that have no certificate yet.
    pub closes: Vec<CloseStatus>,
    /// `None` until a deployment has been read.
    pub interfold: Option<InterfoldStatus>,
}

pub struct Duties {
    settings: Settings,
    has_hub: bool,
    head: Option<Block>,
    projects: Arc<Projects>,
    quorum: Seats,
    handovers: Handovers,
    snapshots: Snapshots,
    watches: Watches,
    rounds: Rounds,
    closes: Closes,
    committees: Committees,
    catch_up: CatchUp,
}

/// What one step shares among the duties.
struct Context<'a> {
    now: Millis,
    settings: Settings,
    head: Block,
    projects: &'a Projects,
    quorum: &'a mut Seats,
    actions: Vec<Action>,
}

impl Context<'_> {
    fn attest(&mut self, claims: Vec<Derived>) {
        self.with_quorum(|quorum, now| quorum.attest(now, claims));
    }

    /// The start and the end of an epoch, if the chain knows its project.
    fn span(&self, epoch: ProjectEpoch) -> Option<(u64, u64)> {
        let length = self.projects.get(&epoch.project_id)?.epoch_length;
        Some((length.start(epoch.epoch), length.start(epoch.epoch.saturating_add(1))))
    }

    fn is_pruned(&self, epoch: ProjectEpoch) -> bool {
        self.span(epoch).is_some_and(|(start, _)| start < self.quorum.horizon())
    }

    fn report(&mut self, report: Report) {
        self.actions.push(Action::Report(report));
    }

    fn with_quorum(&mut self, step: impl FnOnce(&mut Seats, Millis) -> SeatActions) {
        self.actions
            .extend(step(self.quorum, self.now).into_iter().map(|(set_id, action)| Action::Quorum(set_id, action)));
    }
}

impl Duties {
    /// `sets` are those that are known, from set 0 on.
    pub fn new(network_id: B256, sets: &[Arc<ValidatorSet>], me: Member, settings: Settings, resume: Resume) -> Self {
        Self {
            settings,
            has_hub: true,
            head: None,
            committees: Committees::new(sets[0].active_from()),
            projects: Arc::default(),
            quorum: Seats::new(network_id, me, sets),
            handovers: Handovers::default(),
            snapshots: Snapshots::default(),
            watches: Watches::resume(resume.watches),
            rounds: Rounds::resume(resume.next_cursor, resume.open),
            closes: Closes::resume(resume.next_close, resume.open_closes),
            catch_up: CatchUp::default(),
        }
    }

    /// For a network that serves Interfold alone. It has no registry, so its set never changes.
    pub fn without_hub(mut self) -> Self {
        let _ = self.quorum.on_sets(0, &[], u64::MAX);
        Self { has_hub: false, ..self }
    }

    #[must_use]
    pub fn step(&mut self, now: Millis, input: Input) -> Vec<Action> {
        if let Input::Head { head, projects } = &input {
            (self.head, self.projects) = (Some(*head), projects.clone());
        }
        let Self {
            settings,
            has_hub,
            head,
            projects,
            quorum,
            handovers,
            snapshots,
            watches,
            rounds,
            closes,
            committees,
            catch_up,
        } = self;
        let mut context =
            Context { now, settings: *settings, head: head.unwrap_or_default(), projects, quorum, actions: vec![] };
        let cx = &mut context;
        match input {
            // The busiest input, and it can start no duty.
            Input::Quorum(set_id, input) => {
                cx.with_quorum(|quorum, now| quorum.step(now, set_id, input));
                return context.actions;
            }
            Input::Tick => cx.with_quorum(Seats::tick),
            Input::Sets(known) => handovers.on_sets(cx, &known),
            Input::Head { .. } => {
                snapshots.on_head(cx);
                rounds.submissions.expire(cx);
                closes.on_head(cx);
            }
            Input::Horizon(horizon) => {
                cx.quorum.on_horizon(horizon);
                rounds.submissions.expire(cx);
                watches.on_horizon(cx);
            }
            Input::Located { query, result } => match query.purpose {
                Purpose::Beacon(epoch) => snapshots.on_located(cx, watches, epoch, result),
                Purpose::Watch => watches.on_located(cx, query.time, result),
                Purpose::Audit => rounds.on_audit_block(cx, query.time, result.ok().flatten()),
            },
            Input::Built { epoch, block, result } => snapshots.on_built(cx, epoch, block, result),
            Input::Pulled(result) => rounds.submissions.on_pulled(cx, result),
            Input::Examined { cursor, result } => rounds.on_examined(cx, cursor, result),
            Input::Executed { key, result } => rounds.on_executed(cx, key, result),
            Input::PulledClose(result) => closes.on_pulled(cx, result),
            Input::Closed { cursor, result } => closes.on_closed(cx, cursor, result),
            Input::Interfold(history) => committees.on_finalized(history),
            Input::Confirmed(results) => committees.on_confirmed(cx, results),
            Input::Refused { key, reason } => {
                snapshots.on_refused(key, &reason);
                rounds.submissions.settle(key);
                closes.settle(key);
                cx.quorum.close(key);
                cx.report(Report::Refused { key, reason });
            }
            Input::Certified(batch) => {
                cx.with_quorum(|quorum, _| quorum.on_certified(&batch));
                rounds.submissions.on_certified(cx, &batch);
                for key in batch.claims().iter().map(|claim| claim.key()) {
                    closes.settle(key);
                    if key.kind == Kind::Snapshot {
                        snapshots.on_certified(key);
                        rounds.submissions.on_snapshot(key);
                    }
                }
            }
            Input::PeerJoined(peer) => {
                catch_up.connected.insert(peer);
                cx.quorum.on_peer_joined();
            }
            Input::PeerLeft(peer) => drop(catch_up.connected.remove(&peer)),
            Input::CaughtUp(peer) => drop(catch_up.pulling.remove(&peer)),
        }
        catch_up.drive(cx);
        committees.drive(cx);
        if *has_hub {
            closes.drive(cx, &mut rounds.submissions);
            rounds.drive(cx);
        }
        if head.is_some() {
            watches.drive(cx);
            snapshots.drive(cx);
        }
        context.actions
    }

    /// The state of a stored round while it is open. One that has settled is certified or has failed.
    pub fn round_state(&self, key: &ClaimKey, cursor: u64) -> Option<RoundState> {
        let submissions = &self.rounds.submissions;
        submissions.state(key).or(submissions.is_awaited(cursor).then_some(RoundState::Pending))
    }

    pub fn signed_batch(&self, root: &B256) -> Option<&Batch> {
        self.quorum.signed_batch(root)
    }

    /// When our last set hands over, and whether we still work for a certificate from before then.
    pub fn departure(&self) -> Option<(u64, bool)> {
        Some((self.quorum.leaves_at()?, !self.quorum.is_idle()))
    }

    pub fn head(&self) -> Block {
        self.head.unwrap_or_default()
    }

    pub fn projects(&self) -> &Arc<Projects> {
        &self.projects
    }

    pub fn interfold(&self) -> Option<&Finalized> {
        self.committees.history.as_ref()
    }

    pub fn status(&self) -> DutyStatus {
        DutyStatus {
            head: self.head,
            peers: self.catch_up.connected.iter().copied().collect(),
            signers: self.quorum.participation(self.head.map_or(0, |head| head.timestamp)),
            snapshots: self.snapshots.status(&self.quorum),
            submissions_pulled: self.rounds.submissions.feed.next_cursor,
            open_rounds: self.rounds.submissions.open_rounds(),
            rounds_problem: self.rounds.problem().or_else(|| self.closes.feed.problem.clone()),
            closes_pulled: self.closes.feed.next_cursor,
            closes: self.closes.status(&self.quorum),
            interfold: self.committees.status(&self.quorum),
        }
    }
}
