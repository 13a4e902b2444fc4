//! `quorate key recover`: both keystores from the mnemonic. It never makes a signing log, since an empty one would
//! let the key sign again what it has signed before.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use quorate_proto::Identity;
use quorate_storage::{SigningLog, StoreError, keystore::Mnemonic};
use tracing::level_filters::LevelFilter;
use zeroize::Zeroizing;

use super::{init::print_card, key_files::KeyFiles, print};
use crate::{
    config::{DEFAULT_FILE, Options},
    files, keys,
    process::start_logs,
};

#[derive(clap::Args)]
pub struct Recover {
    /// A file that holds the words; /dev/stdin keeps them off the disk
    #[arg(long, value_name = "FILE")]
    mnemonic_file: PathBuf,
    /// The validator's folder. A config file that is there already says where the files go, and stays as it is
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Print only the validator's entry for the network file, with its wallet's address
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

impl Recover {
    pub fn run(self) -> Result<()> {
        start_logs(LevelFilter::WARN);
        let mnemonic = self.mnemonic()?;
        let member = Identity::new(mnemonic.validator_key().0).member();
        let names_password = self.options.password_file.is_some();
        let config = Some(self.dir.join(DEFAULT_FILE)).filter(|path| path.exists());
        let saved = config.as_deref().map(Options::read).transpose()?.unwrap_or_default();
        let places = KeyFiles::place(&self.dir, saved.overridden_by(self.options)?)?;
        places.require_distinct(&self.mnemonic_file)?;
        for path in [&places.keystore, &places.wallet_keystore] {
            ensure!(
                !path.exists(),
                "{} exists already, and recover overwrites nothing\nfix: move both keystores away, or use another --dir",
                path.display()
            );
        }
        let next = match SigningLog::inspect(&places.data_dir.signing_log(), member.bls_public_key, None) {
            Ok(_) => "This key's signing log is in place. Unless it is a restored copy, the node may run.",
            Err(error @ StoreError::Mismatch { .. }) => {
                return Err(error).context("these are not the words of this folder's validator");
            }
            Err(_) => {
                "The node will not start yet, since it has no usable signing log. First stop this key everywhere else.\n\
                 If the old log survives, run `quorate history export FILE` there and `quorate history import FILE` here.\n\
                 If it is lost, run `quorate history init`."
            }
        };

        let password = places.password(!names_password && !places.password_file.exists())?;
        let wallet = places.write_keystores(&mnemonic, &password)?;
        if config.is_none() {
            places.write_config()?;
        }
        let (keystore, wallet_keystore) = (places.keystore.display(), places.wallet_keystore.display());
        let told =
            format!("Rebuilt {keystore} and {wallet_keystore}. Keep no copy of the words on this machine.\n{next}");
        if self.json {
            eprintln!("{told}");
        } else {
            print(format!("{told}\nCheck that this is your entry among the validators:"));
        }
        print_card(&member, wallet)
    }

    fn mnemonic(&self) -> Result<Mnemonic> {
        let path = &self.mnemonic_file;
        // The error would repeat the argument.
        ensure!(
            path.exists() || path.to_string_lossy().split_whitespace().count() < 12,
            "--mnemonic-file takes a file's name, not the words\nfix: clear the shell's history, and put them in a file"
        );
        let text = Zeroizing::new(files::read_text("the mnemonic file", path)?);
        let mnemonic =
            Mnemonic::parse(&text).with_context(|| format!("the mnemonic file {} is not valid", path.display()))?;
        // A backup drive may be read-only or have no modes, and must still be of use.
        if let Err(error) = keys::make_private(path) {
            tracing::warn!("{error}");
        }
        Ok(mnemonic)
    }
}
