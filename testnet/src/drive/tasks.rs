//! Issues tasks, and moves chain time through their offers, leases and audit blocks.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

use alloy_primitives::keccak256;
use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use quorate::api::{Page, rounds::RoundSummary};
use quorate_rules::{duties::Settings, necter::roster::Committee, sealed::round::RoundState};

use super::{Driver, Lacking};
use crate::{
    client::Api,
    clock::{BLOCK_SECS, next_beacon_time},
    hub::{NewTask, TaskView},
    miners::{Fault, Script},
    sample,
};

/// A task, and how the miners at some positions of its committee will misbehave.
#[derive(Debug, Clone)]
pub struct Planned {
    pub function: &'static str,
    /// Tasks issued together that have the same input share their faults.
    pub input: String,
    pub gas_limit: Option<u64>,
    pub faults: BTreeMap<u32, Fault>,
    /// Its primary with the lowest key lies. Those with the highest then never do, so slashes leave a committee.
    pub is_contested: bool,
}

impl Planned {
    pub fn count_primes(up_to: u64) -> Self {
        Self {
            function: "count_primes",
            input: up_to.to_string(),
            gas_limit: None,
            faults: BTreeMap::new(),
            is_contested: false,
        }
    }

    pub fn with(mut self, faults: impl IntoIterator<Item = (u32, Fault)>) -> Self {
        self.faults.extend(faults);
        self
    }

    /// In `contested` of these tasks, one primary lies.
    pub fn mix(tasks: u32, contested: u32) -> Vec<Self> {
        let first = rand::random_range(20_000..60_000);
        let task =
            |index| Self { is_contested: index >= tasks - contested, ..Self::count_primes(first + u64::from(index)) };
        (0..tasks).map(task).collect()
    }
}

impl Driver<'_> {
    /// Issues the tasks, and returns once every round is sealed and its audit block is confirmed.
    pub async fn run_tasks(&self, planned: &[Planned]) -> Result<Vec<TaskView>> {
        let issued = self.issue(planned).await?;
        self.seal().await?;
        self.confirm_audit_blocks(&issued).await?;
        Ok(issued)
    }

    /// The tasks take their slots in order.
    pub async fn issue(&self, planned: &[Planned]) -> Result<Vec<TaskView>> {
        let now = self.now().await?;
        let needed = sample::ROUND_SECS + 5 * BLOCK_SECS;
        ensure!(
            now + needed < next_beacon_time(now),
            "the epoch has no time left for a round\nfix: advance at least one epoch"
        );
        ensure!(self.net.is_running("hub"), "the Hub is stopped, so no task can be issued");
        self.await_hub(now).await?;
        if self.net.is_running("miners") {
            let (mut faults, next_seq) = (HashMap::new(), self.next_seq().await?);
            for (task, seq) in planned.iter().zip(next_seq..) {
                let mut scripted = task.faults.clone();
                // An epoch with no snapshot has no committees.
                if task.is_contested
                    && let Ok(committee) = self.committee(seq).await
                {
                    let liar = committee.draw.iter().take(committee.k_eff).min_by_key(|seat| seat.node_key);
                    scripted.extend(liar.map(|seat| (seat.position as u32, Fault::Lie)));
                }
                faults.extend((!scripted.is_empty()).then(|| (keccak256(&task.input), scripted)));
            }
            self.net.miners.post::<()>("/script", &Script { epoch: self.epoch().await?, faults }).await?;
        }
        let path = format!("/v1/projects/{}/tasks", self.project_id);
        let submit = async |task: &Planned| {
            let (function, input) = (task.function.into(), task.input.clone().into());
            self.net
                .hub
                .post(&path, &NewTask { function, input, gas_limit: task.gas_limit, ..NewTask::default() })
                .await
        };
        futures::stream::iter(planned).then(submit).try_collect().await
    }

    pub async fn next_seq(&self) -> Result<u32> {
        self.net.hub.get(&format!("/testnet/next-seq/{}/{}", self.project_id, self.epoch().await?)).await
    }

    /// Of a slot in the present epoch.
    pub async fn committee(&self, seq: u32) -> Result<Committee> {
        self.net.hub.get(&format!("/v1/committees/{}/{}/{seq}", self.project_id, self.epoch().await?)).await
    }

    /// Mines a block whenever only time can move a round on, so that no honest miner is late on a busy machine.
    pub async fn seal(&self) -> Result<()> {
        let (mut last, mut changed) = (None, Instant::now());
        loop {
            let (hub, head) = (self.net.hub_activity().await?, self.net.chain.rpc().head().await?);
            if hub.unsealed == 0 {
                return Ok(());
            }
            let is_stuck = changed.elapsed() > self.patience;
            ensure!(hub.head == head || !is_stuck, "the Hub does not follow the chain");
            if hub.head == head && (!hub.busy || is_stuck) {
                self.net.chain.mine_at(head.timestamp + BLOCK_SECS).await?;
            }
            if last.replace(hub.clone()) != Some(hub) {
                changed = Instant::now();
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub async fn confirm_audit_blocks(&self, issued: &[TaskView]) -> Result<()> {
        let Some(deadline) = issued.iter().map(|task| task.created_at + sample::ROUND_SECS).max() else {
            return Ok(());
        };
        let to_audit_block = deadline.saturating_sub(self.now().await?) / BLOCK_SECS + 1;
        Ok(self.net.chain.mine(to_audit_block + Settings::default().audit_confirmations, BLOCK_SECS).await?)
    }

    pub async fn await_rounds(&self, issued: &[TaskView]) -> Result<()> {
        let lacking = async |api: &Api| {
            let rounds = self.rounds(api, issued).await?;
            let failed = rounds.iter().filter(|round| round.state == RoundState::Failed).count();
            let certified = rounds.iter().filter(|round| round.receipt_hash.is_some()).count();
            Ok(Lacking { waiting: issued.len() - certified - failed, failed })
        };
        self.await_everywhere(lacking).await.context("a round has no certificate")
    }

    /// Those of the issued rounds that `api` lists, oldest first.
    pub async fn rounds(&self, api: &Api, issued: &[TaskView]) -> Result<Vec<RoundSummary>> {
        let wanted: HashSet<_> = issued.iter().map(|task| task.round_id).collect();
        let oldest = issued.iter().map(|task| (task.epoch, task.seq)).min();
        let (mut rounds, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(query) = cursor {
            let page: Page<RoundSummary> =
                api.get(&format!("/v1/projects/{}/rounds?limit=200{query}", self.project_id)).await?;
            let more =
                page.items.last().is_some_and(|last| oldest.is_some_and(|oldest| (last.epoch, last.seq) > oldest));
            cursor = page.next_cursor.filter(|_| more).map(|cursor| format!("&cursor={cursor}"));
            rounds.extend(page.items.into_iter().filter(|round| wanted.contains(&round.round_id)));
        }
        rounds.reverse();
        Ok(rounds)
    }
}
