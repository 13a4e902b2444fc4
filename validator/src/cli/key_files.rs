//! The files that `init` and `key recover` both write: two keystores, their password and the config.

use std::path::{Path, PathBuf, absolute};

use alloy_primitives::{Address, hex};
use anyhow::{Context, Result, ensure};
use quorate_storage::keystore::{Cost, Keystore, Mnemonic, WalletKeystore, password_bytes};
use zeroize::Zeroizing;

use crate::{
    config::{DEFAULT_FILE, DataDir, Options},
    files, keys,
};

pub struct KeyFiles {
    pub config: PathBuf,
    pub network: PathBuf,
    pub keystore: PathBuf,
    pub wallet_keystore: PathBuf,
    pub password_file: PathBuf,
    pub data_dir: DataDir,
    settings: String,
}

impl KeyFiles {
    /// What `options` leaves open gets its default place in `dir`.
    pub fn place(dir: &Path, mut options: Options) -> Result<Self> {
        // Defaults stay relative to the config file, so that the folder can be moved whole.
        let place = |setting: &mut Option<PathBuf>, default: &str| -> Result<PathBuf> {
            let path = setting.as_deref().map_or(Ok(default.into()), absolute)?;
            Ok(dir.join(setting.insert(path)))
        };
        Ok(Self {
            config: dir.join(DEFAULT_FILE),
            network: place(&mut options.network, "network.json")?,
            keystore: place(&mut options.keystore, "keystore.json")?,
            wallet_keystore: place(&mut options.wallet_keystore, "wallet.json")?,
            password_file: place(&mut options.password_file, "password.txt")?,
            data_dir: DataDir(place(&mut options.data_dir, "data")?),
            settings: toml::to_string(&options)?,
        })
    }

    /// Requires a file of its own for each of these files and `more`.
    pub fn require_distinct(&self, more: &Path) -> Result<()> {
        let named = [&self.config, &self.network, &self.keystore, &self.wallet_keystore, &self.password_file];
        let paths =
            named.into_iter().map(PathBuf::as_path).chain([more]).map(absolute).collect::<Result<Vec<_>, _>>()?;
        for (index, path) in paths.iter().enumerate() {
            ensure!(
                !paths[..index].contains(path),
                "{} is named for two purposes\nfix: give each a file of its own",
                path.display()
            );
        }
        Ok(())
    }

    /// Reads the password, or makes one if it `is_new`.
    pub fn password(&self, is_new: bool) -> Result<Password> {
        let path = &self.password_file;
        if is_new {
            let text = Zeroizing::new(hex::encode(rand::random::<[u8; 32]>()) + "\n");
            files::write(path, &text)?;
            return Ok(Password { text, cost: Cost::Light });
        }
        let text = keys::read_password(path)?;
        ensure!(!password_bytes(&text).is_empty(), "the password file {} is empty", path.display());
        keys::make_private(path)?;
        Ok(Password { text, cost: Cost::Standard })
    }

    /// Gives the wallet's address.
    pub fn write_keystores(&self, mnemonic: &Mnemonic, password: &Password) -> Result<Address> {
        let wallet =
            mnemonic.wallet_secret().and_then(|secret| WalletKeystore::encrypt(&secret, &password.text, password.cost));
        let (wallet, address) = wallet.context("no wallet follows from this mnemonic")?;
        let (secret, path) = mnemonic.validator_key();
        files::write_json(&self.keystore, &Keystore::encrypt(&secret, &password.text, &path))?;
        files::write_json(&self.wallet_keystore, &wallet)?;
        Ok(address)
    }

    pub fn write_config(&self) -> Result<()> {
        files::write(&self.config, &format!("# `quorate run --help` describes every setting.\n{}", self.settings))
    }
}

pub struct Password {
    text: Zeroizing<String>,
    /// Of the wallet's keystore.
    cost: Cost,
}
