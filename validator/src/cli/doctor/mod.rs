//! `quorate doctor`: checks all that a validator depends on, and changes nothing.

mod endpoints;
mod finding;
mod machine;
mod others;
mod secrets;

use std::process::ExitCode;

use anyhow::Result;
use quorate_proto::Network;
use serde_json::json;

use self::finding::{Finding, Verdict};
use super::{print, print_json};
use crate::{
    config::Sources,
    files::read_json,
    keys::{self, KeyLock},
};

#[derive(clap::Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Fail with less free space than this under data_dir, and warn with less than five times as much
    #[arg(long, value_name = "GIB", default_value_t = 2)]
    min_free_gib: u32,
    #[command(flatten)]
    sources: Sources,
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let findings = tokio::runtime::Runtime::new()?.block_on(examine(self.sources, self.min_free_gib));
        let count = |verdict| findings.iter().filter(|finding| finding.verdict == verdict).count();
        let (failures, warnings) = (count(Verdict::Fail), count(Verdict::Warn));
        if self.json {
            print_json(&json!({"v": 1, "ok": failures == 0, "checks": findings}))?;
        } else {
            findings.iter().for_each(print);
            print(format!("\n{} passed, {warnings} warned, {failures} failed", count(Verdict::Ok)));
        }
        Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// A check that depends on one that failed is left out.
async fn examine(sources: Sources, min_free_gib: u32) -> Vec<Finding> {
    let config = match sources.merged().and_then(|options| options.resolve()) {
        Ok(config) => config,
        Err(error) => return vec![Finding::of_error("config", error, "`quorate run --help` describes every setting")],
    };
    let network = read_json::<Network>("the network file", &config.network);
    let identity = keys::open_identity(&config.keystore, &config.password_file);
    let key = keys::public_key(&config.keystore).ok();

    let mut findings = vec![machine::disk(&config.data_dir, min_free_gib), machine::descriptors()];
    findings.push(secrets::keystore(&identity));
    findings.extend(secrets::privacy(&config));
    let network = match network {
        Ok(network) => network,
        Err(error) => {
            findings.push(Finding::of_error("network", error, "get the file from the network's other operators"));
            return findings;
        }
    };
    findings.push(Finding::ok("network", format!("{}, whose id is {}", network.name, network.id())));

    let is_running = KeyLock::is_held(&config.keystore);
    let (chains, hub, node) = tokio::join!(
        endpoints::examine(&config, &network),
        others::hub(&config, &network),
        others::node_and_peers(&config, &network, key, is_running),
    );
    findings.extend(chains.findings);
    findings.push(machine::clock(hub.clock_lead, chains.clock_lead));
    if let Some(key) = key {
        findings.push(secrets::signing_log(&config, &network, key, chains.best.as_ref()));
        findings.push(secrets::membership(&network, key, chains.best.as_ref()).await);
    }
    if identity.is_ok() && network.hub.is_some() {
        findings.push(secrets::wallet(&config, chains.best.as_ref()).await);
    }
    findings.extend(hub.finding.into_iter().chain(node));
    findings
}
