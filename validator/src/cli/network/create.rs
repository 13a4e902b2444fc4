//! `quorate network create`.

use std::path::{Path, PathBuf};

use alloy_primitives::Address;
use anyhow::{Context, Result, ensure};
use quorate_proto::{Hub, Network, interfold::Deployment};

use super::check::describe;
use crate::{
    cli::print,
    config::http_url,
    files::{read_json, write_json},
    founding::{Day, assemble, assemble_for_interfold, parse_address, read_cards},
};

#[derive(clap::Args)]
pub struct Create {
    /// The file that `quorate network deploy` wrote
    #[arg(long, value_name = "FILE", requires_all = ["hub_url", "hub_address"], required_unless_present = "name")]
    deployment: Option<PathBuf>,
    /// Where validators and miners reach the Hub
    #[arg(long, value_name = "URL", requires = "deployment")]
    hub_url: Option<String>,
    /// Of the key that seals the Hub's documents
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address, requires = "deployment")]
    hub_address: Option<Address>,
    /// Also certify Interfold's committees: mainnet, sepolia, or a file with a deployment's addresses
    #[arg(long, value_name = "DEPLOYMENT")]
    interfold: Option<String>,
    /// For Interfold alone, in place of --deployment: the network's name
    #[arg(long, conflicts_with = "deployment", requires_all = ["interfold", "active_from"])]
    name: Option<String>,
    /// For Interfold alone: the UTC day from which requests are certified
    #[arg(long, value_name = "YYYY-MM-DD", conflicts_with = "deployment")]
    active_from: Option<Day>,
    /// The network file
    #[arg(long, value_name = "FILE", default_value = "network.json")]
    out: PathBuf,
    /// The cards of set 0, in any order
    #[arg(required = true, value_name = "CARD.json")]
    cards: Vec<PathBuf>,
}

impl Create {
    pub fn run(self) -> Result<()> {
        let cards = read_cards(&self.cards)?;
        let interfold = self.interfold.as_deref().map(interfold).transpose()?;
        let network = match (&self.deployment, self.hub_url.zip(self.hub_address)) {
            (Some(path), Some((url, address))) => {
                let hub = Hub { url: public_url(&url)?, address };
                assemble(&read_json("the deployment file", path)?, hub, interfold, &cards)?
            }
            _ => {
                let ((name, day), interfold) =
                    self.name.zip(self.active_from).zip(interfold).context("give --deployment")?;
                assemble_for_interfold(&name, interfold, day.midnight(), &cards)?
            }
        };
        // New addresses to dial may replace the old ones. Anything else is another network.
        if self.out.try_exists()? {
            let existing = read_json::<Network>("the network file", &self.out);
            ensure!(
                existing.is_ok_and(|existing| existing.fingerprint() == network.fingerprint()),
                "{} exists, and is not this network's file\nfix: use another --out, or delete it if nothing runs on it",
                self.out.display()
            );
        }
        write_json(&self.out, &network)?;
        print(describe(&network, &cards));
        print(format!("Wrote {}. Compare its fingerprint with every other operator's.", self.out.display()));
        Ok(())
    }
}

fn interfold(named: &str) -> Result<Deployment> {
    match named {
        "mainnet" => Ok(Deployment::MAINNET),
        "sepolia" => Ok(Deployment::SEPOLIA),
        path => read_json("Interfold's deployment", Path::new(path)),
    }
}

/// In one spelling, with no final slash.
fn public_url(text: &str) -> Result<String> {
    let url = http_url("--hub-url", text.trim())?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    ensure!(
        is_plain && url.fragment().is_none(),
        "the network file is public, so --hub-url takes no credentials or query\nfix: put those in a validator's `hub_url`"
    );
    Ok(url.as_str().trim_end_matches('/').into())
}
