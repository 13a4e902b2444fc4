//! A validator's secret files: opening them, keeping them private, and keeping one process to a key.

use std::{
    fs::{self, File, Permissions, TryLockError},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail};
use quorate_proto::{Identity, bls::PublicKeyBytes, wallet::Wallet};
use quorate_storage::keystore::{Keystore, KeystoreError, WalletKeystore};
use zeroize::Zeroizing;

use crate::{
    config::Config,
    files::{read_json, read_text},
};

/// Held by whatever may sign with a key or change its log. The kernel frees it when the process ends, however it ends.
pub struct KeyLock(#[expect(dead_code, reason = "the lock lasts while the file is open")] File);

impl KeyLock {
    pub fn take(keystore: &Path) -> Result<Self> {
        let shown = keystore.display();
        let file = File::open(keystore).with_context(|| format!("cannot read the keystore {shown}"))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => {
                bail!("the key in {shown} is in use by another process\nfix: stop that process first")
            }
            Err(TryLockError::Error(cause)) => {
                bail!("cannot lock the keystore {shown}: {cause}\nfix: keep it on a local disk")
            }
        }
    }

    pub fn is_held(keystore: &Path) -> bool {
        File::open(keystore).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

/// The key for a node to run with.
pub fn unlock(config: &Config) -> Result<(Identity, KeyLock)> {
    let lock = KeyLock::take(&config.keystore)?;
    let identity = open_identity(&config.keystore, &config.password_file)?;
    // Only now that they are known to be secrets: a mistyped path must not change some other file's mode.
    let wallet = config.wallet_keystore.iter().filter(|path| read_wallet(path).is_ok());
    [&config.keystore, &config.password_file].into_iter().chain(wallet).try_for_each(|path| make_private(path))?;
    Ok((identity, lock))
}

pub fn open_identity(keystore: &Path, password_file: &Path) -> Result<Identity> {
    let read = read_keystore(keystore)?;
    decrypt("the keystore", keystore, password_file, |password| read.decrypt(password)).map(Identity::new)
}

pub fn open_wallet(keystore: &Path, password_file: &Path) -> Result<Wallet> {
    let read = read_wallet(keystore)?;
    decrypt("the wallet keystore", keystore, password_file, |password| read.decrypt(password))
}

/// Needs no password.
pub fn public_key(keystore: &Path) -> Result<PublicKeyBytes> {
    read_keystore(keystore)?.public_key().with_context(|| format!("cannot open the keystore {}", keystore.display()))
}

pub fn read_password(path: &Path) -> Result<Zeroizing<String>> {
    read_text("the password file", path).map(Zeroizing::new)
}

/// The mode of a file that is open to more than its owner. A pipe has none that matters.
pub fn loose_mode(path: &Path) -> Option<u32> {
    let mode = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.permissions().mode() & 0o777;
    (mode & 0o077 != 0).then_some(mode)
}

pub fn make_private(path: &Path) -> Result<()> {
    let (Some(mode), shown) = (loose_mode(path), path.display()) else { return Ok(()) };
    fs::set_permissions(path, Permissions::from_mode(0o600)).map_err(|cause| {
        anyhow!(
            "{shown} holds a secret, but has mode {mode:04o}, which cannot be changed: {cause}\n\
             fix: make this user its owner, and run `chmod 600 {shown}`"
        )
    })?;
    tracing::warn!("{shown} holds a secret and had mode {mode:04o}; it now has 0600");
    Ok(())
}

fn read_keystore(path: &Path) -> Result<Keystore> {
    read_json("the keystore", path)
}

fn read_wallet(path: &Path) -> Result<WalletKeystore> {
    read_json("the wallet keystore", path)
}

fn decrypt<T>(
    what: &str,
    keystore: &Path,
    password_file: &Path,
    with: impl FnOnce(&str) -> Result<T, KeystoreError>,
) -> Result<T> {
    let password = read_password(password_file)?;
    let line = password.trim_matches(['\r', '\n']);
    with(&password).map_err(|cause| {
        let check = match cause {
            KeystoreError::WrongPassword if line != line.trim() => {
                format!("remove the spaces around the password in {}, which count", password_file.display())
            }
            KeystoreError::WrongPassword => format!("check the password in {}", password_file.display()),
            _ => "restore the file".into(),
        };
        anyhow!(
            "cannot open {what} {}: {cause}\nfix: {check}; a validator can also use `quorate key recover`",
            keystore.display()
        )
    })
}
