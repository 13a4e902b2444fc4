//! The commands that give any network work: a Hub, miners, projects and tasks. Each prints its result as JSON.

mod hub;
mod miner;
mod project;
pub(crate) mod reward;
mod task;
mod wallet;

use alloy_primitives::{U256, utils::parse_ether};
use anyhow::Result;
use quorate_proto::Network;

use crate::client::Api;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create and run the reference Hub, for any network
    #[command(subcommand)]
    Hub(hub::Command),
    /// Create, bind, bond and run reference miners, for any network
    #[command(subcommand)]
    Miner(miner::Command),
    /// Publish or revise a project
    #[command(subcommand)]
    Project(project::Command),
    /// Give a project a task
    #[command(subcommand)]
    Task(task::Command),
    /// Claim a miner's reward from a vault
    #[command(subcommand)]
    Reward(reward::Command),
    /// Create a wallet, or send ether and test tokens from one
    #[command(subcommand)]
    Wallet(wallet::Command),
}

impl Command {
    pub fn runs_until_stopped(&self) -> bool {
        matches!(self, Self::Hub(hub::Command::Run(_)) | Self::Miner(miner::Command::Run { .. }))
    }

    pub async fn run(self) -> Result<()> {
        match self {
            Self::Hub(command) => command.run().await,
            Self::Miner(command) => command.run().await,
            Self::Project(command) => command.run().await,
            Self::Task(command) => command.run().await,
            Self::Reward(command) => command.run().await,
            Self::Wallet(command) => command.run().await,
        }
    }
}

fn hub_of(network: &Network) -> Result<Api> {
    Api::new(network.hub()?.url.trim_end_matches('/'))
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    quorate::cli::print(serde_json::to_string_pretty(value)?);
    Ok(())
}

/// Ether or tokens, as in `0.5`, in wei.
fn parse_amount(text: &str) -> Result<U256, &'static str> {
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    let fits = (1..=30).contains(&whole.len()) && decimals.len() <= 18;
    let is_plain = fits && whole.bytes().chain(decimals.bytes()).all(|byte| byte.is_ascii_digit());
    is_plain.then(|| parse_ether(text).ok()).flatten().ok_or("an amount is a number such as 10 or 0.5")
}
