//! The checks of one round, whether it is audited alone or with its epoch.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use quorate_rules::{
    blocks::Block,
    necter::{
        audit::{audit_time, is_sampled},
        canon::Canonical,
        epoch::EpochLength,
        params::PARAMS,
        receipt::Receipt,
    },
    sealed::{
        body::RoundBody,
        examine::{Case, Hearing, Verdict, examine},
        round::SealedRound,
    },
};
use quorate_runtime::{Call, ExecuteError, Execution, Module, WorkerPool};

use super::{
    basis::Basis,
    bundle::{Base64, Certified},
    report::Failure,
};

/// A round whose certificate holds, and whose votes are counted.
pub struct Replay {
    /// Where it is in the bundle.
    pub field: String,
    pub case: Box<Case>,
    pub certified: RoundBody,
}

pub fn module(field: &str, file: &Base64) -> Result<Arc<Module>> {
    Ok(Module::from_hbc(&file.0).with_context(|| format!("`{field}` is not usable"))?.into())
}

/// Each round comes with its place in the bundle and its result. All their signatures are checked together.
pub fn count(basis: &mut Basis, rounds: Vec<(SealedRound, String, &Certified)>) -> Result<Vec<Replay>> {
    let (mut sealed, mut certified, mut epoch_length) = (Vec::new(), Vec::new(), EpochLength::HOUR);
    for (round, field, result) in rounds {
        let of_result = format!("{field}.result");
        let body: RoundBody = basis.certified(&of_result, result, round.slot.key())?;
        let other = format!("the slot was certified with {}, so the Hub sealed two tasks for it", body.round_id());
        Failure::unless(body.round_id() == round.round_id, &of_result, other)?;
        let length = result.certificate.claim.at.checked_div(basis.epoch.epoch).and_then(|secs| secs.try_into().ok());
        epoch_length = length.ok_or_else(|| Failure::of(&of_result, "its `at` is not the start of its epoch"))?;
        sealed.push(round);
        certified.push((field, body));
    }
    let replay = |(verdict, (field, certified))| match verdict {
        Verdict::Valid(case) => Ok(Replay { field, case, certified }),
        Verdict::Invalid(reason) => {
            Err(Failure::of(field, format!("a round that is not valid was certified: {reason}")).into())
        }
        Verdict::NeedsSnapshot | Verdict::Certified => Err(Failure::of("snapshot", "it is missing").into()),
    };
    examine(&sealed, epoch_length, basis.snapshot.as_ref()).into_iter().zip(certified).map(replay).collect()
}

impl Replay {
    pub fn was_executed(&self) -> bool {
        !matches!(&self.certified, RoundBody::Committee(record) if !record.audited)
    }

    /// Checks that validators audited the round exactly if they had to. Gives the time that picks a clean round's block.
    pub fn check_draw(&self, audit_block: Option<Block>) -> Result<Option<(u64, Block)>, Failure> {
        let field = format!("{}.audit_block", self.field);
        let Hearing::Committee { task, tally, deadline } = &self.case.hearing else {
            return Failure::unless(audit_block.is_none(), field, "a fallback round has none").map(|()| None);
        };
        if tally.agreed.is_none() {
            Failure::unless(self.was_executed(), &self.field, "a contested round was certified with no audit")?;
            return Failure::unless(audit_block.is_none(), field, "a contested round has none").map(|()| None);
        }
        let block = audit_block.ok_or_else(|| Failure::of(&field, "it is missing"))?;
        Failure::unless(block.timestamp >= audit_time(*deadline), &field, "it is not after the round's deadline")?;
        let is_drawn = is_sampled(task.hash(), block.hash, PARAMS.audit_bp);
        let reason = format!("it makes `audited` {is_drawn}, unlike the certificate; validators used another block");
        Failure::unless(is_drawn == self.was_executed(), field, reason)?;
        Ok(Some((audit_time(*deadline), block)))
    }

    pub async fn execute(&self, workers: &WorkerPool, module: &Arc<Module>) -> Result<Execution> {
        let job = &self.case.job;
        let call = Call { function: job.function.clone(), input: job.input.to_vec(), gas_limit: job.gas_limit };
        match workers.execute(module, call).await {
            Ok(execution) => Ok(execution),
            Err(refusal) if refusal.is_refusal() => {
                Err(Failure::of(&self.field, format!("its task cannot run: {refusal}")).into())
            }
            Err(late @ ExecuteError::Deadline(_)) => {
                bail!("`{}`: {late}\nfix: if it may need longer, raise --deadline-secs", self.field)
            }
            Err(error) => Err(error).with_context(|| format!("`{}` could not be executed", self.field)),
        }
    }

    /// The certified record must be what the votes give, and its result what the task gives.
    pub fn compare(&self, receipt: Receipt) -> Result<(), Failure> {
        let (field, ours) = (format!("{}.result", self.field), receipt.hash());
        let theirs = match &self.certified {
            RoundBody::Committee(record) => record.receipt_hash,
            RoundBody::Fallback { receipt, .. } => receipt.hash(),
        };
        let (round_id, who) =
            (self.certified.round_id(), if self.was_executed() { "the validators" } else { "the whole committee" });
        let wrong =
            format!("the certified result of {round_id} is wrong: {who} gave {theirs}, and the task gives {ours}");
        Failure::unless(ours == theirs, &field, wrong)?;
        let derived = self.case.body(self.was_executed().then_some(receipt));
        Failure::unless(
            derived.as_ref() == Some(&self.certified),
            field,
            "its record is not what the sealed votes give",
        )
    }
}
