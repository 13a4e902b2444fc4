//! `quorate audit`: replays a bundle, and says what holds.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use quorate_runtime::WorkerPool;

use super::{print, print_json, printable, progress::Progress};
use crate::{
    audit::{Auditor, report::Report},
    config::{DEFAULT_WORKER_DEADLINE_SECS, http_url},
    files::{open_or_stdin, read_json},
};

#[derive(clap::Args)]
pub struct Audit {
    /// The network file, which is all that the audit trusts
    #[arg(long, env = "QUORATE_NETWORK", value_name = "FILE")]
    network: PathBuf,
    /// Also check the snapshot and the blocks against this endpoint's chain
    #[arg(long, value_name = "URL")]
    rpc_url: Option<String>,
    /// A task still running after this long is killed
    #[arg(long, value_name = "SECS", default_value_t = DEFAULT_WORKER_DEADLINE_SECS, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    deadline_secs: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// From `quorate export`; - reads standard input
    #[arg(value_name = "BUNDLE.json")]
    bundle: PathBuf,
}

impl Audit {
    pub fn run(self) -> Result<ExitCode> {
        let (network, progress) = (read_json("the network file", &self.network)?, Progress::new());
        let auditor = Auditor {
            network: &network,
            workers: WorkerPool::of_this_program(Duration::from_secs(self.deadline_secs)).into(),
            rpc_url: self.rpc_url.map(|url| http_url("--rpc-url", &url)).transpose()?,
            progress: &|read, total, rounds| {
                progress.show(read, total, || format!("of the submissions; {rounds} rounds audited"))
            },
        };
        let input = open_or_stdin("the bundle", &self.bundle)?;
        let report = tokio::runtime::Runtime::new()?.block_on(auditor.audit(input));
        Progress::clear();
        let report = report.with_context(|| format!("cannot audit {}", self.bundle.display()))?;
        if self.json {
            print_json(&report)?;
        } else {
            lines(&report).iter().for_each(|line| print(printable(line)));
        }
        Ok(if report.holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn lines(report: &Report) -> Vec<String> {
    let mut lines: Vec<_> =
        report.steps.iter().map(|step| format!("ok    {:<12} {}", step.name, step.detail)).collect();
    let seats = report.seats.iter().map(|seat| {
        let (role, vote) =
            (format!("{:?}", seat.role).to_lowercase(), seat.voted.map(|hash| format!(", {:.10}…", hash.to_string())));
        format!("{:>2} {role:<7} {}  {}{}", seat.position, seat.node_id, seat.mark.words(), vote.unwrap_or_default())
    });
    let wrong = report.wrong_results.iter().map(|failure| failure.reason.clone());
    for (heading, items) in [
        ("The committee:", seats.collect()),
        ("Rounds that do not hold:", wrong.collect()),
        ("Taken on the Hub's word:", report.hubs_word.clone()),
        ("Taken on the validators' word:", report.validators_word.clone()),
        ("Unauthenticated, unless you give --rpc-url:", report.unauthenticated.clone()),
    ] {
        lines.extend((!items.is_empty()).then(|| [String::new(), heading.into()]).into_iter().flatten());
        lines.extend(items.iter().map(|item| format!("  {item}")));
    }
    lines.extend([
        String::new(),
        report.failure.as_ref().map_or("All holds.".into(), |failure| format!("FAILS at {failure}")),
    ]);
    lines
}
