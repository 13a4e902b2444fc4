//! The flags by which a command finds a network, its chain, and a wallet to pay with.

use std::path::PathBuf;

use alloy_primitives::Address;
use anyhow::{Context, Result};
use quorate_chain::{Account, Rpc, founding::require_chain};
use quorate_proto::{Network, wallet::Wallet};

use crate::{
    config::{Options, http_url},
    files::read_json,
    keys::open_wallet,
};

const WEI_PER_GWEI: u128 = 1_000_000_000;

#[derive(clap::Args)]
pub struct Access {
    /// The network file [default: the config's, or network.json]
    #[arg(long, env = "QUORATE_NETWORK", value_name = "FILE")]
    network: Option<PathBuf>,
    /// A chain endpoint [default: the config's first]
    #[arg(long, env = "QUORATE_RPC_URL", value_name = "URL", hide_env_values = true)]
    rpc_url: Option<String>,
    /// A validator's settings [default: quorate.toml, if there is one]
    #[arg(long, env = "QUORATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Access {
    pub fn options(&self) -> Result<Options> {
        Options::of_file(self.config.clone())
    }

    pub fn network(&self) -> Result<Network> {
        let path = self.network.clone().or(self.options()?.network).unwrap_or("network.json".into());
        read_json("the network file", &path)
    }

    pub fn endpoint(&self) -> Result<Option<Rpc>> {
        self.rpc_url.clone().or(self.options()?.rpc_url.into_iter().next()).as_deref().map(connect).transpose()
    }

    /// A network that has contracts, and an endpoint that is seen to serve its chain.
    pub async fn connect(&self) -> Result<(Network, Rpc)> {
        let network = self.network()?;
        network.hub().context("this network certifies Interfold alone, and has no contracts of its own")?;
        let rpc = self.endpoint()?.context("no endpoint is given\nfix: set QUORATE_RPC_URL, or give --rpc-url")?;
        require_chain(&rpc, network.chain_id).await?;
        Ok((network, rpc))
    }
}

/// `QUORATE_RPC_URL` may list several endpoints for a node. A command uses the first.
pub fn connect(urls: &str) -> Result<Rpc> {
    Ok(Rpc::new(&http_url("rpc_url", urls.split(',').next().unwrap_or_default())?)?)
}

#[derive(clap::Args)]
pub struct Payer {
    /// The Web3 keystore that signs and pays
    #[arg(long, value_name = "FILE")]
    pub wallet: Option<PathBuf>,
    /// A file that holds its password [default: password.txt beside it]
    #[arg(long, value_name = "FILE", requires = "wallet")]
    password_file: Option<PathBuf>,
    #[command(flatten)]
    pub fees: FeeCeiling,
}

#[derive(clap::Args)]
pub struct FeeCeiling {
    /// The most that is paid for a unit of gas
    #[arg(long, value_name = "GWEI", default_value_t = 50)]
    max_fee_gwei: u32,
}

impl FeeCeiling {
    pub fn wei(&self) -> u128 {
        u128::from(self.max_fee_gwei) * WEI_PER_GWEI
    }
}

impl Payer {
    pub async fn open(&self, rpc: &Rpc) -> Result<Account> {
        Ok(Account::open(rpc, self.unlock()?, self.fees.wei()).await?)
    }

    pub fn unlock(&self) -> Result<Wallet> {
        let keystore = self.wallet.as_ref().context("this sends transactions\nfix: give --wallet, a Web3 keystore")?;
        open_wallet(keystore, &self.password_file.clone().unwrap_or(keystore.with_file_name("password.txt")))
    }
}

/// In mixed case it must have its EIP-55 checksum, since a role given to a mistyped address is lost.
pub fn parse_address(pasted: &str) -> Result<Address, &'static str> {
    let digits = pasted.trim().trim_matches('"').trim_start_matches("0x");
    let address: Address = digits.parse().or(Err("an address is 0x and 40 hex digits"))?;
    let is_mixed = digits != digits.to_lowercase() && digits != digits.to_uppercase();
    if is_mixed && address.to_checksum(None)[2..] != *digits {
        return Err("its capitals are not its checksum, so a digit is wrong");
    }
    (!address.is_zero()).then_some(address).ok_or("the zero address is nobody's")
}
