//! `quorate network check`.

use std::process::ExitCode;

use alloy_primitives::B256;
use anyhow::Result;
use quorate_chain::founding::{Finding, inspect};
use quorate_proto::{Member, Network};
use serde_json::json;

use crate::{
    cli::{card::own_member, print, print_json, printable},
    founding::{Access, Card, Day, tolerance},
    ids,
};

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    access: Access,
    /// Fail unless the file has this fingerprint
    #[arg(long, value_name = "FINGERPRINT", value_parser = ids::parse::<B256>)]
    expect: Option<B256>,
    /// Ask no endpoint
    #[arg(long)]
    offline: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let (network, options) = (self.access.network()?, self.access.options()?);
        let own = options.keystore.is_some().then(|| own_member(&options)).transpose()?;
        let mut findings: Vec<_> = own.iter().map(|own| membership(&network, own)).collect();
        findings.extend(self.expect.map(|expected| match expected == network.fingerprint() {
            true => Finding { holds: true, text: "the fingerprint is the one expected".into() },
            false => Finding { holds: false, text: format!("the fingerprint is not {expected}") },
        }));
        let endpoint = if self.offline { None } else { self.access.endpoint()? };
        if let Some(rpc) = &endpoint {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            findings.extend(runtime.block_on(inspect(rpc, &network))?);
        }
        if self.json {
            let (size, quorum) = (network.validators.members().len(), network.validators.quorum());
            print_json(&json!({
                "name": network.name,
                "fingerprint": network.fingerprint(),
                "validators": size,
                "tolerated_faults": size - quorum,
                "is_member": own.map(|own| network.validators.members().contains(&own)),
                "chain_checked": endpoint.is_some(),
                "findings": findings,
            }))?;
        } else {
            print(describe(&network, &[]));
            for Finding { holds, text } in &findings {
                print(format!("{:12} {text}", if *holds { "ok" } else { "FAILED" }));
            }
            if endpoint.is_none() {
                print("No endpoint was asked, so the contracts are not checked.");
            }
        }
        Ok(if findings.iter().all(|finding| finding.holds) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// A key that is absent is no failure, since a later set may hold it.
fn membership(network: &Network, own: &Member) -> Finding {
    let shares_a_key =
        |member: &Member| member.bls_public_key == own.bls_public_key || member.public_key == own.public_key;
    let members = network.validators.members();
    let (holds, text) = match members.iter().position(shares_a_key) {
        Some(index) if members[index] == *own => (true, format!("your key is validator {index} of set 0")),
        Some(index) => (false, format!("validator {index} pairs one of your keys with a key that is not yours")),
        None => (true, "your key is NOT in set 0, so it signs only once a later set holds it".into()),
    };
    Finding { holds, text }
}

/// `cards`, if any, are in the set's order and give the members their names.
pub(super) fn describe(network: &Network, cards: &[Card]) -> String {
    let set = &network.validators;
    let mut lines = vec![("network".to_string(), format!("{} on chain {}", network.name, network.chain_id))];
    let mut line = |label: &str, text: String| lines.push((label.into(), text));
    if let Some(hub) = &network.hub {
        line("hub", format!("sealed by {}", hub.address));
        let none = || "none, so no vault can be deployed from this file".into();
        line("verifier", network.verifier.map_or_else(none, |address| address.to_string()));
    }
    if let Some(interfold) = network.interfold {
        line("interfold", format!("registry {} on chain {}", interfold.registry, interfold.chain_id));
    }
    line("set 0", format!("from {}; {}", Day::of(set.active_from()), tolerance(set.members().len())));
    for (index, member) in set.members().iter().enumerate() {
        let name = cards.get(index).map(|card| format!("  {}", card.name)).unwrap_or_default();
        line(&format!("validator {index}"), format!("{}{name}", member.public_key));
    }
    line("fingerprint", network.fingerprint().to_string());
    lines.iter().map(|(label, text)| format!("{label:12} {}", printable(text))).collect::<Vec<_>>().join("\n")
}
