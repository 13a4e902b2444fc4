//! Queues the rounds that must be executed, and gathers their claims into groups that every validator forms alike.

use std::collections::{BTreeMap, VecDeque};

use quorate_proto::ClaimKey;

use super::{
    Action, Context, Setback,
    submissions::{Pending, Submissions},
};
use crate::{Millis, necter::receipt::Receipt, quorum::Derived};

const MAX_RUNNING: usize = 64;
/// Rounds of a closed epoch start only while fewer than this run, so an open epoch's never wait behind many.
const MAX_RUNNING_FOR_LATE: usize = 8;
const MAX_CRASHES: u32 = 3;
const RETRY_AFTER: Millis = 2_000;
/// How long finished claims wait for the next one in their group, so that a slow task holds back no other.
const GROUP_PATIENCE: Millis = 1_000;

#[derive(Default)]
pub(super) struct Executions {
    /// Those of open epochs, and the late ones.
    queues: [VecDeque<Run>; 2],
    paused: VecDeque<(Millis, Run)>,
    running: BTreeMap<ClaimKey, Run>,
    groups: BTreeMap<u64, Group>,
    next_group: u64,
    /// The latest setback that is being retried.
    problem: Option<(ClaimKey, String)>,
}

struct Run {
    round: Pending,
    group: u64,
    crashes: u32,
}

struct Group {
    unfinished: usize,
    finished: Vec<Derived>,
    last_finished: Millis,
}

impl Executions {
    pub fn add_group(&mut self, rounds: Vec<Pending>) {
        let group = self.next_group;
        self.next_group += 1;
        self.groups.insert(group, Group { unfinished: rounds.len(), finished: Vec::new(), last_finished: 0 });
        rounds.into_iter().for_each(|round| self.enqueue(Run { round, group, crashes: 0 }));
    }

    /// Peers' certificates settle rounds even while our workers are stuck, and those must not pile up here.
    pub fn forget(&mut self, now: Millis, cursor: u64) {
        let mut groups = Vec::new();
        let mut stays = |run: &Run| {
            groups.extend((run.round.cursor == cursor).then_some(run.group));
            run.round.cursor != cursor
        };
        self.queues.iter_mut().for_each(|queue| queue.retain(&mut stays));
        self.paused.retain(|(_, run)| stays(run));
        groups.into_iter().for_each(|group| self.finish(now, group, None));
    }

    /// Starts what has room to run, and returns the claims that are ready, each list for one root.
    pub fn drive(&mut self, cx: &mut Context, submissions: &Submissions) -> Vec<Vec<Derived>> {
        while let Some((_, run)) = self.paused.pop_front_if(|(due, _)| *due <= cx.now) {
            self.enqueue(run);
        }
        while let Some(run) = self.next() {
            let key = run.round.key;
            if submissions.state(&key).is_some() {
                cx.actions.push(Action::Execute { key, job: run.round.case.job.clone() });
                self.running.insert(key, run);
            } else {
                self.finish(cx.now, run.group, None);
            }
        }
        let mut ready = Vec::new();
        self.groups.retain(|_, group| {
            if !group.finished.is_empty() && (group.unfinished == 0 || group.last_finished + GROUP_PATIENCE <= cx.now) {
                ready.push(std::mem::take(&mut group.finished));
            }
            group.unfinished > 0
        });
        ready
    }

    /// Returns why the round has failed, if it has.
    pub fn on_executed(&mut self, now: Millis, key: ClaimKey, result: Result<Receipt, Setback>) -> Option<String> {
        let mut run = self.running.remove(&key)?;
        run.crashes += u32::from(matches!(result, Err(Setback::Crashed(_))));
        self.problem.take_if(|(of, _)| *of == key);
        match result {
            Ok(receipt) => self.finish(now, run.group, run.round.derive(Some(receipt))),
            Err(setback) if matches!(setback, Setback::Final(_)) || run.crashes >= MAX_CRASHES => {
                self.finish(now, run.group, None);
                return Some(setback.to_string());
            }
            Err(setback) => {
                self.problem = Some((key, setback.to_string()));
                self.paused.push_back((now + RETRY_AFTER, run));
            }
        }
        None
    }

    pub fn problem(&self, submissions: &Submissions) -> Option<&String> {
        self.problem.as_ref().filter(|(key, _)| submissions.state(key).is_some()).map(|(_, problem)| problem)
    }

    fn enqueue(&mut self, run: Run) {
        self.queues[usize::from(run.round.is_late)].push_back(run);
    }

    fn next(&mut self) -> Option<Run> {
        let queues = self.queues.iter_mut().zip([MAX_RUNNING, MAX_RUNNING_FOR_LATE]);
        queues.filter(|(_, most)| self.running.len() < *most).find_map(|(queue, _)| queue.pop_front())
    }

    fn finish(&mut self, now: Millis, group: u64, derived: Option<Derived>) {
        if let Some(group) = self.groups.get_mut(&group) {
            group.unfinished -= 1;
            group.last_finished = now;
            group.finished.extend(derived);
        }
    }
}
