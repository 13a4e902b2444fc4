//! Pulls the Hub's submissions in order, and keeps each of their rounds open until it is certified or has failed.

use std::collections::{BTreeMap, BTreeSet};

use quorate_proto::{Batch, ClaimKey};

use super::{
    Action, Context, Intake, ProjectEpoch, Report,
    expiry::{Age, Expiry, Fate},
    feed::Feed,
    retry::Retry,
};
use crate::{
    necter::epoch::EpochLength,
    sealed::{
        examine::{Case, Verdict},
        round::{RoundState, Slot},
    },
};

/// Past either limit no more is pulled until some rounds settle.
const MAX_OPEN_ROUNDS: usize = 32_768;
const MAX_HELD_BYTES: usize = 256 << 20;
const MAX_EXAMINING: usize = 4;
/// Chain time after its epoch's end by which an honest Hub has closed it.
const LATE_AFTER_SECS: u64 = 3600;

pub(super) struct Submissions {
    pub feed: Feed,
    open: BTreeMap<u64, Submission>,
    rounds: BTreeMap<ClaimKey, Round>,
    examining: usize,
    expiry: Expiry,
    /// Submissions whose inputs are no longer needed, nor counted as held.
    pub released: Vec<u64>,
}

struct Submission {
    epoch: ProjectEpoch,
    bytes: usize,
    age: Age,
    open: BTreeSet<u32>,
    unexamined: BTreeSet<u32>,
    /// Rounds whose inputs are still needed, and so keep the sealed bytes in memory.
    unattested: BTreeSet<u32>,
    examine: Retry,
    /// Why it could not be examined.
    problem: Option<String>,
}

struct Round {
    cursor: u64,
    slot: Slot,
    state: RoundState,
}

/// A valid round on its way to a claim.
pub(super) struct Pending {
    pub key: ClaimKey,
    pub cursor: u64,
    /// The claim's `at`.
    pub at: u64,
    /// Its epoch is long over, so it waits behind the rounds of open ones.
    pub is_late: bool,
    pub case: Box<Case>,
}

impl Submissions {
    pub fn resume(next_cursor: u64, open: Vec<Intake>) -> Self {
        let feed = Feed::resume(next_cursor);
        let (rounds, examining, expiry, released) = Default::default();
        let mut submissions = Self { feed, open: BTreeMap::new(), rounds, examining, expiry, released };
        open.into_iter().for_each(|intake| submissions.admit(intake));
        submissions
    }

    pub fn drive(&mut self, cx: &mut Context) {
        self.expiry.drive(cx);
        if !self.is_full() {
            cx.actions.extend(self.feed.start(cx.now).map(Action::Pull));
        }
        // Newest first, so that a returning validator serves open epochs before old ones.
        for (&cursor, submission) in self.open.iter_mut().rev().filter(|(_, open)| !open.unexamined.is_empty()) {
            let Some(epoch_length) = length_if_begun(cx, submission.epoch) else { continue };
            if self.examining < MAX_EXAMINING && submission.examine.start(cx.now) {
                self.examining += 1;
                submission.age.was_tried = true;
                let seqs = submission.unexamined.iter().copied().collect();
                cx.actions.push(Action::Examine { cursor, seqs, epoch_length });
            }
        }
    }

    /// Forgets the submissions that have no open round, and gives their cursors.
    pub fn take_finished(&mut self) -> impl Iterator<Item = u64> {
        self.open.extract_if(.., |_, submission| submission.open.is_empty()).map(|(cursor, _)| cursor)
    }

    pub fn on_pulled(&mut self, cx: &mut Context, result: Result<Option<Intake>, String>) {
        if let Some(intake) = self.feed.on_pulled(cx.now, result) {
            let cursor = intake.cursor;
            self.admit(intake);
            self.expire_one(cx, cursor);
        }
    }

    /// Returns the rounds that proved valid.
    pub fn on_examined(
        &mut self,
        cx: &mut Context,
        cursor: u64,
        result: Result<Vec<(u32, Verdict)>, String>,
    ) -> Vec<Pending> {
        self.examining = self.examining.saturating_sub(1);
        let Some(submission) = self.open.get_mut(&cursor) else { return Vec::new() };
        // Whatever is left unexamined below is tried again after a pause.
        submission.examine.failed(cx.now);
        let epoch = submission.epoch;
        submission.problem = result.as_ref().err().cloned();
        let (Ok(verdicts), Some((at, end))) = (result, cx.span(epoch)) else { return Vec::new() };
        let is_late = end.saturating_add(LATE_AFTER_SECS) <= cx.head.timestamp;
        let judged = verdicts.into_iter().filter(|(_, verdict)| !matches!(verdict, Verdict::NeedsSnapshot));
        let fresh: Vec<_> = judged.filter(|(seq, _)| submission.unexamined.remove(seq)).collect();
        let mut valid = Vec::new();
        for (seq, verdict) in fresh {
            let key = epoch.slot(seq).key();
            match verdict {
                // It stays open until its own set's certificate comes.
                Verdict::Valid(_) if !cx.quorum.may_sign(at) => _ = self.mark_attested(key),
                Verdict::Valid(case) => valid.push(Pending { key, cursor, at, is_late, case }),
                Verdict::Invalid(cause) => self.fail(cx, key, cause),
                Verdict::Certified | Verdict::NeedsSnapshot => drop(self.settle(key)),
            }
        }
        valid
    }

