//! `quorate-testnet hub`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use quorate::founding::Access;

use super::print_json;
use crate::{
    hub::{self, HubConfig},
    keys::HubKeys,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create the Hub's two keys, and print their addresses
    Init {
        /// The folder for its keystores and its database
        #[arg(long, default_value = ".")]
        dir: PathBuf,
    },
    /// Run the Hub until SIGTERM or Ctrl-C
    Run(Run),
}

#[derive(clap::Args)]
pub struct Run {
    /// The folder of `hub init`
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    access: Access,
    /// Where it serves plain HTTP, to anyone who can connect
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7080")]
    listen: SocketAddr,
    /// The pause between requests for the head
    #[arg(long, value_name = "MS", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=60_000))]
    poll_ms: u64,
    /// Let anyone who can connect submit tasks, and make the Hub misbehave
    #[arg(long, hide = true)]
    drills: bool,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Init { dir } => print_json(&HubKeys::create(&dir)?),
            Self::Run(Run { dir, access, listen, poll_ms, drills }) => {
                let (keys, (network, rpc)) = (HubKeys::open(&dir)?, access.connect().await?);
                let (ours, named) = (keys.sealer.address(), network.hub()?.address);
                ensure!(
                    ours == named,
                    "this Hub seals as {ours}, but validators trust only {named}\nfix: give the --dir of that Hub"
                );
                let (data_dir, poll) = (dir.join("data"), Duration::from_millis(poll_ms));
                hub::run(HubConfig { network, rpc, keys, listen, data_dir, poll, drills }).await
            }
        }
    }
}
