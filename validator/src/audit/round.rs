//! Audits one round, step by step.

use anyhow::Result;
use quorate_proto::sealed::Submission;
use quorate_rules::{
    necter::canon::Canonical,
    sealed::{
        body::RoundBody,
        examine::Hearing,
        round::{Form, SealedRound},
    },
};

use super::{
    Auditor,
    basis::{Basis, open},
    bundle::{Bundle, Round},
    on_chain::OnChain,
    replay,
    report::{Failure, Report},
    seats::{describe, seats},
};
use crate::archive::epoch_of;

pub const OF_ROUNDS: [&str; 3] = [
    "when a task was issued, and so which block draws its audit",
    "that an offer went unanswered, or that a vote never came",
    "which tasks fall back to the validators",
];

impl Auditor<'_> {
    pub(super) async fn round(
        &self,
        bundle: &Bundle,
        of: &Round,
        chain: &mut OnChain,
        report: &mut Report,
    ) -> Result<()> {
        let submission: Submission = open("round.submission", &of.submission, self.network)?;
        let epoch = epoch_of(&submission).map_err(|malformed| Failure::of("round.submission", malformed))?;
        let mut read =
            submission.rounds.iter().filter_map(|round| SealedRound::read(epoch.project_id, epoch.epoch, round).ok());
        let round = read.find(|round| round.round_id == of.round_id);
        let round = round.ok_or_else(|| Failure::of("round.round_id", "the sealed submission has no such round"))?;
        report.step("seal", format!("the Hub sealed {} as round {} of {epoch}", round.round_id, round.slot.seq));
        report.on_hubs_word(&OF_ROUNDS);
        Failure::unless(of.input.0 == round.job.input, "round.input", "it is not the sealed input")?;
        let module = replay::module("round.module", &of.module)?;
        Failure::unless(module.address() == round.job.module_address, "round.module", "its address is not the task's")?;

        let mut basis = Basis::check(bundle, self.network, epoch, report)?;
        Failure::unless(bundle.manifest.is_none() || basis.snapshot.is_some(), "snapshot", "it is missing")?;
        chain.check_snapshot(&basis, report).await?;
        let replay = replay::count(&mut basis, vec![(round.clone(), "round".into(), &of.result)])?.remove(0);
        report
            .step("certificate", format!("validators {:?} signed this round's result", of.result.certificate.signers));
        if let (Hearing::Committee { task, tally, .. }, Some(snapshot)) = (&replay.case.hearing, &basis.snapshot) {
            let draw = snapshot.roster.draw(task.seq);
            report.step(
                "draw",
                format!("{} primaries and {} backups from the seed {}", draw.k_eff, draw.b_eff, draw.seed),
            );
            report.step("tally", describe(tally, draw.quorum));
        }
        if let Some((time, block)) = replay.check_draw(of.audit_block)? {
            let drawn = if replay.was_executed() { "draws it for audit" } else { "does not draw it for audit" };
            report.step("audit draw", format!("block {} {drawn}", block.number));
            match chain.check_audit_block("round.audit_block", time, block).await? {
                true => report.step("chain", format!("block {} is the first after the round's deadline", block.number)),
                false => report.unauthenticated.push("round.audit_block".into()),
            }
        }

        let execution = replay.execute(&self.workers, &module).await?;
        let (effects, right) = (&execution.effects, execution.receipt.hash());
        let gave =
            if effects.success { format!("gives {:.80}", format!("{:?}", effects.output)) } else { "fails".into() };
        let call = format!(
            "{}({:.80}) of {:.80}",
            round.job.function,
            String::from_utf8_lossy(&round.job.input),
            module.name()
        );
        report.step("execution", format!("{call} {gave} with {} gas: receipt {right}", effects.gas_used));
        if let (
            Form::Committee { task, transcript },
            Hearing::Committee { tally, .. },
            RoundBody::Committee(record),
            Some(snapshot),
        ) = (&round.form, &replay.case.hearing, &replay.certified, &basis.snapshot)
        {
            report.seats = seats((task, transcript, tally), record, right, snapshot)?;
        }
        replay.compare(execution.receipt)?;
        report.step("result", "the certified record is what the votes and this execution give");
        Ok(())
    }
}
