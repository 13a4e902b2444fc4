//! A validator whose sockets stay open, and that reads and answers nothing.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::process::Signal;

use crate::drill::stage::Stage;

pub async fn inflict(stage: &Stage<'_>, secs: u32) -> Result<String> {
    let [victim] = stage.cast();
    let (name, processes) = (stage.name(victim), &stage.net.processes);
    stage.work_an_epoch().await?;
    // It wakes with rounds in hand whose epoch has closed.
    let issued = stage.run_tasks().await?;
    stage.excuse(&[victim]);
    processes.signal(name, Signal::STOP)?;
    stage.say(format!("{name} is frozen"));
    let (frozen, before) = (Instant::now(), stage.record.borrow().certified());
    let meanwhile = async {
        stage.await_rounds(&issued).await?;
        stage.work_for(Duration::from_secs(secs.into())).await?;
        let answer = tokio::time::timeout(Duration::from_millis(500), stage.status(victim)).await;
        ensure!(answer.is_err() && stage.is_running(victim), "{name} is not frozen");
        Ok(())
    };
    let outcome = meanwhile.await;
    processes.signal(name, Signal::CONT)?;
    let (secs, certified) = (frozen.elapsed().as_secs(), stage.record.borrow().certified() - before);
    outcome.map(|()| format!("{name} was frozen for {secs} s, in which the others certified {certified} subjects"))
}
