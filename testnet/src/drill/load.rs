//! The work that validators do during a drill. Each subject goes into the record before it can be certified.

use std::time::{Duration, Instant};

use anyhow::Result;
use quorate_proto::ClaimKey;

use super::stage::Stage;
use crate::{
    clock::next_beacon_time,
    drive::{Planned, Window},
    hub::TaskView,
};

/// Chain time for a batch of tasks, with their backups and audit blocks.
const BATCH_SECS: u64 = 600;

impl Stage<'_> {
    /// A new epoch with one batch of tasks, all certified.
    pub async fn work_an_epoch(&self) -> Result<u64> {
        let epoch = self.next_epoch().await?;
        self.work().await?;
        Ok(epoch)
    }

    /// At least one epoch, and at most a hundred, spread over that time.
    pub async fn work_for(&self, time: Duration) -> Result<()> {
        let started = Instant::now();
        loop {
            let (epoch, _) = tokio::join!(self.work_an_epoch(), tokio::time::sleep(time / 100));
            self.say(format!("epoch {} is certified", epoch?));
            if started.elapsed() >= time {
                return Ok(());
            }
        }
    }

    /// One batch of tasks, certified.
    pub async fn work(&self) -> Result<()> {
        self.await_rounds(&self.run_tasks().await?).await
    }

    /// One batch of tasks, sealed and past their audit blocks. It steps into the next epoch if this one is used up.
    pub async fn run_tasks(&self) -> Result<Vec<TaskView>> {
        let now = self.driver().now().await?;
        if now + BATCH_SECS >= next_beacon_time(now) {
            self.next_epoch().await?;
        }
        let issued = self.issue(self.churns.get() && self.choose(0..3) == 0).await?;
        self.driver().seal().await?;
        self.driver().confirm_audit_blocks(&issued).await?;
        Ok(issued)
    }

    pub async fn issue(&self, has_liar: bool) -> Result<Vec<TaskView>> {
        let first = self.choose(2_000..20_000) as u64;
        let mut planned: Vec<_> = (first..first + self.choose(3..7) as u64).map(Planned::count_primes).collect();
        planned[0].is_contested = has_liar;
        let issued = self.driver().issue(&planned).await?;
        issued.iter().for_each(|task| self.expect(self.round_key(task), task.epoch));
        self.issued.update(|count| count + issued.len());
        Ok(issued)
    }

    pub async fn await_rounds(&self, issued: &[TaskView]) -> Result<()> {
        self.driver().await_rounds(issued).await?;
        self.look().await;
        Ok(())
    }

    pub async fn next_epoch(&self) -> Result<u64> {
        let epoch = self.open_window().await?.epoch;
        self.enter(epoch).await?;
        Ok(epoch)
    }

    pub async fn open_window(&self) -> Result<Window> {
        let (project, epoch) = (self.net.description.projects[0], self.driver().epoch().await?);
        self.expect(self.snapshot_key(epoch + 1), epoch + 1);
        self.expect(ClaimKey::rewards(project, epoch), epoch);
        self.expect(ClaimKey::reputation(project, epoch), epoch);
        let next_start = self.net.description.epoch_secs.start(epoch + 1);
        self.record.borrow_mut().forget_before(next_start.saturating_sub(self.run.drill.retention_days() * 86_400));
        self.driver().open_window().await
    }

    /// From an open window to the certified close of the epoch before.
    pub async fn enter(&self, epoch: u64) -> Result<()> {
        let driver = self.driver();
        driver.await_snapshot(epoch).await?;
        driver.begin_epoch(epoch).await?;
        driver.close(epoch - 1).await?;
        self.look().await;
        Ok(())
    }

    pub fn snapshot_key(&self, epoch: u64) -> ClaimKey {
        ClaimKey::snapshot(self.net.description.projects[0], epoch)
    }

    pub fn round_key(&self, task: &TaskView) -> ClaimKey {
        ClaimKey::round(self.net.description.projects[0], task.epoch, task.seq.into())
    }

    fn expect(&self, key: ClaimKey, epoch: u64) {
        self.record.borrow_mut().expect(key, self.net.description.epoch_secs.start(epoch));
    }
}
