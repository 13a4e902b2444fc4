//! The round duty: a contested or fallback round is executed at once, and a clean one when the audit draw says so.
//!
//! Claims are grouped by facts that all validators share (the submission, and for clean rounds the audit block), so
//! that they reach the same roots without talking.

use quorate_proto::ClaimKey;

use super::{
    Action, Context, Intake, Setback,
    draws::Draws,
    executions::Executions,
    submissions::{Pending, Submissions},
};
use crate::{
    blocks::Boundary,
    necter::{
        audit::{audit_time, is_sampled},
        canon::Canonical,
        params::PARAMS,
        receipt::Receipt,
    },
    quorum::Derived,
    sealed::{
        examine::{Hearing, Verdict},
        round::RoundState,
    },
};

pub(super) struct Rounds {
    pub submissions: Submissions,
    draws: Draws,
    executions: Executions,
}

impl Rounds {
    pub fn resume(next_cursor: u64, open: Vec<Intake>) -> Self {
        Self {
            submissions: Submissions::resume(next_cursor, open),
            draws: Draws::default(),
            executions: Executions::default(),
        }
    }

    pub fn drive(&mut self, cx: &mut Context) {
        self.submissions.drive(cx);
        for cursor in std::mem::take(&mut self.submissions.released) {
            self.draws.forget(cursor);
            self.executions.forget(cx.now, cursor);
        }
        cx.actions.extend(self.submissions.take_finished().map(Action::Finished));
        self.draws.drive(cx);
        for claims in self.executions.drive(cx, &self.submissions) {
            self.attest(cx, claims);
        }
    }

    pub fn on_examined(&mut self, cx: &mut Context, cursor: u64, result: Result<Vec<(u32, Verdict)>, String>) {
        let (mut contested, mut fallback) = (Vec::new(), Vec::new());
        for round in self.submissions.on_examined(cx, cursor, result) {
            match &round.case.hearing {
                Hearing::Fallback(_) => fallback.push(round),
                Hearing::Committee { tally, .. } if tally.agreed.is_none() => {
                    self.submissions.set_state(round.key, RoundState::Escalated);
                    contested.push(round);
                }
                Hearing::Committee { deadline, .. } => {
                    self.submissions.set_state(round.key, RoundState::CommitteeAgreed);
                    self.draws.add(audit_time(*deadline), round);
                }
            }
        }
        self.executions.add_group(contested);
        self.executions.add_group(fallback);
    }

    pub fn on_audit_block(&mut self, cx: &mut Context, time: u64, found: Option<Boundary>) {
        let Some((block_hash, by_submission)) = self.draws.on_located(cx, time, found) else { return };
        for rounds in by_submission.into_values() {
            let (sampled, spared): (Vec<_>, Vec<_>) = rounds.into_iter().partition(|round| match &round.case.hearing {
                Hearing::Committee { task, .. } => is_sampled(task.hash(), block_hash, PARAMS.audit_bp),
                Hearing::Fallback(_) => true,
            });
            self.executions.add_group(sampled);
            self.attest(cx, spared.iter().filter_map(|round| round.derive(None)).collect());
        }
    }

    pub fn on_executed(&mut self, cx: &mut Context, key: ClaimKey, result: Result<Receipt, Setback>) {
        if let Some(cause) = self.executions.on_executed(cx.now, key, result) {
            self.submissions.fail(cx, key, cause);
        }
    }

    pub fn problem(&self) -> Option<String> {
        self.executions.problem(&self.submissions).or(self.submissions.problem()).cloned()
    }

    fn attest(&mut self, cx: &mut Context, mut claims: Vec<Derived>) {
        claims.retain(|derived| self.submissions.mark_attested(derived.claim.key()));
        cx.attest(claims);
    }
}

impl Pending {
    pub fn derive(&self, executed: Option<Receipt>) -> Option<Derived> {
        let body = self.case.body(executed)?;
        Some(Derived { claim: self.key.claim(self.at, body.digest()), body: body.canonical().into() })
    }
}
