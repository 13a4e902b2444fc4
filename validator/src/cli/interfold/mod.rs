//! `quorate interfold`: audits a deployment from an endpoint alone, with no validator, key or config.

mod id;
mod list;
mod narrate;
mod odds;
mod report;
mod source;
mod text;
mod trace;

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::progress::Progress;
use super::{print, print_json};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Rebuild one committee; exits 0 if the chain agrees, 1 if it does not, 2 on unusable input
    Trace(trace::Args),
    /// Show every request and its outcome; exits 1 if the chain departs from the rules in one
    List(list::Args),
    /// Show each owner's chance of a seat from today's tickets
    Odds(odds::Args),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let agrees = tokio::runtime::Runtime::new()?.block_on(async {
            match self {
                Self::Trace(trace) => trace.run().await,
                Self::List(list) => list.run().await,
                Self::Odds(odds) => odds.run().await.map(|()| true),
            }
        });
        Progress::clear();
        Ok(if agrees? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

#[derive(clap::Args)]
struct Output {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Output {
    fn show<T: Serialize>(&self, report: &T, lines: fn(&T) -> Vec<String>) -> Result<()> {
        Progress::clear();
        if self.json {
            return print_json(report);
        }
        print(lines(report).join("\n"));
        Ok(())
    }
}
