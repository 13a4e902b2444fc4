//! Fetches, examines and executes the Hub's sealed rounds.

use anyhow::Result;
use bytes::Bytes;
use quorate_proto::{
    Malformed,
    evidence::DocumentKind,
    sealed::{Submission, round::Route},
};
use quorate_rules::{
    duties::{Intake, Setback},
    necter::{epoch::EpochLength, receipt::Receipt},
    sealed::{
        examine::{Verdict, examine},
        round::{Job, SealedRound},
    },
};
use quorate_runtime::{Call, ExecuteError};
use quorate_storage::tables::OPEN_SUBMISSIONS;
use tokio::task::block_in_place;

use super::Node;
use crate::{
    archive::{Indexed, epoch_of},
    metrics::Sender,
    records::json,
};

const SUBMISSION: DocumentKind = DocumentKind::Submission;

impl Node {
    pub(super) async fn pull(&self, cursor: u64) -> Result<Option<Intake>> {
        let hub = self.hub()?;
        let open = |sealed: &Bytes| match hub.open::<Submission>(sealed)? {
            submission if submission.cursor == cursor => Ok((epoch_of(&submission)?, submission)),
            submission => Err(Malformed(format!("submission {} where {cursor} was due", submission.cursor))),
        };
        let Some((sealed, (epoch, submission))) = self.pull_numbered(SUBMISSION, cursor, open).await? else {
            return Ok(None);
        };
        let Indexed { mut changes, intake, dropped, rival, .. } =
            block_in_place(|| self.archive.index(&sealed, &submission, epoch))?;
        if let Some(rival) = rival {
            self.accuse_hub(SUBMISSION, self.archive.seals().numbered(SUBMISSION, rival)?, sealed)?;
        }
        self.db.write(changes.put(OPEN_SUBMISSIONS, cursor.to_be_bytes(), json(&intake)))?;
        if let Some(first) = dropped.first() {
            self.metrics.malformed(Sender::Hub, dropped.len() as u64);
            self.report(format!(
                "dropped {} of the rounds in the Hub's submission {cursor}; the first is a {first}",
                dropped.len()
            ));
        }
        Ok(Some(intake))
    }

    pub(super) async fn examine(
        &self,
        cursor: u64,
        seqs: Vec<u32>,
        epoch_length: EpochLength,
    ) -> Result<Vec<(u32, Verdict)>> {
        let (epoch, submission) = self.archive.submission(cursor)?;
        let (mut wanted, mut verdicts, mut rounds) =
            (std::collections::BTreeSet::from_iter(seqs), Vec::new(), Vec::new());
        let has_committee = submission.rounds.iter().any(|round| matches!(round.route, Some(Route::Committee(_))));
        let certified = if has_committee { self.certified_epoch(epoch).await? } else { None };
        block_in_place(|| {
            // As in the archive, a slot's round is the first well-formed one.
            let read = submission
                .rounds
                .iter()
                .filter_map(|round| SealedRound::read(epoch.project_id, epoch.epoch, round).ok());
            for round in read.filter(|round| wanted.remove(&round.slot.seq)) {
                match self.certificates.claim(round.slot.key())? {
                    Some(_) => verdicts.push((round.slot.seq, Verdict::Certified)),
                    None => rounds.push(round),
                }
            }
            verdicts.extend(rounds.iter().map(|round| round.slot.seq).zip(examine(
                &rounds,
                epoch_length,
                certified.as_deref(),
            )));
            Ok(verdicts)
        })
    }

    pub(super) async fn execute(&self, job: Job) -> Result<Receipt, Setback> {
        let module =
            self.module(job.module_address).await.map_err(|error| Setback::Unavailable(self.explain(error)))?;
        let call = Call { function: job.function, input: job.input.into(), gas_limit: job.gas_limit };
        let executed = self.workers.execute(&module, call).await;
        self.metrics.executed(if executed.is_ok() { "receipt" } else { "none" });
        executed.map(|execution| execution.receipt).map_err(|error| match error {
            ExecuteError::Deadline(_) => Setback::Final(error.to_string()),
            ExecuteError::Start(_) => Setback::Unavailable(error.to_string()),
            _ if error.is_refusal() => Setback::Final(error.to_string()),
            _ => Setback::Crashed(error.to_string()),
        })
    }
}
