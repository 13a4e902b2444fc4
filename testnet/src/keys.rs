//! A folder of Web3 keystores under one random password, all readable only by their owner.

use std::path::{Path, PathBuf};

use alloy_primitives::{Address, hex};
use anyhow::{Context, Result, ensure};
use quorate::{
    files::{write, write_json},
    keys::open_wallet,
};
use quorate_proto::wallet::Wallet;
use quorate_storage::keystore::{Cost, WalletKeystore};
use serde::Serialize;

use crate::layout::random_secret;

pub(crate) const PASSWORD_FILE: &str = "password.txt";

/// Makes `NAME.json` for each name.
pub fn create<const N: usize>(dir: &Path, names: [&str; N]) -> Result<[Address; N]> {
    let password_file = dir.join(PASSWORD_FILE);
    for path in names.iter().map(|name| keystore(dir, name)).chain([password_file.clone()]) {
        ensure!(
            !path.exists(),
            "{} exists already, and init overwrites nothing\nfix: use another --dir",
            path.display()
        );
    }
    let password = hex::encode(random_secret()) + "\n";
    write(&password_file, &password)?;
    let mut addresses = [Address::ZERO; N];
    for (name, address) in names.iter().zip(&mut addresses) {
        let created = WalletKeystore::encrypt(&random_secret(), &password, Cost::Light);
        let (encrypted, of) = created.context("the random secret is not a key\nfix: try another --dir")?;
        write_json(&keystore(dir, name), &encrypted)?;
        *address = of;
    }
    Ok(addresses)
}

pub fn open(dir: &Path, name: &str) -> Result<Wallet> {
    open_wallet(&keystore(dir, name), &dir.join(PASSWORD_FILE))
}

fn keystore(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!("{name}.json"))
}

/// The Hub's two keys, as wallets or as their addresses.
#[derive(Serialize)]
pub struct HubKeys<K> {
    /// Seals the Hub's documents, and needs no ether.
    pub sealer: K,
    /// Proposes and executes slashes.
    pub slasher: K,
}

impl HubKeys<Address> {
    pub fn create(dir: &Path) -> Result<Self> {
        create(dir, ["sealer", "slasher"]).map(|[sealer, slasher]| Self { sealer, slasher })
    }
}

impl HubKeys<Wallet> {
    pub fn open(dir: &Path) -> Result<Self> {
        Ok(Self { sealer: open(dir, "sealer")?, slasher: open(dir, "slasher")? })
    }
}
