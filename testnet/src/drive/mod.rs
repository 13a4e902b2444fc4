//! Moves a testnet through epochs and rounds. Chain time waits at each step for the certificates that belong to it.

mod churn;
mod committees;
mod projects;
mod rewards;
mod tasks;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use alloy_primitives::B256;
use anyhow::{Context, Result, bail, ensure};
pub use churn::{Change, Churned};
use futures::future::join_all;
pub use projects::{Published, Publisher};
use quorate::node::NodeStatus;
use quorate_chain::dev::DevChain;
use quorate_rules::{
    duties::Settings,
    necter::{epoch::EpochLength, params::PARAMS},
};
pub use tasks::Planned;

use crate::{
    Testnet,
    client::{Api, eventually},
    clock::BLOCK_SECS,
    hub::Faults,
};

/// Chain time stands still, except as this moves it.
#[derive(Clone)]
pub struct Driver<'a> {
    net: &'a Testnet,
    project_id: B256,
    epoch_length: EpochLength,
    /// Whether some of the project's bonds change at each beacon time.
    pub churns: bool,
    /// Validators that are not waited for, such as one that is frozen or cut off.
    pub excused: Vec<usize>,
    /// How long to wait with no progress.
    pub patience: Duration,
    _clock: Arc<std::fs::File>,
}

/// A signing window that chain time has entered.
pub struct Window {
    pub epoch: u64,
    pub churned: Vec<Churned>,
}

impl<'a> Driver<'a> {
    pub fn new(net: &'a Testnet) -> Result<Self> {
        ensure!(net.is_running("anvil"), "the testnet in {} is down", net.dir.display());
        let project_id = *net.description.projects.first().context("the testnet has no project")?;
        let (patience, _clock) = (Duration::from_secs(30), net.hold_clock()?.into());
        Ok(Self {
            net,
            project_id,
            epoch_length: net.description.epoch_secs,
            churns: true,
            excused: Vec::new(),
            patience,
            _clock,
        })
    }

    /// Issues the tasks and awaits the certificates of another project.
    pub fn of(&self, project: &Published) -> Self {
        let (project_id, epoch_length) = (project.signed.project_id, project.signed.manifest.consensus.work.epoch_secs);
        Self { project_id, epoch_length, ..self.clone() }
    }

    /// Steps through the next epoch's signing window and into the epoch, whether or not a certificate forms.
    pub async fn next_epoch(&self) -> Result<(Window, Result<()>)> {
        let window = self.open_window().await?;
        let certified = self.await_snapshot(window.epoch).await;
        self.begin_epoch(window.epoch).await?;
        Ok((window, certified))
    }

    /// Changes some bonds in the beacon block and some in the one after it, and confirms the beacon block.
    pub async fn open_window(&self) -> Result<Window> {
        let now = self.now().await?;
        let epoch = self.epoch_length.epoch_at(now) + 1;
        let beacon_time = self.epoch_length.beacon_time(epoch, PARAMS.beacon_offset_secs);
        let (confirmations, mut churned) = (Settings::default().confirmations, Vec::new());
        if now < beacon_time {
            churned = self.churn(beacon_time).await?;
        }
        // Someone else may have mined part of the window already; the proposal must still be on time.
        let left = (self.epoch_length.start(epoch) - PARAMS.snapshot_lead_secs).saturating_sub(now.max(beacon_time));
        let head = self.net.chain.rpc().head().await?.timestamp;
        for block in 1..=confirmations {
            self.net.chain.mine_at(head + block * BLOCK_SECS.min(left / confirmations)).await?;
        }
        Ok(Window { epoch, churned })
    }

    pub async fn await_snapshot(&self, epoch: u64) -> Result<()> {
        let path = format!("/v1/committees/{}/{epoch}", self.project_id);
        let lacking = async |api: &Api| Ok(Lacking { waiting: usize::from(api.raw(&path).await?.0 != 200), failed: 0 });
        self.await_everywhere(lacking).await.with_context(|| format!("epoch {epoch} has no certified snapshot"))
    }

