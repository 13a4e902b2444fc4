//! `quorate interfold list`: every request, with its outcome.

use alloy_primitives::{Address, B256, U256};
use anyhow::{Context, Result};
use quorate_chain::interfold::Synced;
use quorate_rules::interfold::{HistoryError, Sortition};
use serde::Serialize;

use super::{
    Output,
    report::Summary,
    source::Source,
    text::{counted, table, utc},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Listing {
    chain_id: u64,
    interfold: Address,
    as_of_block: u64,
    randomness_degraded: bool,
    requests: Vec<Summary>,
    /// Requests from before block-hash seeds.
    unsupported: Vec<B256>,
}

impl Args {
    /// Gives whether the chain agrees in every request.
    pub async fn run(self) -> Result<bool> {
        let (mut follower, deployment) = self.source.open().await?;
        let mut synced = follower.sync().await?;
        let (mut requests, mut unsupported) = (Vec::new(), Vec::new());
        for e3_id in synced.replay.requests().to_vec() {
            let about = || format!("request {}", B256::from(e3_id));
            match rebuild(&synced, e3_id) {
                Err(HistoryError::Unsupported) => unsupported.push(e3_id.into()),
                Ok(sortition) if sortition.differences.is_empty() => requests.push(Summary::new(&sortition)),
                // A log that the endpoint dropped looks the same, so rule that out first.
                _ => {
                    synced = follower.confirm_request(e3_id).await.with_context(about)?;
                    requests.push(Summary::new(&rebuild(&synced, e3_id).with_context(about)?));
                }
            }
        }
        let listing = Listing {
            chain_id: deployment.chain_id,
            interfold: deployment.interfold,
            as_of_block: synced.head.number,
            randomness_degraded: synced.replay.randomness_degraded(synced.now()),
            requests,
            unsupported,
        };
        self.output.show(&listing, Listing::lines)?;
        Ok(listing.requests.iter().all(|request| request.agrees))
    }
}

fn rebuild(synced: &Synced, e3_id: U256) -> Result<Sortition, HistoryError> {
    synced.replay.sortition(e3_id, synced.now())
}

impl Listing {
    fn lines(&self) -> Vec<String> {
        let Self { chain_id, interfold, as_of_block, requests, .. } = self;
        let rows = requests.iter().map(|request| {
            let Summary { number, time, block, generation, seats, pool_size, submissions, outcome, .. } = *request;
            let outcome = match &request.failure {
                Some(failure) if outcome == "failed" => format!("failed: {failure}"),
                _ => outcome.into(),
            };
            let rules = if request.agrees { "agrees" } else { "DIFFERS" };
            let (sent, generation) = (format!("{submissions} of {pool_size}"), generation.into());
            [
                number.to_string(),
                utc(time),
                block.to_string(),
                generation,
                seats.to_string(),
                sent,
                outcome,
                rules.into(),
            ]
        });
        let count = counted(requests.len(), "request");
        let mut lines = vec![format!("{count} to {interfold} on chain {chain_id}, as of block {as_of_block}")];
        lines.extend(table(
            [">number", "requested", ">block", "rule", ">seats", ">submitted", "outcome", "chain"],
            rows,
        ));
        lines.extend(self.unsupported.iter().map(|e3_id| format!("{e3_id}: {}", HistoryError::Unsupported)));
        let degraded = "Randomness is flagged as degraded: a request timed out on the current provider.";
        lines.extend(self.randomness_degraded.then(|| degraded.into()));
        lines
    }
}
