//! Creates each validator as an operator would, with `quorate init`.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use alloy_primitives::{Address, U256};
use anyhow::{Result, ensure};
use quorate::{
    files::{read_text, write_json},
    founding::Card,
};
use quorate_chain::dev::DevChain;
use quorate_proto::Member;
use quorate_storage::keystore::{Cost, Keystore, Mnemonic};
use serde::Deserialize;

use super::Setup;
use crate::{layout::Validator, processes::command};

/// 100 ether, in wei.
const GAS_MONEY: u128 = 100 * 10_u128.pow(18);

/// What `quorate init --json` prints.
#[derive(Deserialize)]
pub struct Keys {
    #[serde(flatten)]
    pub member: Member,
    pub wallet: Address,
}

pub async fn init_validator(
    quorate: &Path,
    dir: PathBuf,
    network_file: &Path,
    chain_rpc: &str,
    (api, p2p): (SocketAddr, SocketAddr),
    setup: &Setup,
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
    init.args(&setup.settings);
    let output = init.arg("--dir").arg(&dir).arg("--network").arg(network_file).kill_on_drop(true).output().await?;
    ensure!(output.status.success(), "`quorate init` failed: {}", String::from_utf8_lossy(&output.stderr));
    if setup.has_light_keystores {
        lighten_keystore(&dir)?;
    }
    Ok(Initialized { keys: serde_json::from_slice(&output.stdout)?, dir, api, p2p })
}

/// The usual cost is a second of each start, and guards nothing here: the password is random, and lies beside it.
fn lighten_keystore(dir: &Path) -> Result<()> {
    let (secret, path) = Mnemonic::parse(&read_text("the mnemonic", &dir.join("mnemonic.txt"))?)?.validator_key();
    let password = read_text("the password", &dir.join("password.txt"))?;
    write_json(&dir.join("keystore.json"), &Keystore::encrypt_at(Cost::Light, &secret, &password, &path))
}

pub struct Initialized {
    pub keys: Keys,
    dir: PathBuf,
    pub api: SocketAddr,
    p2p: SocketAddr,
}

impl Initialized {
    /// Lets the validator pay for settlements.
    pub async fn fund(&self, chain: &DevChain) -> Result<()> {
        Ok(chain.set_ether(self.keys.wallet, U256::from(GAS_MONEY)).await?)
    }

    /// The one that `quorate key export` would print, without the wait to unlock the key.
    pub fn card(&self, name: &str) -> Result<Card> {
        let address = self.p2p.to_string().parse().map_err(anyhow::Error::msg)?;
        Card::new(name, &self.keys.member, Some(self.keys.wallet), &address)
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
