//! `quorate init`: a new key, with the one signing log that it will ever have, and a wallet for gas.

use std::path::{Path, PathBuf, absolute};

use alloy_primitives::hex;
use anyhow::{Context, Result, ensure};
use quorate_proto::{Identity, Member, bls::SecretKey};
use quorate_storage::{
    SigningLog,
    keystore::{Cost, Keystore, WalletKeystore, password_bytes},
};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::{print, print_json};
use crate::{
    config::{DEFAULT_FILE, DataDir, Options},
    files,
};

/// Laid out as in EIP-2334, under a coin type apart from Ethereum's so that no key can serve both.
const KEY_PATH: [u32; 4] = [12381, 7071, 0, 0];

#[derive(clap::Args)]
pub struct Init {
    /// The folder for the config file, and by default for the keystores, their password and the data
    #[arg(long, default_value = ".")]
    dir: PathBuf,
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

impl Init {
    pub fn run(self) -> Result<()> {
        let Self { dir, mut options, .. } = self;
        let own_password = options.password_file.is_some();
        // Defaults stay relative to the config file, so that the folder can be moved whole.
        let place = |setting: &mut Option<PathBuf>, default: &str| -> Result<PathBuf> {
            let path = setting.as_deref().map_or(Ok(default.into()), absolute)?;
            Ok(dir.join(setting.insert(path)))
        };
        let network = place(&mut options.network, "network.json")?;
        let keystore = place(&mut options.keystore, "keystore.json")?;
        let wallet_keystore = place(&mut options.wallet_keystore, "wallet.json")?;
        let password_file = place(&mut options.password_file, "password.txt")?;
        let signing_log = DataDir(place(&mut options.data_dir, "data")?).signing_log();
        let config = dir.join(DEFAULT_FILE);
        ensure!(
            absolute(&keystore)? != absolute(&wallet_keystore)?,
            "both keystores would be {}\nfix: give --wallet-keystore a file of its own",
            keystore.display()
        );
        let created = [&config, &keystore, &wallet_keystore, &signing_log];
        for path in created.into_iter().chain((!own_password).then_some(&password_file)) {
            ensure!(
                !path.exists(),
                "{} exists already, and init overwrites nothing\nfix: use another --dir",
                path.display()
            );
        }
        let settings = toml::to_string(&options)?;
        let password = if own_password { read_password(&password_file)? } else { new_password(&password_file)? };

        let master = SecretKey::from_seed(Zeroizing::new(rand::random::<[u8; 32]>()).as_slice())
            .context("no key from the seed")?;
        let secret = KEY_PATH.iter().fold(master, |key, &index| key.child(index));
        let path = KEY_PATH.iter().fold("m".to_string(), |path, index| format!("{path}/{index}"));
        let member = Identity::new(secret.clone()).member();
        std::fs::create_dir_all(&signing_log).with_context(|| format!("cannot create {}", signing_log.display()))?;
        SigningLog::create(&signing_log, member.bls_public_key)?;
        files::write_json(&keystore, &Keystore::encrypt(&secret, &password, &path))?;
        let cost = if own_password { Cost::Standard } else { Cost::Light };
        let (wallet, address) = WalletKeystore::generate(&password, cost);
        files::write_json(&wallet_keystore, &wallet)?;
        files::write(&config, &format!("# `quorate run --help` describes every setting.\n{settings}"))?;

        if !self.json {
            print(format!(
                "Created {}. Back up {}, {} and {}.",
                config.display(),
                keystore.display(),
                wallet_keystore.display(),
                password_file.display()
            ));
            print(format!(
                "Never copy, restore or delete {}: it keeps this key from signing twice.",
                signing_log.display()
            ));
            print(format!("Send ether to {address}: it pays the gas when this validator settles rewards."));
            print(format!("To run, set rpc_url and provide {}, with this among its validators:", network.display()));
        }
        let mut card = member_card(&member);
        card["wallet"] = json!(address);
        print_json(&card)
    }
}

fn read_password(path: &Path) -> Result<Zeroizing<String>> {
    let password = Zeroizing::new(files::read_text("the password file", path)?);
    ensure!(!password_bytes(&password).is_empty(), "the password file {} is empty", path.display());
    Ok(password)
}

fn new_password(path: &Path) -> Result<Zeroizing<String>> {
    let password = Zeroizing::new(hex::encode(rand::random::<[u8; 32]>()) + "\n");
    files::write(path, &password)?;
    Ok(password)
}
