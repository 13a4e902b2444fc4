//! Finds the deployment that a command is about, and opens a follower on its cache.

use std::{
    env,
    path::PathBuf,
    sync::{Arc, Once},
};

use alloy_primitives::{Address, hex, keccak256};
use anyhow::{Context, Result};
use quorate_chain::{
    EventStore, FileEvents, Journal, MemoryEvents, Rpc,
    interfold::{self, InterfoldFollower, decode::Deployment},
};
use quorate_proto::Network;

use super::text::counted;
use crate::cli::progress::{Progress, note};
use crate::{config::http_url, files::read_json};

#[derive(clap::Args)]
pub struct Source {
    /// An endpoint that keeps old logs. Its chain id picks the deployment: mainnet and Sepolia are built in
    #[arg(
        long,
        env = "QUORATE_RPC_URL",
        value_name = "URL",
        required = true,
        value_delimiter = ',',
        hide_env_values = true
    )]
    rpc_url: Vec<String>,
    /// A network file that names another deployment
    #[arg(long, value_name = "FILE", conflicts_with = "interfold")]
    network: Option<PathBuf>,
    /// The Interfold contract of another deployment
    #[arg(long, value_name = "ADDRESS", requires_all = ["registry", "bonding"])]
    interfold: Option<Address>,
    /// Its ciphernode registry
    #[arg(long, value_name = "ADDRESS", requires = "interfold")]
    registry: Option<Address>,
    /// Its bonding contract
    #[arg(long, value_name = "ADDRESS", requires = "interfold")]
    bonding: Option<Address>,
    /// The block of its earliest contract [default: 0]
    #[arg(long, value_name = "NUMBER", requires = "interfold")]
    first_block: Option<u64>,
    /// The most blocks to ask logs for at once
    #[arg(long, value_name = "BLOCKS", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..))]
    max_log_range: u64,
    /// Where fetched logs are kept [default: ~/.cache/quorate/interfold]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl Source {
    pub async fn open(&self) -> Result<(InterfoldFollower, Deployment)> {
        let urls = self.rpc_url.iter().map(|url| http_url("--rpc-url", url.trim())).collect::<Result<Vec<_>>>()?;
        let chain_id = Rpc::new(urls.first().context("--rpc-url is empty")?)?.chain_id().await?;
        let deployment = self.deployment(chain_id)?;
        let store = self.store(&deployment)?;
        let (progress, is_first, notice) = (Progress::new(), store.cursor(Journal::Interfold)?.is_none(), Once::new());
        let follower = InterfoldFollower::new(&urls, deployment, self.max_log_range, store)?;
        let follower = follower.on_progress(move |interfold::Progress { first, reached, last, logs }| {
            if is_first {
                notice.call_once(|| note(format_args!("first sync: reading logs from block {first} to {last}")));
            }
            let what = || format!("reading logs: block {reached} of {last}, {} so far", counted(logs, "log"));
            progress.show(reached.saturating_sub(first), last.saturating_sub(first), what);
        });
        Ok((follower, deployment))
    }

    fn deployment(&self, chain_id: u64) -> Result<Deployment> {
        if let Some(path) = &self.network {
            let network: Network = read_json("the network file", path)?;
            return network.interfold.with_context(|| format!("{} names no Interfold deployment", path.display()));
        }
        if let (Some(interfold), Some(registry), Some(bonding)) = (self.interfold, self.registry, self.bonding) {
            return Ok(Deployment {
                chain_id,
                interfold,
                registry,
                bonding,
                first_block: self.first_block.unwrap_or(0),
            });
        }
        Deployment::built_in(chain_id).with_context(|| {
            format!(
                "the endpoint serves chain {chain_id}, but only mainnet (1) and Sepolia (11155111) are built in\n\
                 fix: give --network FILE, or --interfold, --registry and --bonding"
            )
        })
    }

    /// One file for each deployment, so that a mistyped address does not cost the cache of the right one.
    fn store(&self, deployment: &Deployment) -> Result<Arc<dyn EventStore>> {
        let digest = keccak256(serde_json::to_vec(deployment)?);
        let name = format!("{}-{}.events", deployment.chain_id, hex::encode(&digest[..8]));
        let open = |dir: Option<PathBuf>| -> Result<Arc<dyn EventStore>> {
            let file = FileEvents::open(&dir.context("HOME is not set")?.join(&name))?;
            Ok(Arc::new(file))
        };
        match &self.cache_dir {
            Some(dir) => open(Some(dir.clone())).context("cannot use --cache-dir"),
            None => open(default_cache_dir()).or_else(|error| {
                note(format_args!(
                    "warning: no cache, so every run reads all logs again: {error:#}\nfix: give --cache-dir"
                ));
                Ok(Arc::new(MemoryEvents::default()))
            }),
        }
    }
}

fn default_cache_dir() -> Option<PathBuf> {
    let path = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")))?.join("quorate/interfold"))
}
