//! `quorate status`: asks a running validator's API.

use std::time::Duration;

use anyhow::{Context, Result};
use quorate_chain::http::{self, HttpError};
use url::Url;

use super::{print, print_json, printable};
use crate::{
    config::{Sources, http_url},
    node::NodeStatus,
    process::unix_time,
};

const SHOWN_REPORTS: usize = 10;

#[derive(clap::Args)]
pub struct Status {
    /// The validator's API, if not the config's api_listen
    #[arg(long, value_name = "URL")]
    api: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sources: Sources,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let api = self
            .api
            .map_or_else(|| self.sources.merged().map(|options| format!("http://{}", options.api_listen())), Ok)?;
        let url = http_url("--api", &api)?.join("/v1/node")?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let status =
            runtime.block_on(fetch(&url)).with_context(|| format!("no validator answers at {}", http::origin(&url)))?;
        if self.json {
            return print_json(&status);
        }
        rows(&status).into_iter().for_each(|(label, text)| print(format!("{label:<10} {}", printable(&text))));
        Ok(())
    }
}

async fn fetch(url: &Url) -> Result<NodeStatus> {
    let response =
        http::client(url, Duration::from_secs(10))?.get(url.clone()).send().await.and_then(|r| r.error_for_status());
    Ok(serde_json::from_slice(&http::read_body(response.map_err(HttpError::from)?, 16 << 20).await?)?)
}

fn rows(status: &NodeStatus) -> Vec<(&'static str, String)> {
    let NodeStatus { network, validator, validators, quorum, duties, .. } = status;
    let mut rows = vec![("validator", format!("{validator} of {validators} on {network}; a quorum is {quorum}"))];
    rows.extend(status.not_ready.is_empty().then(|| ("ready", "yes".into())));
    rows.extend(status.not_ready.iter().map(|reason| ("not ready", reason.clone())));
    rows.extend(
        duties
            .head
            .map(|head| ("chain", format!("block {}, which arrived {} s ago", head.number, status.head_age_secs))),
    );
    let short = if duties.peers.len() + 1 < *quorum { "; too few for a quorum" } else { "" };
    rows.push(("peers", format!("{} connected {:?}{short}", duties.peers.len(), duties.peers)));
    for duty in &duties.snapshots {
        let left = duty.deadline.saturating_sub(duties.head.map_or(0, |head| head.timestamp));
        rows.push(("snapshot", format!("{}: {}; the epoch starts in {left} s", duty.epoch, duty.stage)));
        rows.extend(duty.problem.clone().map(|problem| ("", problem)));
    }
    rows.push(("rounds", format!("{} open; {} submissions pulled", duties.open_rounds, duties.submissions_pulled)));
    rows.extend(duties.rounds_problem.clone().map(|problem| ("", problem)));
    rows.push(("outbox", format!("{} waiting for the Hub", status.undelivered)));
    rows.extend(status.delivery_problem.clone().map(|problem| ("", problem)));
    match &status.settlement {
        Some(sink) => {
            rows.push(("settling", format!("{} receipts open; the wallet is {}", sink.open, sink.wallet)));
            rows.extend(sink.problem.iter().flat_map(|problem| problem.lines()).map(|line| ("", line.into())));
        }
        None => rows.push(("settling", "off, since `wallet_keystore` is not set".into())),
    }
    let latest = &status.reports[status.reports.len().saturating_sub(SHOWN_REPORTS)..];
    rows.extend(
        latest
            .iter()
            .map(|report| ("report", format!("{} s ago: {}", unix_time().saturating_sub(report.at), report.message))),
    );
    rows
}
