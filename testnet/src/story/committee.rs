//! Tells how one Interfold committee is drawn and certified.

use std::collections::BTreeSet;

use alloy_primitives::Address;
use anyhow::{Context, Result};
use quorate::api::interfold::{Request, Standing};
use quorate_rules::interfold::{Reason, Stage, e3_id_parts};

use super::{line, short};
use crate::{Testnet, ciphernodes::Script, drive::Driver};

/// Requests a committee and tells what becomes of it. Returns the validators' account, and the command that traces it.
pub async fn tell(net: &Testnet, driver: &Driver<'_>, script: &Script) -> Result<(Request, String)> {
    let e3_id = driver.request_committee(script).await?;
    let sortition = driver.finish_request(e3_id).await?;
    let (number, entrants, sent) = (e3_id_parts(e3_id).1, &sortition.pool.entrants, sortition.submissions.len());
    let owners = entrants.iter().map(|entrant| entrant.owner).collect::<BTreeSet<_>>().len();
    line(
        "interfold",
        format!("request {number}: {sent} of {} ciphernodes, of {owners} owners, sent a ticket", entrants.len()),
    );
    if let Some(committee) = &sortition.committee {
        let members: Vec<_> = committee.members.iter().map(abridged).collect();
        let aggregator = committee.party(driver.publisher_of(e3_id, Stage::KEY_PUBLISHED).await?);
        let aggregator = aggregator.context("no member published the key")?;
        line("", format!("the registry seated {}; party {aggregator} published the key", members.join(", ")));
    }
    let request = driver.await_judgement(e3_id).await?;
    let outcome = match (&request.certificate, request.state, request.failure_reason) {
        (Some(held), ..) => {
            format!(
                "the committee, rebuilt from logs, is certified as {} by validators {:?}",
                short(held.claim.digest),
                held.signers
            )
        }
        (_, Standing::Failed, Some(reason)) => {
            format!("it failed as the rules say ({}); nothing is signed", Reason(reason))
        }
        _ => format!("the validators raised an alarm and signed nothing: {}", request.differences.join("; ")),
    };
    line("", outcome);
    let (network, rpc) = (&net.description.network_file, &net.description.chain_rpc);
    Ok((request, format!("quorate interfold trace {number} --network {network:?} --rpc-url {rpc}")))
}

fn abridged(address: &Address) -> String {
    format!("{:.10}…", address.to_string())
}
