//! Audits an epoch as its submissions stream past: every round, and then the rewards and the reputation table.

use std::{
    collections::{BTreeMap, HashMap},
    io::BufRead,
    sync::Arc,
};

use alloy_primitives::B256;
use anyhow::{Context, Result, ensure};
use quorate_proto::{
    field,
    sealed::{self, Submission, document_hash},
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::rewards::Rewards,
    sealed::{
        close::{Closing, Obstacle},
        reputations::Reputations,
        round::SealedRound,
    },
};
use quorate_runtime::Module;
use tokio::task::{JoinSet, block_in_place};

use super::{
    Auditor,
    basis::{self, Basis, open},
    bundle::{Base64, Bundle, Close, Outcome, Part},
    on_chain::OnChain,
    reader::Parts,
    replay::{self, Replay},
    report::{Failure, Report},
    round::OF_ROUNDS,
};

pub const MAX_MODULES: usize = 16;
/// Enough to keep the cores busy while the next submission is read.
const MAX_QUEUED: usize = 64;
const MAX_LISTED: usize = 100;

#[derive(Default)]
struct Executions {
    running: JoinSet<Result<(u64, Result<(), Failure>)>>,
    started: u64,
    done: u64,
    /// By the order of the rounds, so that the first one does not depend on timing.
    wrong: BTreeMap<u64, Failure>,
}

impl Auditor<'_> {
    pub(super) async fn epoch(
        &self,
        bundle: &Bundle,
        of: &Close,
        mut parts: Parts<impl BufRead>,
        chain: &mut OnChain,
        report: &mut Report,
    ) -> Result<()> {
        let close: sealed::Close = open("close.sealed", &of.sealed, self.network)?;
        let invalid = |cause: &dyn std::fmt::Display| Failure::of("close.sealed", cause);
        let project_id = field("project_id", &close.project_id).map_err(|cause| invalid(&cause))?;
        let (epoch, hashes) =
            (ProjectEpoch { project_id, epoch: close.epoch }, close.submission_hashes().map_err(|c| invalid(&c))?);
        let mut closing = Closing::new(&close).map_err(|cause| invalid(&cause))?;
        report.step(
            "seal",
            format!(
                "the Hub closed {epoch} with {} submissions and {} unpaid rounds",
                hashes.len(),
                close.unpaid.len()
            ),
        );
        report.on_hubs_word(&OF_ROUNDS);
        report.on_hubs_word(&["which rounds go unpaid, and that the close names every submission"]);

        let mut basis = Basis::check(bundle, self.network, epoch, report)?;
        chain.check_snapshot(&basis, report).await?;
        let rewards: Rewards = basis.certified("close.rewards", &of.rewards, epoch.rewards_key())?;
        let table: Reputations = basis.certified("close.reputation", &of.reputation, epoch.reputation_key())?;
        let consensus = basis::consensus(bundle, rewards.consensus_hash)?;
        chain.check_consensus(epoch, rewards.consensus_hash)?;
        let earlier = match (close.reputation_epoch, &of.earlier_reputation) {
            (None, None) => Reputations::default(),
            (Some(of), Some(certified)) => {
                report.validators_word.push(format!("the reputation table of epoch {of}"));
                basis.certified(
                    "close.earlier_reputation",
                    certified,
                    ProjectEpoch { epoch: of, ..epoch }.reputation_key(),
                )?
            }
            _ => return Err(Failure::of("close.earlier_reputation", "it is not the table that the close names").into()),
        };

        let (mut modules, mut executions, mut audited, mut drawn) = (HashMap::new(), Executions::default(), 0, 0);
        for (index, &hash) in hashes.iter().enumerate() {
            let field = format!("submissions[{index}]");
            let (sealed, outcomes) =
                block_in_place(|| next_submission(&mut parts, &mut modules)).with_context(|| field.clone())?;
            let replays = block_in_place(|| self.count(&field, (&sealed, hash), &outcomes, &mut basis, &mut closing))?;
            for (replay, outcome) in replays.into_iter().zip(&outcomes) {
                if let Some((time, block)) = replay.check_draw(outcome.audit_block)? {
                    drawn += u64::from(
                        !chain.check_audit_block(&format!("{}.audit_block", replay.field), time, block).await?,
                    );
                }
                let module = modules.get(&replay.case.job.module_address).cloned();
                let module =
                    module.ok_or_else(|| Failure::of("modules", format!("that of `{}` is missing", replay.field)))?;
                audited += u64::from(replay.was_executed());
                executions.start(self, replay, module);
                executions.wait_until(MAX_QUEUED).await?;
                (self.progress)(index as u64, hashes.len() as u64, executions.done);
            }
        }
        parts.end()?;
        executions.wait_until(0).await?;
        report.unauthenticated.extend((drawn > 0).then(|| "submissions[].rounds[].audit_block".into()));
        report.wrong_results = executions.wrong.into_values().collect();
        report.wrong_results.first().cloned().map_or(Ok(()), Err)?;
        let rounds = executions.done;
        report.step(
            "rounds",
            format!("{rounds} redrawn, tallied and executed; validators had executed {audited} of them"),
        );

        let closed = closing.finish(self.network.chain_id, &consensus, earlier);
        closed.remarks.iter().for_each(|remark| report.step("note", format!("the Hub's close {remark}")));
        let differs = "it is not what the epoch's rounds give";
        Failure::unless(closed.claims[0].claim == of.rewards.certificate.claim, "close.rewards", differs)?;
        let (units, gross, miners) = (rewards.totals.units, rewards.totals.gross, rewards.compute_units.len());
        report.step("rewards", format!("{units} units earn {gross} wei, for {miners} addresses, as certified"));
        Failure::unless(closed.claims[1].claim == of.reputation.certificate.claim, "close.reputation", differs)?;
        report.step("reputation", format!("the table of {} subscriptions is as certified", table.0.len()));
        Ok(())
    }

    /// One replay for each of `outcomes`.
    fn count(
        &self,
        field: &str,
        (sealed, named): (&Base64, B256),
        outcomes: &[Outcome],
        basis: &mut Basis,
        closing: &mut Closing,
    ) -> Result<Vec<Replay>> {
        let (of_seal, ProjectEpoch { project_id, epoch }) = (format!("{field}.sealed"), basis.epoch);
        let submission: Submission = open(&of_seal, sealed, self.network)?;
        Failure::unless(document_hash(&sealed.0)? == named, &of_seal, "it is not the one that the close names")?;
        let read = submission.rounds.iter().rev().filter_map(|round| SealedRound::read(project_id, epoch, round).ok());
        let mut by_seq: HashMap<_, _> = read.map(|round| (round.slot.seq, round)).collect();
        let mut rounds = Vec::new();
        for (index, outcome) in outcomes.iter().enumerate() {
            let field = format!("{field}.rounds[{index}]");
            let round = by_seq
                .remove(&outcome.seq)
                .ok_or_else(|| Failure::of(&field, "its `seq` is repeated, or not sealed"))?;
            rounds.push((round, field, &outcome.result));
        }
        let keys: Vec<_> = rounds.iter().map(|(round, ..)| round.slot.key()).collect();
        let replays = replay::count(basis, rounds)?;
        let bodies: HashMap<_, _> = keys.into_iter().zip(replays.iter().map(|replay| &replay.certified)).collect();
        let certified = |key| Ok::<_, Obstacle>(bodies.get(&key).map(|&body| body.clone()));
        closing
            .add(&submission, basis.snapshot.as_ref(), certified)
            .map_err(|obstacle| Failure::of(field, obstacle))?;
        Ok(replays)
    }
}

