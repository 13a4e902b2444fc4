//! `quorate-testnet task`.

use std::{
    io::Read,
    path::PathBuf,
    time::{Duration, Instant},
};

use alloy_primitives::B256;
use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use quorate::{files::open_or_stdin, founding::Access, ids, keys::open_wallet};
use quorate_rules::necter::task::MAX_INPUT_BYTES;
use reqwest::header::HeaderMap;

use super::{hub_of, print_json};
use crate::{
    hub::{NewTask, TaskView},
    keys::PASSWORD_FILE,
};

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
    /// The developer's Web3 keystore, which signs the task; a Hub of `up` needs none
    #[arg(long, value_name = "FILE")]
    wallet: Option<PathBuf>,
    /// A file that holds its password [default: password.txt beside it]
    #[arg(long, value_name = "FILE", requires = "wallet")]
    password_file: Option<PathBuf>,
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
        let Self::Submit(Submit {
            access,
            project,
            wallet,
            password_file,
            function,
            input,
            input_file,
            gas_limit,
            wait,
        }) = self;
        let network = access.network()?;
        let (hub, mut input) = (hub_of(&network)?, input.into_bytes());
        if let Some(path) = input_file {
            open_or_stdin("the input", &path)?.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut input)?;
        }
        let (input_b64, idempotency_key) =
            (Some(BASE64_STANDARD.encode(input)), Some(B256::new(rand::random()).to_string()));
        let body =
            serde_json::to_vec(&NewTask { function, input_b64, gas_limit, idempotency_key, ..NewTask::default() })?;
        let mut headers = HeaderMap::new();
        if let Some(keystore) = wallet {
            let wallet = open_wallet(&keystore, &password_file.unwrap_or(keystore.with_file_name(PASSWORD_FILE)))?;
            let signature = wallet.sign_message(NewTask::message(network.id(), project, &body));
            headers.insert(NewTask::SIGNATURE_HEADER, signature.to_string().parse()?);
        }
        let mut task: TaskView = hub.post_with(&format!("/v1/projects/{project}/tasks"), headers, body).await?;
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
