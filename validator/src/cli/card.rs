//! `quorate key export`: the validator's public card.

use std::path::PathBuf;

use anyhow::{Context, Result};
use quorate_proto::Member;

use super::print_json;
use crate::{
    config::Options,
    founding::{Card, DialAddress},
    keys::{open_identity, open_wallet},
};

#[derive(clap::Args)]
pub struct Export {
    /// What the other operators call this validator: 1 to 64 of a-z, 0-9 and -
    #[arg(long)]
    name: String,
    /// Where the other validators reach its p2p port
    #[arg(long, value_name = "HOST:PORT")]
    address: DialAddress,
    /// The validator's settings [default: quorate.toml]
    #[arg(long, env = "QUORATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let options = Options::of_file(self.config)?;
        let member = own_member(&options)?;
        let wallet = options.wallet_keystore.as_ref().zip(options.password_file.as_ref());
        let wallet = wallet.map(|(keystore, password_file)| open_wallet(keystore, password_file)).transpose()?;
        print_json(&Card::new(&self.name, &member, wallet.map(|wallet| wallet.address()), &self.address)?)
    }
}

pub(super) fn own_member(options: &Options) -> Result<Member> {
    let (path, password_file) = options.keystore.as_ref().zip(options.password_file.as_ref()).context(
        "no config names a keystore and its password\nfix: run this in the folder of `quorate init`, or give --config",
    )?;
    Ok(open_identity(path, password_file)?.member())
}