fn next_submission(
    parts: &mut Parts<impl BufRead>,
    modules: &mut HashMap<B256, Arc<Module>>,
) -> Result<(Base64, Vec<Outcome>)> {
    loop {
        match parts.next()?.context("the bundle is cut short before it")? {
            Part::Submission { sealed, rounds } => return Ok((sealed, rounds)),
            Part::Module(file) => {
                let module = replay::module("modules", &file)?;
                let is_new = modules.insert(module.address(), module).is_none();
                ensure!(
                    is_new && modules.len() <= MAX_MODULES,
                    "a module is repeated, or there are over {MAX_MODULES}"
                );
            }
        }
    }
}

impl Executions {
    fn start(&mut self, auditor: &Auditor, replay: Replay, module: Arc<Module>) {
        let (workers, order) = (auditor.workers.clone(), self.started);
        self.started += 1;
        self.running
            .spawn(async move { Ok((order, replay.compare(replay.execute(&workers, &module).await?.receipt))) });
    }

    async fn wait_until(&mut self, queued: usize) -> Result<()> {
        while self.running.len() > queued
            && let Some(joined) = self.running.join_next().await
        {
            let (order, compared) = joined??;
            self.done += 1;
            self.wrong.extend(compared.err().map(|failure| (order, failure)));
            if self.wrong.len() > MAX_LISTED {
                self.wrong.pop_last();
            }
        }
        Ok(())
    }
}