    /// Gives up the submissions that have waited too long.
    pub fn expire(&mut self, cx: &mut Context) {
        let cursors: Vec<_> = self.open.keys().copied().collect();
        cursors.into_iter().for_each(|cursor| self.expire_one(cx, cursor));
    }

    pub fn on_certified(&mut self, cx: &Context, batch: &Batch) {
        self.expiry.on_certified(cx, batch);
        batch.claims().iter().for_each(|claim| _ = self.settle(claim.key()));
    }

    /// Rounds that waited for this snapshot can now be examined.
    pub fn on_snapshot(&mut self, key: ClaimKey) {
        let waiting =
            self.open.values_mut().filter(|open| !open.unexamined.is_empty() && open.epoch.snapshot_key() == key);
        waiting.for_each(|submission| submission.examine.hurry());
    }

    pub fn set_state(&mut self, key: ClaimKey, state: RoundState) {
        if let Some(round) = self.rounds.get_mut(&key) {
            round.state = state;
        }
    }

    /// Says whether the round is still open, and so worth attesting.
    pub fn mark_attested(&mut self, key: ClaimKey) -> bool {
        let Some(round) = self.rounds.get(&key) else { return false };
        let Some(Submission { unattested, .. }) = self.open.get_mut(&round.cursor) else { return false };
        let was_unattested = unattested.remove(&round.slot.seq);
        self.released.extend((was_unattested && unattested.is_empty()).then_some(round.cursor));
        was_unattested
    }

    /// `unpaid` ascends.
    pub fn fail_unpaid(&mut self, cx: &mut Context, epoch: ProjectEpoch, unpaid: &[u32]) {
        let open = self.open.values().filter(|open| open.epoch == epoch).flat_map(|submission| &submission.open);
        for seq in open.copied().filter(|seq| unpaid.binary_search(seq).is_ok()).collect::<Vec<_>>() {
            self.fail(cx, epoch.slot(seq).key(), "the epoch closed without its certificate".into());
        }
    }

    pub fn fail(&mut self, cx: &mut Context, key: ClaimKey, cause: String) {
        if let Some(slot) = self.settle(key) {
            cx.quorum.close(key);
            cx.report(Report::RoundFailed { slot, cause });
        }
    }

    /// Forgets a round, and returns its slot if it was open.
    pub fn settle(&mut self, key: ClaimKey) -> Option<Slot> {
        self.mark_attested(key);
        let Round { cursor, slot, .. } = self.rounds.remove(&key)?;
        let submission = self.open.get_mut(&cursor)?;
        submission.open.remove(&slot.seq);
        submission.unexamined.remove(&slot.seq);
        Some(slot)
    }

    pub fn state(&self, key: &ClaimKey) -> Option<RoundState> {
        self.rounds.get(key).map(|round| round.state)
    }

    /// Whether this submission is yet to be pulled, or peers may yet bring the certificates of its rounds.
    pub fn is_awaited(&self, cursor: u64) -> bool {
        cursor >= self.feed.next_cursor || self.expiry.was_just_skipped(cursor)
    }

    pub fn problem(&self) -> Option<&String> {
        let mut unexamined = self.open.values().filter(|open| !open.unexamined.is_empty());
        self.feed.problem.as_ref().or_else(|| unexamined.find_map(|open| open.problem.as_ref()))
    }

    /// Whether a submission of this epoch, from before that cursor, is still open.
    pub fn holds_any(&self, epoch: ProjectEpoch, before: u64) -> bool {
        self.open.range(..before).rev().any(|(_, submission)| submission.epoch == epoch)
    }

    pub fn is_full(&self) -> bool {
        let held = self.open.values().filter(|open| !open.unattested.is_empty()).map(|open| open.bytes);
        self.rounds.len() >= MAX_OPEN_ROUNDS || held.sum::<usize>() >= MAX_HELD_BYTES
    }

    pub fn open_rounds(&self) -> usize {
        self.rounds.len()
    }

    fn expire_one(&mut self, cx: &mut Context, cursor: u64) {
        let Some(Submission { epoch, age, open, .. }) = self.open.get_mut(&cursor) else { return };
        let Some(fate) = self.expiry.fate(cx, cursor, *epoch, age) else { return };
        for key in open.iter().map(|&seq| epoch.slot(seq).key()).collect::<Vec<_>>() {
            match fate {
                Fate::Failed(cause) => self.fail(cx, key, cause.into()),
                Fate::Dropped => drop(self.settle(key)),
            }
        }
    }

    fn admit(&mut self, Intake { cursor, epoch, seqs, bytes }: Intake) {
        let open: BTreeSet<u32> = seqs.into_iter().collect();
        let slots = open.iter().map(|&seq| epoch.slot(seq));
        self.rounds.extend(slots.map(|slot| (slot.key(), Round { cursor, slot, state: RoundState::Pending })));
        let (unexamined, unattested, examine) = (open.clone(), open.clone(), Retry::default());
        let (age, problem) = (Age::default(), None);
        self.open.insert(cursor, Submission { epoch, bytes, age, open, unexamined, unattested, examine, problem });
    }
}

/// `None` until our own chain is in the epoch. Nothing is signed for a later one, which may be another set's.
fn length_if_begun(cx: &Context, epoch: ProjectEpoch) -> Option<EpochLength> {
    let length = cx.projects.get(&epoch.project_id)?.epoch_length;
    (length.start(epoch.epoch) <= cx.head.timestamp).then_some(length)
}
