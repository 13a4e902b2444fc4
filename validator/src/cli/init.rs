//! `quorate init`: a new mnemonic, the key and the wallet that follow from it, and the key's signing log.

use std::path::PathBuf;

use alloy_primitives::Address;
use anyhow::{Context, Result, ensure};
use quorate_proto::{Identity, Member};
use quorate_storage::{SigningLog, keystore::Mnemonic};
use serde_json::{Value, json};
use tracing::level_filters::LevelFilter;
use zeroize::Zeroizing;

use super::{key_files::KeyFiles, print, print_json};
use crate::{config::Options, files, process::start_logs};

pub const MNEMONIC_FILE: &str = "mnemonic.txt";

#[derive(clap::Args)]
pub struct Init {
    /// The folder for the config file, and by default for the keystores, their password and the data
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Where to write the new mnemonic, such as a removable drive [default: mnemonic.txt in the folder]
    #[arg(long, value_name = "FILE")]
    mnemonic_out: Option<PathBuf>,
    /// Print only the validator's entry for the network file, with its wallet's address
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

/// A member as the network file and the API show it.
pub fn member_card(member: &Member) -> Value {
    let mut card = json!(member);
    card["peer_id"] = json!(quorate_p2p::peer_id(&member.public_key).map(|id| id.to_string()));
    card
}

pub fn print_card(member: &Member, wallet: Address) -> Result<()> {
    let mut card = member_card(member);
    card["wallet"] = json!(wallet);
    print_json(&card)
}

impl Init {
    pub fn run(self) -> Result<()> {
        start_logs(LevelFilter::WARN);
        let new_password = self.options.password_file.is_none();
        let places = KeyFiles::place(&self.dir, self.options)?;
        let mnemonic_file = self.mnemonic_out.unwrap_or(self.dir.join(MNEMONIC_FILE));
        let signing_log = places.data_dir.signing_log();
        places.require_distinct(&mnemonic_file)?;
        let created = [&places.config, &places.keystore, &places.wallet_keystore, &signing_log, &mnemonic_file];
        for path in created.into_iter().chain(new_password.then_some(&places.password_file)) {
            ensure!(
                !path.exists(),
                "{} exists already, and init overwrites nothing\nfix: use another --dir",
                path.display()
            );
        }

        let password = places.password(new_password)?;
        let mnemonic = Mnemonic::generate();
        // The backup comes first, so that no key exists without one.
        files::write(&mnemonic_file, &Zeroizing::new(format!("{}\n", *mnemonic.phrase())))?;
        let member = Identity::new(mnemonic.validator_key().0).member();
        std::fs::create_dir_all(&signing_log).with_context(|| format!("cannot create {}", signing_log.display()))?;
        SigningLog::create(&signing_log, member.bls_public_key)?;
        let wallet = places.write_keystores(&mnemonic, &password)?;
        places.write_config()?;

        let backup = format!(
            "{} holds 24 words that rebuild the key and the wallet, with no password. Copy them to paper or an \
             offline drive, and delete the file.",
            mnemonic_file.display()
        );
        if self.json {
            eprintln!("{backup}");
        } else {
            print(format!("Created {}.\n{backup}", places.config.display()));
            print(format!(
                "Never copy, restore or delete {}: it keeps this key from signing twice. `quorate history` moves it.",
                signing_log.display()
            ));
            print(format!("Send ether to {wallet}: it pays the gas when this validator settles rewards."));
            let network = places.network.display();
            print(format!("To run, set rpc_url and provide {network}, with this among its validators:"));
        }
        print_card(&member, wallet)
    }
}
