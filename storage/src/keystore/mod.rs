//! EIP-2335 keystores: a BLS secret under a password, in the form that Ethereum's validator tools read and write.

mod cipher;
mod mnemonic;
mod wallet;

use quorate_proto::{
    Version,
    bls::{PublicKeyBytes, SecretKey},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use self::cipher::{DerivedKey, Hex, Pbkdf2, Scrypt, apply_cipher, sized};
pub use self::{
    cipher::Cost,
    mnemonic::{Mnemonic, MnemonicError},
    wallet::WalletKeystore,
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeystoreError {
    #[error("the password is wrong, or the keystore is damaged: its checksum does not match")]
    WrongPassword,
    #[error("the keystore's key derivation is refused: {0}")]
    Kdf(&'static str),
    #[error("the keystore is damaged: {0}")]
    Damaged(&'static str),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keystore {
    crypto: Crypto,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// The EIP lets it be absent, but only this shows a damaged `iv`, which the checksum does not cover.
    pubkey: Hex,
    path: String,
    uuid: String,
    version: Version<4>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Crypto {
    kdf: Step<Kdf>,
    checksum: Step<Checksum>,
    cipher: Step<Cipher>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Step<F> {
    #[serde(flatten)]
    function: F,
    message: Hex,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "function", content = "params", rename_all = "lowercase")]
enum Kdf {
    Scrypt(Scrypt),
    Pbkdf2(Pbkdf2),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "function", content = "params", rename_all = "lowercase")]
enum Checksum {
    Sha256 {},
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "function", content = "params")]
enum Cipher {
    #[serde(rename = "aes-128-ctr")]
    Aes128Ctr { iv: Hex },
}

impl Keystore {
    /// `path` is the key's EIP-2334 path, or empty if it has none.
    pub fn encrypt(secret: &SecretKey, password: &str, path: &str) -> Self {
        Self::encrypt_at(Cost::Standard, secret, password, path)
    }

    pub fn encrypt_at(cost: Cost, secret: &SecretKey, password: &str, path: &str) -> Self {
        let (scrypt, key) = Scrypt::fresh(cost, &password_bytes(password));
        let iv = rand::random();
        let mut encrypted = secret.to_bytes();
        apply_cipher(&key, iv, &mut encrypted);
        let crypto = Crypto {
            kdf: Step { function: Kdf::Scrypt(scrypt), message: Hex::default() },
            checksum: Step { function: Checksum::Sha256 {}, message: checksum(&key, &encrypted) },
            cipher: Step { function: Cipher::Aes128Ctr { iv: Hex(iv.into()) }, message: Hex(encrypted.to_vec()) },
        };
        let uuid = random_uuid();
        Self { crypto, description: None, pubkey: public_key(secret), path: path.into(), uuid, version: Version }
    }

    /// As the file names it; only [`Self::decrypt`] shows that it holds that key.
    pub fn public_key(&self) -> Result<PublicKeyBytes, KeystoreError> {
        self.pubkey.0.as_slice().try_into().map_err(|_| KeystoreError::Damaged("its `pubkey` is not 48 bytes"))
    }

    pub fn decrypt(&self, password: &str) -> Result<SecretKey, KeystoreError> {
        let Step { function: Cipher::Aes128Ctr { iv }, message } = &self.crypto.cipher;
        let (iv, encrypted) = sized(iv, message)?;
        let key = match &self.crypto.kdf.function {
            Kdf::Scrypt(scrypt) => scrypt.derive(&password_bytes(password))?,
            Kdf::Pbkdf2(pbkdf2) => pbkdf2.derive(&password_bytes(password))?,
        };
        if checksum(&key, &encrypted) != self.crypto.checksum.message {
            return Err(KeystoreError::WrongPassword);
        }
        let mut decrypted = Zeroizing::new(encrypted);
        apply_cipher(&key, iv, &mut decrypted);
        let secret = SecretKey::from_bytes(decrypted.as_slice()).filter(|secret| public_key(secret) == self.pubkey);
        secret.ok_or(KeystoreError::Damaged("what it holds is not the secret of its `pubkey`"))
    }
}

/// A password as the EIP hashes it: in NFKD, less control codes. So a file's last newline is no part of it.
pub fn password_bytes(password: &str) -> Zeroizing<Vec<u8>> {
    let kept = || password.nfkd().filter(|character| !character.is_control());
    // Sized first, since growing would leave copies behind.
    let mut text = String::with_capacity(kept().map(char::len_utf8).sum());
    text.extend(kept());
    Zeroizing::new(text.into_bytes())
}

fn checksum(key: &DerivedKey, encrypted: &[u8; 32]) -> Hex {
    Hex(Sha256::new().chain_update(key[1].as_slice()).chain_update(encrypted).finalize().to_vec())
}

fn public_key(secret: &SecretKey) -> Hex {
    Hex(secret.public_key().to_bytes().to_vec())
}

fn random_uuid() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}
