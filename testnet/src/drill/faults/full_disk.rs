//! A real ENOSPC under a validator's signing log, and under its store.
//!
//! Another validator is down meanwhile, so every signature of the victim's is needed, and shows in a certificate.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, bail, ensure};

use crate::drill::{
    machine::{Sandbox, Volume},
    stage::Stage,
};

const ENOSPC: &str = "No space left on device";
/// A last page of a file holds a few dozen claims.
const MAX_BATCHES: usize = 100;

pub async fn inflict(stage: &Stage<'_>, sandbox: Sandbox, times: u32) -> Result<String> {
    let [victim, absent] = stage.cast();
    let (name, data) = (stage.name(victim), stage.data_dir(victim));
    stage.work_an_epoch().await?;
    stage.kill(victim).await?;
    let (log, store) = (Volume::mount(sandbox, &data.signing_log())?, Volume::mount(sandbox, &data.store())?);
    for (what, volume) in [("signing log", log), ("store", store)].iter().cycle().take(times as usize) {
        volume.nearly_fill()?;
        stage.start(victim).await?;
        stage.kill(absent).await?;
        stage.work().await?;

        // The work stalls while the victim is down, and needs it to finish.
        let is_over = Cell::new(false);
        let fault = async {
            stage.say(format!("the disk of {name}'s {what} fills up"));
            fail_and_return(stage, victim, volume).await.map(|()| is_over.set(true))
        };
        let load = async {
            for _ in 0..MAX_BATCHES {
                stage.work().await?;
                if is_over.get() {
                    return Ok(());
                }
            }
            bail!("{name} works on with a full disk")
        };
        tokio::try_join!(fault, load)?;
        stage.start(absent).await?;
        stage.kill(victim).await?;
    }
    stage.start(victim).await?;
    Ok(format!(
        "{name} met ENOSPC {times} times, at work and again at a start; it stopped each time, and named the cause"
    ))
}

async fn fail_and_return(stage: &Stage<'_>, victim: usize, volume: &Volume) -> Result<()> {
    let name = stage.name(victim);
    // The second time it is started with no room, as systemd would.
    for _ in 0..2 {
        let logged = stage.log_text(victim)?.matches(ENOSPC).count();
        volume.fill()?;
        stage.net.processes.start(name)?;
        while stage.is_running(victim) {
            // It may have freed a file, or left one half written.
            volume.fill()?;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let log = stage.log_text(victim)?;
        let last = log.lines().last().unwrap_or_default();
        ensure!(log.matches(ENOSPC).count() > logged, "{name} stopped, and does not blame the disk: {last}");
        stage.inspect_disk(victim)?;
    }
    stage.say(format!("{name} stopped, and again when restarted; now there is room"));
    volume.make_room()?;
    stage.start(victim).await
}
