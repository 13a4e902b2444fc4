//! `kill -9` at random moments: at work, while starting, and several validators at once.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::is_milestone;
use crate::drill::stage::Stage;

pub async fn inflict(stage: &Stage<'_>, kills: u32) -> Result<String> {
    stage.work_an_epoch().await?;
    let (before, is_over) = (stage.record.borrow().certified(), Cell::new(false));
    let load = async {
        while !is_over.get() {
            stage.work().await?;
            if stage.choose(0..3) == 0 {
                stage.next_epoch().await?;
            }
        }
        Ok(())
    };
    let killing = async {
        let told = kill_at_random(stage, kills).await?;
        is_over.set(true);
        anyhow::Ok(told)
    };
    let ((), told) = tokio::try_join!(load, killing)?;
    let certified = stage.record.borrow().certified() - before;
    ensure!(certified > 0, "nothing was certified among the kills");
    Ok(format!("{told}; {certified} subjects were certified meanwhile"))
}

async fn kill_at_random(stage: &Stage<'_>, kills: u32) -> Result<String> {
    // Its own, so that the load's pace does not change the choices.
    let mut luck = StdRng::seed_from_u64(stage.run.seed);
    let (count, mut done, mut starting, mut quorums) = (stage.validators().len(), 0, 0, 0);
    let mut first = 0;
    while done < kills {
        // One time in four it is the last victim again, which has only just been started.
        if luck.random_ratio(3, 4) {
            first = luck.random_range(0..count);
            stage.until_it_answers(first).await?;
            tokio::time::sleep(Duration::from_millis(luck.random_range(0..800))).await;
        } else {
            tokio::time::sleep(Duration::from_millis(luck.random_range(0..150))).await;
        }
        let together = if luck.random_ratio(1, 8) { luck.random_range(2..=count) } else { 1 };
        let victims: Vec<_> = (first..first + together).map(|nth| nth % count).take((kills - done) as usize).collect();
        quorums += u32::from(victims.len() > 1);
        for &victim in &victims {
            starting += u32::from(stage.net.validators[victim].raw("/livez").await.is_err());
            stage.kill(victim).await?;
            done += 1;
            if is_milestone(done, kills) {
                stage.say(format!("{done} kills, {} subjects certified", stage.record.borrow().certified()));
            }
        }
        victims.iter().try_for_each(|&victim| stage.net.processes.start(stage.name(victim)))?;
    }
    for validator in stage.validators() {
        stage.until_it_answers(validator).await?;
    }
    Ok(format!("{done} kills, {starting} of them during a start; {quorums} times several at once"))
}
