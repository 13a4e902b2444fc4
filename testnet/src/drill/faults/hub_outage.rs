//! The Hub dies with rounds sealed and others under way, and misses whole epochs.

use anyhow::{Result, ensure};
use quorate_rules::duties::SnapshotStatus;

use crate::drill::stage::Stage;

pub async fn inflict(stage: &Stage<'_>, epochs: u32) -> Result<String> {
    let (driver, [restarted]) = (stage.driver(), stage.cast());
    stage.next_epoch().await?;
    // An audit makes a quorum fetch the module, which only the Hub has.
    let audited = stage.issue(true).await?;
    driver.seal().await?;
    driver.confirm_audit_blocks(&audited).await?;
    stage.await_rounds(&audited).await?;
    let sealed = stage.issue(false).await?;
    driver.seal().await?;
    for validator in stage.validators() {
        stage.until(validator, "pull the rounds", |status| status.duties.open_rounds >= sealed.len()).await?;
    }
    stage.issue(false).await?;
    stage.net.stop("hub")?;
    stage.say("the Hub is killed");

    driver.confirm_audit_blocks(&sealed).await?;
    stage.await_rounds(&sealed).await?;
    stage.kill(restarted).await?;
    stage.start(restarted).await?;
    let mut last = 0;
    for _ in 0..epochs {
        last = stage.open_window().await?.epoch;
        for validator in stage.validators() {
            let is_held_up = |duty: &SnapshotStatus| duty.epoch.epoch == last && duty.problem.is_some();
            stage
                .until(validator, "say what it lacks", |status| status.duties.snapshots.iter().any(is_held_up))
                .await?;
        }
        driver.begin_epoch(last).await?;
        stage.look().await;
        ensure!(
            !stage.record.borrow().is_certified(&stage.snapshot_key(last)),
            "epoch {last} has a snapshot with no Hub"
        );
        stage.say(format!("epoch {last} begins with no snapshot"));
    }
    for validator in stage.validators() {
        stage.until(validator, "owe the Hub its votes", |status| status.undelivered >= sealed.len()).await?;
    }

    stage.net.start("hub").await?;
    stage.say("the Hub is back");
    driver.seal().await?;
    driver.close(last - 1).await?;
    // With no snapshot, the validators run these themselves.
    stage.work().await?;
    for validator in stage.validators() {
        stage.until(validator, "deliver all that it owes", |status| status.undelivered == 0).await?;
    }
    let sealed = sealed.len();
    Ok(format!(
        "the Hub missed {epochs} epochs; {sealed} sealed rounds were certified without it, and it got the votes later"
    ))
}
