//! `quorate status`: asks a running validator's API.

use std::collections::BTreeMap;

use anyhow::Result;
use quorate_chain::EndpointHealth;
use quorate_rules::duties::InterfoldStatus;

use super::{print, print_json, printable, remote::Where};
use crate::{node::NodeStatus, process::unix_time};

const SHOWN_REPORTS: usize = 10;

#[derive(clap::Args)]
pub struct Status {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    node: Where,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let status: NodeStatus = self.node.connect()?.get("/v1/node")?;
        if self.json {
            return print_json(&status);
        }
        rows(&status).into_iter().for_each(|(label, text)| print(format!("{label:<11} {}", printable(&text))));
        Ok(())
    }
}

fn rows(status: &NodeStatus) -> Vec<(&'static str, String)> {
    let NodeStatus { network, validator, validators, quorum, duties, .. } = status;
    let (seat, set_id) = (validator.map_or("none".into(), |index| index.to_string()), status.set_id);
    let mut rows =
        vec![("validator", format!("{seat} of {validators} in set {set_id} on {network}; a quorum is {quorum}"))];
    rows.extend(status.membership.clone().map(|membership| ("", membership)));
    rows.extend(status.not_ready.is_empty().then(|| ("ready", "yes".into())));
    rows.extend(status.not_ready.iter().map(|reason| ("not ready", reason.clone())));
    rows.extend(
        duties
            .head
            .map(|head| ("chain", format!("block {}, which arrived {} s ago", head.number, status.head_age_secs))),
    );
    rows.extend(endpoint_rows(&status.endpoints));
    let short = if duties.peers.len() + 1 < *quorum { "; too few for a quorum" } else { "" };
    rows.push(("peers", format!("{} connected {:?}{short}", duties.peers.len(), duties.peers)));
    let absent = duties.signers.iter().filter(|signer| signer.missed > signer.signed);
    rows.extend(absent.map(|signer| {
        let (validator, missed) = (signer.validator, signer.missed);
        (
            "not signing",
            format!("validator {validator} has missed {missed} of the last {} roots", missed + signer.signed),
        )
    }));
    rows.extend(status.next_deadline_secs.map(|left| ("deadline", format!("the next snapshot is due in {left} s"))));
    if status.serves_necter {
        rows.extend(necter_rows(status));
    }
    rows.extend(duties.interfold.iter().flat_map(interfold_rows));
    let latest = &status.reports[status.reports.len().saturating_sub(SHOWN_REPORTS)..];
    rows.extend(
        latest
            .iter()
            .map(|report| ("report", format!("{} s ago: {}", unix_time().saturating_sub(report.at), report.message))),
    );
    rows
}

/// Purposes that find an endpoint alike share a row.
fn endpoint_rows(endpoints: &[EndpointHealth]) -> impl Iterator<Item = (&'static str, String)> {
    let mut purposes = BTreeMap::<_, Vec<&str>>::new();
    for endpoint in endpoints {
        purposes.entry((endpoint.index, !endpoint.in_use, endpoint.to_string())).or_default().push(&endpoint.purpose);
    }
    purposes.into_iter().map(|((_, is_spare, health), purposes)| {
        ("rpc", format!("{} for {}: {health}", if is_spare { "spare" } else { "in use" }, purposes.join(", ")))
    })
}

fn necter_rows(status: &NodeStatus) -> Vec<(&'static str, String)> {
    let (duties, mut rows) = (&status.duties, Vec::new());
    for duty in &duties.snapshots {
        let left = duty.deadline.saturating_sub(duties.head.map_or(0, |head| head.timestamp));
        rows.push(("snapshot", format!("{}: {}; the epoch starts in {left} s", duty.epoch, duty.stage)));
        rows.extend(duty.problem.clone().map(|problem| ("", problem)));
    }
    rows.push(("rounds", format!("{} open; {} submissions pulled", duties.open_rounds, duties.submissions_pulled)));
    rows.extend(duties.rounds_problem.clone().map(|problem| ("", problem)));
    for duty in &duties.closes {
        rows.push(("close", format!("{}: {}", duty.epoch, duty.stage)));
        rows.extend(duty.problem.clone().map(|problem| ("", problem)));
    }
    rows.push(("outbox", format!("{} waiting for the Hub", status.undelivered)));
    rows.extend(status.delivery_problem.clone().map(|problem| ("", problem)));
    match &status.settlement {
        Some(sink) => {
            rows.push(("settling", format!("{} receipts open; the wallet is {}", sink.open, sink.wallet)));
            rows.extend(sink.problem.iter().flat_map(|problem| problem.lines()).map(|line| ("", line.into())));
        }
        None => rows.push(("settling", "off, since `wallet_keystore` is not set".into())),
    }
    rows
}

fn interfold_rows(status: &InterfoldStatus) -> Vec<(&'static str, String)> {
    let InterfoldStatus { finalized, requests, to_check, signed, problem } = status;
    let requests = if *requests == 1 { "1 request".into() } else { format!("{requests} requests") };
    let summary =
        format!("{requests}; {to_check} to check, {signed} short of a quorum; block {} is finalized", finalized.number);
    let problem = problem.iter().flat_map(|problem| problem.lines()).map(|line| ("", line.into()));
    [("interfold", summary)].into_iter().chain(problem).collect()
}
