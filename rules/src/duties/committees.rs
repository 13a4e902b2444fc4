//! Certifies each of Interfold's committees that a finalized block holds exactly as it is rebuilt.
//!
//! A request is judged as of the block that decided it, so every validator reaches one verdict however late it looks.
//! Nothing is signed, and no alarm raised, on logs that have not been confirmed complete.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use alloy_primitives::{B256, U256};
use quorate_proto::ClaimKey;
use serde::{Deserialize, Serialize};

use super::{Action, Context, Report, retry::Retry};
use crate::{
    Millis,
    blocks::Block,
    interfold::{HistoryError, Moment, Replay, Sortition},
    quorum::{Derived, Seats},
    sealed::body::committee_body,
};

/// Validators that start on one long history cut it into the same batches, and so sign the same roots.
const BATCH: usize = 32;
/// While no quorum answers, the rest of a history waits.
const MAX_SIGNED: usize = 8 * BATCH;
/// A failed confirmation may have read the whole history again.
const LONGEST_PAUSE: Millis = 300_000;

/// A deployment's history, and the block up to which it is final.
#[derive(Debug, Clone)]
pub struct Finalized {
    pub block: Block,
    pub replay: Arc<Replay>,
}

impl Finalized {
    /// The request as of the block that decided it, or as of the finalized block while it is open.
    pub fn sortition(&self, e3_id: U256) -> Result<Sortition, HistoryError> {
        let latest = self.replay.sortition(e3_id, Moment::end_of(self.block))?;
        match latest.decided_at {
            Some(at) => self.replay.sortition(e3_id, Moment { log_index: u64::MAX, ..at }),
            None => Ok(latest),
        }
    }
}

/// Why a request will never get this validator's signature.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    pub e3_id: B256,
    /// Where the chain broke the rules. Empty for a request that failed as the rules say.
    pub differences: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct InterfoldStatus {
    pub finalized: Block,
    pub requests: usize,
    /// Decided, and not yet confirmed.
    pub to_check: usize,
    /// Signed, and not yet certified.
    pub signed: usize,
    /// Why the oldest request that is held up cannot be checked.
    pub problem: Option<String>,
}

#[derive(Default)]
struct Due {
    retry: Retry,
    problem: Option<String>,
}

#[derive(Default)]
pub(super) struct Committees {
    pub history: Option<Finalized>,
    active_from: u64,
    /// Every request that is due or done with.
    taken: BTreeSet<U256>,
    due: BTreeMap<U256, Due>,
    /// It may still hold some that the quorum has let go.
    signed: BTreeSet<ClaimKey>,
    is_confirming: bool,
}

enum Finding {
    Undecided,
    NotOurs,
    Decided(Box<Sortition>),
}

impl Committees {
    /// Requests before `active_from` belong to another validator set.
    pub fn new(active_from: u64) -> Self {
        Self { active_from, ..Self::default() }
    }

    pub fn on_finalized(&mut self, history: Finalized) {
        let fresh: Vec<_> = history.replay.requests().iter().filter(|id| !self.taken.contains(*id)).copied().collect();
        for e3_id in fresh {
            match self.find(&history, e3_id) {
                Ok(Finding::Undecided) => continue,
                Ok(Finding::NotOurs) => {}
                // Confirming a request that cannot be rebuilt repairs its logs, or says why not.
                Ok(Finding::Decided(_)) | Err(_) => drop(self.due.insert(e3_id, Due::default())),
            }
            self.taken.insert(e3_id);
        }
        self.history = Some(history);
    }

    pub fn drive(&mut self, cx: &mut Context) {
        if self.is_confirming || self.due.is_empty() {
            return;
        }
        self.signed.retain(|key| cx.quorum.is_open(key));
        if self.signed.len() >= MAX_SIGNED {
            return;
        }
        let started = self.due.iter_mut().filter_map(|(&e3_id, due)| due.retry.start(cx.now).then_some(e3_id));
        let e3_ids: Vec<_> = started.take(BATCH).collect();
        self.is_confirming = !e3_ids.is_empty();
        cx.actions.extend(self.is_confirming.then_some(Action::Confirm(e3_ids)));
    }

    pub fn on_confirmed(&mut self, cx: &mut Context, results: Vec<(U256, Result<Option<Finalized>, String>)>) {
        self.is_confirming = false;
        let mut claims = Vec::new();
        for (e3_id, result) in results {
            let Some(mut due) = self.due.remove(&e3_id) else { continue };
            let Some(confirmed) = result.transpose() else { continue };
            match confirmed.and_then(|history| self.find(&history, e3_id).map_err(|error| error.to_string())) {
                Ok(Finding::Undecided) => drop(self.taken.remove(&e3_id)),
                Ok(Finding::NotOurs) => {}
                Ok(Finding::Decided(sortition)) => claims.extend(judge(cx, &sortition)),
                Err(cause) => {
                    if due.problem.replace(cause.clone()).is_none() {
                        cx.report(Report::RequestUnchecked { e3_id, cause });
                    }
                    due.retry.failed_for_up_to(cx.now, LONGEST_PAUSE);
                    self.due.insert(e3_id, due);
                }
            }
        }
        // A peer's certificate may have come while the logs were being confirmed.
        claims.retain(|derived| !cx.quorum.was_certified_lately(&derived.claim.key()));
        self.signed.extend(claims.iter().map(|derived| derived.claim.key()));
        cx.attest(claims);
    }

    pub fn status(&self, quorum: &Seats) -> Option<InterfoldStatus> {
        let Finalized { block, replay } = self.history.as_ref()?;
        let held_up = |(e3_id, due): (&U256, &Due)| Some(format!("request {e3_id:#x}: {}", due.problem.as_ref()?));
        Some(InterfoldStatus {
            finalized: *block,
            requests: replay.requests().len(),
            to_check: self.due.len(),
            signed: self.signed.iter().filter(|key| quorum.is_open(key)).count(),
            problem: self.due.iter().find_map(held_up),
        })
    }

    fn find(&self, history: &Finalized, e3_id: U256) -> Result<Finding, HistoryError> {
        Ok(match history.sortition(e3_id) {
            Err(HistoryError::UnknownRequest(_)) => Finding::Undecided,
            Err(HistoryError::Unsupported) => Finding::NotOurs,
            Err(error) => return Err(error),
            Ok(sortition) if sortition.terms.at.timestamp < self.active_from => Finding::NotOurs,
            Ok(sortition) if sortition.decided_at.is_none() && sortition.differences.is_empty() => Finding::Undecided,
            Ok(sortition) => Finding::Decided(sortition.into()),
        })
    }
}

fn judge(cx: &mut Context, sortition: &Sortition) -> Option<Derived> {
    let Some(record) = sortition.record() else {
        let differences = sortition.differences.iter().map(ToString::to_string).collect();
        cx.actions.push(Action::Rule(Ruling { e3_id: sortition.terms.e3_id.into(), differences }));
        return None;
    };
    Some(Derived { claim: record.claim(), body: committee_body(&record).into() })
}
