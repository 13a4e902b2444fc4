//! `quorate necter`: checks a Necter Hub from outside, with no validator, key or config.

use std::process::ExitCode;

use anyhow::Result;

use super::{print, print_json, progress::Progress};
use crate::{
    config::http_url,
    necter_check::{Bounds, Gap, Mismatch, Report, Standing, Verdict, check},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Recompute what a Hub publishes; exits 0 if all that was checked holds, 1 on a mismatch, 2 if the Hub is unusable
    Check {
        /// The Hub's public API
        #[arg(long, value_name = "URL")]
        hub: String,
        #[command(flatten)]
        bounds: Bounds,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Check { hub, bounds, json } = self;
        let (hub, progress) = (http_url("--hub", hub.trim())?, Progress::new());
        let show = |done, total, what: &str| progress.show(done as u64, total as u64, || what.into());
        let report = tokio::runtime::Runtime::new()?.block_on(check(&hub, bounds, &show));
        Progress::clear();
        let report = report?;
        if json {
            print_json(&report)?
        } else {
            print(lines(&report).join("\n"))
        }
        Ok(ExitCode::from(match report.verdict {
            Verdict::Holds => 0,
            Verdict::Mismatch => 1,
            Verdict::Incomplete | Verdict::NothingChecked => 2,
        }))
    }
}

fn lines(report: &Report) -> Vec<String> {
    let Report { hub, network, chain_id, validators, held, mismatches, unchecked, .. } = report;
    let mut lines = vec![format!("{hub}: network {network} on chain {chain_id}, {} validators", validators.len())];
    let mut section = |title: &str, rows: Vec<String>| {
        if !rows.is_empty() {
            lines.push(format!("\n{title}"));
            lines.extend(rows.into_iter().map(|row| format!("  {row}")));
        }
    };
    let name = |topic| serde_json::json!(topic).as_str().unwrap_or_default().replace('_', " ");
    section("Held", held.iter().map(|(topic, count)| format!("{count:>6} {}", name(topic))).collect());
    section("Not checked", unchecked.iter().map(gap).collect());
    let under = |rule| mismatches.iter().filter(|found| found.rule == rule).map(mismatch).collect();
    section("Mismatches with Necter's published rules", under(Standing::Published));
    section("Mismatches with Quorate's own reading, where the Hub may be right", under(Standing::Inferred));
    lines.push(format!("\n{}", verdict(report)));
    lines
}

fn gap(Gap { what, why, count, first }: &Gap) -> String {
    match count.zip(first.as_ref()) {
        None => format!("{what}: {why}"),
        Some((1, place)) => format!("{what}: {why}\n      at {place}"),
        Some((count, place)) => format!("{what}: {why}\n      {count} times, first at {place}"),
    }
}

fn mismatch(Mismatch { object, field, detail, .. }: &Mismatch) -> String {
    format!("{object}\n      {field}{}{detail}", if field.is_empty() { "" } else { ": " })
}

fn verdict(report: &Report) -> String {
    match (report.verdict, report.mismatch_count, report.mismatches.len()) {
        (Verdict::Holds, ..) => "All that was checked holds.".into(),
        (Verdict::Incomplete, ..) => "INCOMPLETE: the Hub gave no usable answer to some requests.".into(),
        (Verdict::NothingChecked, ..) => "NOTHING CHECKED: no snapshot, round, reward or slash could be read.".into(),
        (Verdict::Mismatch, 1, _) => "FAILED: 1 mismatch.".into(),
        (Verdict::Mismatch, count, shown) if count > shown => format!("FAILED: {count} mismatches; {shown} are shown."),
        (Verdict::Mismatch, count, _) => format!("FAILED: {count} mismatches."),
    }
}
