//! A task as its client follows it.

use std::{sync::Arc, time::Duration};

use alloy_primitives::B256;
use anyhow::Result;
use axum::extract::State;
use quorate_rules::{necter::round_id::RoundId, sealed::round::RoundState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};

use super::{
    ApiError, Json, Path, Query, Reply,
    explorer::{Explorer, Progress},
    found, receipts,
    reply::reading,
    rounds::{self, summarize},
    routes::Routes,
};

/// Not every change is signalled, such as a round's failing.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Necter's `Task`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TaskView {
    pub task_id: RoundId,
    pub round_id: RoundId,
    pub project_id: B256,
    /// `running`, or a round's state other than `pending`.
    pub status: String,
    pub created_at: u64,
    pub function: String,
    pub epoch: u64,
    pub seq: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_hash: Option<B256>,
    pub receipt_hash: Option<B256>,
    pub gas_used: Option<u64>,
    pub success: Option<bool>,
    /// Only a Hub has it, and only if a miner sent it.
    pub output: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Wait<const MOST: u64> {
    /// How many seconds to wait for news.
    #[schemars(range(max = MOST))]
    wait: Option<u64>,
}

impl TaskView {
    pub fn has_ended(&self) -> bool {
        self.receipt_hash.is_some() || self.status == "failed"
    }
}

impl<const MOST: u64> Wait<MOST> {
    /// Reads until the value is `done` or the wait is over.
    pub async fn until<T>(
        self,
        mut changes: watch::Receiver<()>,
        read: impl Fn() -> Result<T, ApiError>,
        done: impl Fn(&T) -> bool,
    ) -> Result<T, ApiError> {
        let secs = Some(self.wait.unwrap_or(0)).filter(|secs| *secs <= MOST);
        let secs = secs.ok_or_else(|| ApiError::bad_request(format!("`wait` is from 0 to {MOST}")))?;
        let deadline = Instant::now() + Duration::from_secs(secs);
        loop {
            let value = reading(&read).await?;
            if done(&value) || Instant::now() >= deadline {
                return Ok(value);
            }
            let _ = tokio::time::timeout_at(deadline.min(Instant::now() + LOOK_EVERY), changes.changed()).await;
        }
    }
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default().get(
        "/v1/tasks/{task_id}",
        "A task by its round id; `wait` holds the reply until it ends",
        one::<E>,
    )
}

async fn one<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path((id,)): Path<(String,)>,
    Query(wait): Query<Wait<120>>,
) -> Reply<TaskView> {
    follow(&*explorer, rounds::round_id(&id)?, wait).await.map(Json)
}

/// A validator hears of a task only once it is sealed, so an unknown one is waited for too.
pub async fn follow(explorer: &impl Explorer, round_id: RoundId, wait: Wait<120>) -> Result<TaskView, ApiError> {
    let has_ended = |view: &Option<TaskView>| view.as_ref().is_some_and(TaskView::has_ended);
    found("task", wait.until(explorer.changes(), || Ok(view(explorer, round_id)?), has_ended).await?)
}

fn view(explorer: &impl Explorer, round_id: RoundId) -> Result<Option<TaskView>> {
    let (entry, progress) = match explorer.unsealed(&round_id) {
        Some(entry) => (entry, Progress::Open(RoundState::Pending)),
        None => {
            let Some(entry) = explorer.archive().by_id(&round_id)? else { return Ok(None) };
            let progress = explorer.progress(&entry)?;
            (entry, progress)
        }
    };
    let summary = summarize(&entry, (&progress).into());
    let executed = summary.receipt_hash.map_or(Ok(None), |hash| receipts::executed(explorer, &entry, hash))?;
    let (receipt, state) = (executed.map(|executed| executed.fields.receipt), serde_json::json!(summary.state));
    Ok(Some(TaskView {
        task_id: round_id,
        round_id,
        project_id: summary.project_id,
        status: state.as_str().filter(|_| summary.state != RoundState::Pending).unwrap_or("running").into(),
        created_at: summary.created_at,
        function: summary.function,
        epoch: summary.epoch,
        seq: summary.seq,
        input_hash: receipt.as_ref().map(|receipt| receipt.input_hash),
        receipt_hash: summary.receipt_hash,
        gas_used: summary.gas_used,
        success: receipt.map(|receipt| receipt.success),
        output: summary.receipt_hash.map_or(Ok(None), |hash| explorer.output(hash))?,
    }))
}
