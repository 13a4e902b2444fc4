//! `quorate interfold trace`: one committee, from its request to its aggregator.

use anyhow::Result;
use quorate_rules::interfold::{DEFAULT_BUDGET, Prediction, Search};

use super::{Output, id, narrate::narrate, report::Trace, source::Source, text::grouped};
use crate::cli::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// In decimal or 0x hex, or the request's number
    #[arg(required = true, value_name = "E3_ID")]
    id: Vec<String>,
    #[command(flatten)]
    source: Source,
    /// The most tickets to score in search of each operator's best; the verdict does not depend on it
    #[arg(long, value_name = "HASHES", default_value_t = DEFAULT_BUDGET)]
    hash_budget: u64,
    #[command(flatten)]
    output: Output,
}

impl Args {
    /// Gives whether the chain agrees.
    pub async fn run(self) -> Result<bool> {
        let given = id::parse(&self.id)?;
        let (mut follower, deployment) = self.source.open().await?;
        let e3_id = id::resolve(given, deployment.interfold, &follower.sync().await?)?;
        let synced = follower.confirm_request(e3_id).await?;
        let sortition = synced.replay.sortition(e3_id, synced.now())?;

        let progress = Progress::new();
        let progress = |done, total| {
            progress.show(done, total, || format!("finding best tickets: {} of {}", grouped(done), grouped(total)));
        };
        let prediction = Prediction::new(&sortition, Search { budget: self.hash_budget, progress: &progress });
        let trace = Trace::new(&sortition, prediction.as_ref(), self.hash_budget, synced.finalized.number);
        self.output.show(&trace, narrate)?;
        Ok(trace.summary.agrees)
    }
}
