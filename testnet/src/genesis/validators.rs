//! Creates each validator as an operator would, with `quorate init`.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use alloy_primitives::{Address, U256};
use anyhow::{Result, ensure};
use quorate_chain::dev::DevChain;
use quorate_proto::Member;
use serde::Deserialize;

use crate::{layout::Validator, processes::command};

/// 100 ether, in wei.
const GAS_MONEY: u128 = 100 * 10_u128.pow(18);

#[derive(Deserialize)]
pub struct Card {
    #[serde(flatten)]
    pub member: Member,
    pub peer_id: String,
    pub wallet: Address,
}

pub async fn init_validator(
    quorate: &Path,
    dir: PathBuf,
    network_file: &Path,
    chain_rpc: &str,
    api: SocketAddr,
    p2p: SocketAddr,
) -> Result<Initialized> {
    let mut init = tokio::process::Command::from(command(quorate));
    init.args([
        "init",
        "--json",
        "--rpc-url",
        chain_rpc,
        "--api-listen",
        &api.to_string(),
        "--p2p-listen",
        &p2p.to_string(),
    ]);
    let output = init.arg("--dir").arg(&dir).arg("--network").arg(network_file).kill_on_drop(true).output().await?;
    ensure!(output.status.success(), "`quorate init` failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(Initialized { card: serde_json::from_slice(&output.stdout)?, dir, api, p2p })
}

pub struct Initialized {
    pub card: Card,
    dir: PathBuf,
    api: SocketAddr,
    pub p2p: SocketAddr,
}

impl Initialized {
    /// Lets the validator pay for settlements.
    pub async fn fund(&self, chain: &DevChain) -> Result<()> {
        Ok(chain.set_ether(self.card.wallet, U256::from(GAS_MONEY)).await?)
    }

    pub fn move_to(&self, parent: &Path, name: String) -> Result<Validator> {
        let dir = parent.join(&name);
        std::fs::rename(&self.dir, &dir)?;
        Ok(Validator {
            name,
            api: format!("http://{}", self.api),
            config: dir.join("quorate.toml"),
            data_dir: dir.join("data"),
        })
    }
}
