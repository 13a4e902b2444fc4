//! What every drill does once its fault is over.

use std::{
    collections::BTreeMap,
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use quorate::evidence::Summary;

use super::{Check, Promise, Verdict};
use crate::{
    drill::stage::{PATIENCE, Stage},
    drive::mine_in_place,
    genesis::Programs,
    processes::command,
};

/// A slow validator may pull a batch's certificates before it can sign, but not every time.
const BATCHES_FOR_ALL_TO_SIGN: usize = 20;

/// `fault` tells what happened, or why the drill could not go on. Then nothing more is waited for.
pub async fn reach(stage: &Stage<'_>, fault: Result<String>) -> Verdict {
    stage.say(if fault.is_ok() { "the fault is over" } else { "the drill cannot go on" });
    let (new_work, patience) = match &fault {
        Ok(_) => (new_work(stage).await, PATIENCE),
        Err(_) => (Err(anyhow::anyhow!("it was not tried")), Duration::ZERO),
    };
    stage.say("comparing what the validators serve, have signed and have kept");
    let agreement = agreement(stage, if new_work.is_ok() { patience } else { Duration::ZERO }).await;
    let (evidence, disks) = (evidence(stage).await, disks(stage));
    let one_digest = evidence.map(|files| {
        format!("{} entries of signing logs, and {files} files of evidence", stage.record.borrow().logged())
    });
    let outcomes = [
        (Promise::Fault, fault),
        (Promise::Agreement, agreement),
        (Promise::NothingLost, disks),
        (Promise::OneDigest, one_digest),
        (Promise::NoPanic, logs(stage)),
        (Promise::NewWork, new_work),
    ];
    let record = stage.record.borrow();
    let checks = outcomes.map(|(promise, outcome)| {
        let recorded = record.breaches.iter().filter(|(of, _)| *of == promise).map(|(_, text)| text.clone());
        let breaches: Vec<_> =
            outcome.as_ref().err().map(|error| format!("{error:#}")).into_iter().chain(recorded).collect();
        Check { promise, held: breaches.is_empty(), seen: outcome.ok(), breaches }
    });
    let (run, held) = (stage.run, checks.iter().all(|check| check.held));
    let (drill, secs) = (run.drill.to_string(), run.started.elapsed().as_secs());
    Verdict { drill, size: run.size, seed: run.seed, secs, held, checks: checks.into() }
}

async fn new_work(stage: &Stage<'_>) -> Result<String> {
    stage.excuse(&[]);
    let before = signed_roots(stage).await?;
    let epoch = stage.next_epoch().await?;
    for _ in 0..BATCHES_FOR_ALL_TO_SIGN {
        stage.work().await?;
        if signed_roots(stage).await?.iter().zip(&before).all(|(now, before)| now > before) {
            return Ok(format!(
                "the snapshot and rounds of epoch {epoch}, and the close before; every validator signed"
            ));
        }
    }
    bail!("a validator signs no more: their signed roots went from {before:?} to {:?}", signed_roots(stage).await?)
}

async fn signed_roots(stage: &Stage<'_>) -> Result<Vec<u64>> {
    let mut counts = Vec::new();
    for validator in stage.validators() {
        stage.net.processes.check(stage.name(validator))?;
        let (_, text) =
            stage.net.validators[validator].raw("/metrics").await.context(stage.name(validator).to_owned())?;
        let count = text.lines().find_map(|line| line.strip_prefix("quorate_signed_roots_total ")?.parse::<u64>().ok());
        counts.push(count.context("the metrics do not count signed roots")?);
    }
    Ok(counts)
}

async fn agreement(stage: &Stage<'_>, patience: Duration) -> Result<String> {
    let (mut least, mut progressed) = (usize::MAX, Instant::now());
    loop {
        stage.look().await;
        let lacking = stage.record.borrow().lacking();
        if lacking < least {
            (least, progressed) = (lacking, Instant::now());
        }
        if lacking == 0 || progressed.elapsed() >= patience {
            break;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    let (subjects, mut cleared) = (stage.record.borrow().subjects(), 0);
    let certified: Vec<_> = subjects.into_iter().filter(|key| stage.record.borrow().is_certified(key)).collect();
    // With no new block, a validator is rightly not ready.
    mine_in_place(&stage.net.chain, &[]).await?;
    for validator in stage.validators() {
        stage.net.processes.check(stage.name(validator))?;
        let held = stage.served(validator, &certified).await.context(stage.name(validator).to_owned())?;
        stage.record.borrow_mut().on_settled(validator, &held);
        cleared += clear_alarms(stage, validator).await?;
        if !patience.is_zero() {
            stage.until(validator, "be ready", |status| status.not_ready.is_empty()).await?;
        }
    }
    Ok(format!(
        "{} certificates at each of {} validators; {cleared} alarms cleared",
        certified.len(),
        stage.validators().len()
    ))
}

/// As an operator would. An alarm that the fault does not explain is a failure.
async fn clear_alarms(stage: &Stage<'_>, validator: usize) -> Result<usize> {
    let (name, alarms) = (stage.name(validator), stage.status(validator).await?.alarms);
    for alarm in &alarms {
        let is_due = stage.run.drill.alarm().is_some_and(|prefix| alarm.id.starts_with(prefix));
        ensure!(is_due, "{name} raised the alarm {}: {}", alarm.id, alarm.message);
        let mut clear = command(&Programs::find(std::env::current_exe()?)?.quorate);
        clear.args(["alarm", "clear", &alarm.id, "--config"]).arg(&stage.net.description.validators[validator].config);
        let output = clear.output()?;
        ensure!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(alarms.len())
}

async fn evidence(stage: &Stage<'_>) -> Result<usize> {
    let mut files = BTreeMap::new();
    for validator in stage.reachable() {
        let listed = stage.list::<Summary>(validator, "/v1/evidence").await?;
        files.extend(listed.into_iter().map(|file| (file.id, (validator, file.finding))));
    }
    files.values().for_each(|(validator, finding)| stage.record.borrow_mut().on_evidence(*validator, finding));
    Ok(files.len())
}

/// Kills the validators, so that only what is on disk counts.
fn disks(stage: &Stage<'_>) -> Result<String> {
    stage.validators().try_for_each(|validator| stage.net.stop(stage.name(validator)))?;
    stage.validators().try_for_each(|validator| stage.inspect_disk(validator))?;
    Ok("each validator's API at the end, and its disk after every stop".into())
}

fn logs(stage: &Stage<'_>) -> Result<String> {
    let (mut record, mut lines) = (stage.record.borrow_mut(), 0);
    for file in fs::read_dir(stage.net.dir.join("logs"))? {
        let file = file?;
        let (name, text) = (file.file_name(), fs::read(file.path())?);
        for line in String::from_utf8_lossy(&text).lines() {
            record.on_log_line(&name.to_string_lossy(), line);
            lines += 1;
        }
    }
    Ok(format!("{lines} lines"))
}
