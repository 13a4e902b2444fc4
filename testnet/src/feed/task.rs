//! `quorate-testnet task`.

use std::{
    io::Read,
    path::PathBuf,
    time::{Duration, Instant},
};

use alloy_primitives::B256;
use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use quorate::{files::open_or_stdin, founding::Access, ids};
use quorate_rules::necter::task::MAX_INPUT_BYTES;

use super::{hub_of, print_json};
use crate::hub::{NewTask, TaskView};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Submit a task and wait for its result; exits 1 if it gets none
    Submit(Submit),
}

#[derive(clap::Args)]
pub struct Submit {
    #[command(flatten)]
    access: Access,
    #[arg(long, value_name = "PROJECT_ID", value_parser = ids::parse::<B256>)]
    project: B256,
    /// One that the project's manifest lists
    #[arg(long)]
    function: String,
    /// Passed as its bytes
    #[arg(long, value_name = "TEXT", default_value = "")]
    input: String,
    /// In place of --input; - reads standard input
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    input_file: Option<PathBuf>,
    /// [default: the project's most]
    #[arg(long)]
    gas_limit: Option<u64>,
    /// How long to wait; with 0 it only submits
    #[arg(long, value_name = "SECS", default_value_t = 600)]
    wait: u64,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let Self::Submit(Submit { access, project, function, input, input_file, gas_limit, wait }) = self;
        let (hub, mut input) = (hub_of(&access.network()?)?, input.into_bytes());
        if let Some(path) = input_file {
            open_or_stdin("the input", &path)?.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut input)?;
        }
        let task =
            NewTask { function, input_b64: Some(BASE64_STANDARD.encode(input)), gas_limit, ..NewTask::default() };
        let mut task: TaskView = hub.post(&format!("/v1/projects/{project}/tasks"), &task).await?;
        let (started, id) = (Instant::now(), task.task_id);
        while !task.has_ended() && started.elapsed() < Duration::from_secs(wait) {
            match hub.get(&format!("/v1/tasks/{id}?wait=5")).await {
                Ok(view) => task = view,
                // The task outlives a restart of the Hub.
                Err(error) => {
                    tracing::warn!("{error:#}");
                    tokio::time::sleep(Duration::from_secs(2)).await;
                }
            }
        }
        print_json(&task)?;
        ensure!(wait == 0 || task.receipt_hash.is_some(), "task {id} has no result: it is {:?}", task.status);
        Ok(())
    }
}
