//! Packets between two groups of validators vanish, while all still reach the chain and the Hub.

use std::time::Duration;

use anyhow::{Result, ensure};
use quorate_rules::duties::SnapshotStatus;

use super::api_address;
use crate::drill::{machine::Wan, stage::Stage};

pub async fn inflict(stage: &Stage<'_>, wan: &Wan, secs: u32) -> Result<String> {
    let ([one, other], time) = (stage.cast(), Duration::from_secs(secs.into()));
    let cut_off = |side: &[usize]| {
        let hosts = side.iter().map(|&validator| Ok(*api_address(stage, validator)?.ip()));
        hosts.collect::<Result<_>>().map(|hosts| wan.router.cut_off(hosts))
    };
    stage.work_an_epoch().await?;

    cut_off(&[one, other])?;
    stage.say(format!("{} and {} are cut off from the other two", stage.name(one), stage.name(other)));
    let before = stage.record.borrow().certified();
    let issued = stage.run_tasks().await?;
    let epoch = stage.open_window().await?.epoch;
    for validator in stage.validators() {
        let has_signed = |duty: &SnapshotStatus| duty.stage.starts_with("signed by");
        stage.until(validator, "sign the snapshot", |status| status.duties.snapshots.iter().any(has_signed)).await?;
    }
    tokio::time::sleep(time).await;
    stage.look().await;
    ensure!(stage.record.borrow().certified() == before, "half of the validators made a certificate");
    cut_off(&[])?;
    stage.say("nothing was certified; the halves are joined again");
    stage.await_rounds(&issued).await?;
    stage.enter(epoch).await?;

    cut_off(&[one])?;
    stage.excuse(&[one]);
    stage.say(format!("{} is cut off from the other three", stage.name(one)));
    stage.work_for(time).await?;
    stage.look_at(one).await;
    let missed = stage.record.borrow().lacking();
    ensure!(missed > 0, "{} got every certificate while it was cut off", stage.name(one));
    cut_off(&[])?;
    let stopped = wan.router.counts().stopped;
    Ok(format!(
        "{stopped} packets were stopped; two halves certified nothing, and three validators {missed} subjects that the fourth missed"
    ))
}