    pub async fn begin_epoch(&self, epoch: u64) -> Result<()> {
        let time = self.epoch_length.start(epoch).max(self.now().await?);
        self.net.chain.mine_at(time).await?;
        // Otherwise a task submitted straight away could still land in the epoch before.
        if self.net.is_running("hub") { self.await_hub(time).await } else { Ok(()) }
    }

    async fn await_hub(&self, time: u64) -> Result<()> {
        let has_seen = async || {
            let hub = self.net.hub_activity().await?;
            (hub.head.timestamp >= time).then_some(()).context("the Hub lags the chain")
        };
        eventually(self.patience, has_seen).await
    }

    /// Makes the Hub overstate one bond in its next proposal.
    pub async fn corrupt_next_proposal(&self) -> Result<()> {
        self.net.hub.post("/testnet/faults", &Faults { wrong_collateral: Some(self.epoch().await? + 1) }).await
    }

    pub async fn epoch(&self) -> Result<u64> {
        Ok(self.epoch_length.epoch_at(self.now().await?))
    }

    pub async fn now(&self) -> Result<u64> {
        Ok(self.net.chain.rpc().head().await?.timestamp)
    }

    /// Waits until no validator that answers lacks anything, nor the Hub if it answers.
    async fn await_everywhere(&self, lacking: impl AsyncFn(&Api) -> Result<Lacking>) -> Result<()> {
        let names = self.net.description.validators.iter().map(|validator| validator.name.as_str());
        let awaited = names.zip(&self.net.validators).enumerate().filter(|(index, _)| !self.excused.contains(index));
        let observers: Vec<_> = awaited.map(|(_, observer)| observer).chain([("hub", &self.net.hub)]).collect();
        let (mut least, mut progressed) = (vec![usize::MAX; observers.len()], Instant::now());
        loop {
            let asked = Instant::now();
            let answers = join_all(observers.iter().map(async |(_, api)| lacking(api).await.ok())).await;
            for (least, waiting) in
                least.iter_mut().zip(&answers).filter_map(|(least, answer)| Some((least, answer.as_ref()?.waiting)))
            {
                if waiting < *least {
                    (*least, progressed) = (waiting, Instant::now());
                }
            }
            let any_validator = answers[..answers.len() - 1].iter().any(Option::is_some);
            let settled = any_validator && answers.iter().flatten().all(|answer| answer.waiting == 0);
            if settled || progressed.elapsed() > self.patience {
                ensure!(any_validator, "no validator answers");
                let short = observers
                    .iter()
                    .zip(&answers)
                    .filter(|(_, answer)| answer.is_some_and(|a| a.waiting + a.failed > 0));
                let reasons =
                    join_all(short.map(async |((name, api), _)| format!("\n  {name}: {}", reason(api).await))).await;
                if reasons.is_empty() {
                    return Ok(());
                }
                bail!("missing at{}", reasons.concat());
            }
            tokio::time::sleep(Duration::from_millis(30).max(4 * asked.elapsed()).min(Duration::from_secs(1))).await;
        }
    }
}

/// Mines one block at the head's time, in which all of `transactions` must succeed.
pub async fn mine_in_place(chain: &DevChain, transactions: &[B256]) -> Result<()> {
    chain.mine_at(chain.rpc().head().await?.timestamp).await?;
    Ok(chain.confirm(transactions).await?)
}

/// How many certificates one process has yet to show, and how many it never will.
#[derive(Clone, Copy)]
struct Lacking {
    waiting: usize,
    failed: usize,
}

/// A process's own account of what it is waiting for.
async fn reason(api: &Api) -> String {
    let Ok(status) = api.get::<NodeStatus>("/v1/node").await else { return "no quorum has delivered it".into() };
    let snapshot = status.duties.snapshots.first().map(|duty| duty.problem.clone().unwrap_or(duty.stage.clone()));
    let close = status.duties.closes.first().map(|duty| duty.problem.clone().unwrap_or(duty.stage.clone()));
    let open = (status.duties.open_rounds > 0).then(|| {
        format!("{} rounds are open, with {} peers connected", status.duties.open_rounds, status.duties.peers.len())
    });
    let known = status.not_ready.first().cloned().or(snapshot).or(status.duties.rounds_problem).or(open).or(close);
    known.or(status.reports.last().map(|report| report.message.clone())).unwrap_or("it gives no reason".into())
}
