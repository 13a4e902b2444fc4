//! EIP-2335 keystores: a BLS secret under a password, in the form that Ethereum's validator tools read and write.

use aes::{
    Aes128,
    cipher::{KeyIvInit, StreamCipher},
};
use alloy_primitives::hex;
use quorate_proto::{Version, bls::SecretKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

/// The EIP's own cost, which takes 256 MiB.
const SCRYPT_N: u64 = 1 << 18;
const SCRYPT_R: u32 = 8;
/// Of `n × r × p`. Four times the EIP's cost, so a damaged file cannot take more than 1 GiB or a few seconds.
const MAX_SCRYPT_WORK: u128 = 1 << 23;
const MAX_PBKDF2_ROUNDS: u32 = 1 << 23;

/// The cipher's key, then the checksum's.
type DerivedKey = Zeroizing<[[u8; 16]; 2]>;
const DERIVED_BYTES: u32 = 32;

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
    Scrypt { dklen: u32, n: u64, p: u32, r: u32, salt: Hex },
    Pbkdf2 { dklen: u32, c: u32, prf: String, salt: Hex },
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

/// Written with no `0x`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Hex(Vec<u8>);

impl TryFrom<String> for Hex {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::decode(text).map(Self)
    }
}

impl From<Hex> for String {
    fn from(bytes: Hex) -> Self {
        hex::encode(bytes.0)
    }
}

impl Keystore {
    /// `path` is the key's EIP-2334 path, or empty if it has none.
    pub fn encrypt(secret: &SecretKey, password: &str, path: &str) -> Self {
        let salt = Hex(rand::random::<[u8; 32]>().into());
        let kdf = Kdf::Scrypt { dklen: DERIVED_BYTES, n: SCRYPT_N, p: 1, r: SCRYPT_R, salt };
        let key = kdf.derive(password).expect("the EIP's own cost is within the limits");
        let iv = rand::random();
        let mut encrypted = secret.to_bytes();
        apply_cipher(&key, iv, &mut encrypted);
        let crypto = Crypto {
            kdf: Step { function: kdf, message: Hex::default() },
            checksum: Step { function: Checksum::Sha256 {}, message: checksum(&key, &encrypted) },
            cipher: Step { function: Cipher::Aes128Ctr { iv: Hex(iv.into()) }, message: Hex(encrypted.to_vec()) },
        };
        let uuid = uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string();
        Self { crypto, description: None, pubkey: public_key(secret), path: path.into(), uuid, version: Version }
    }

    pub fn decrypt(&self, password: &str) -> Result<SecretKey, KeystoreError> {
        use KeystoreError::Damaged;
        let Step { function: Cipher::Aes128Ctr { iv }, message } = &self.crypto.cipher;
        let iv = iv.0.as_slice().try_into().map_err(|_| Damaged("the cipher's `iv` is not 16 bytes"))?;
        let encrypted =
            message.0.as_slice().try_into().map_err(|_| Damaged("the cipher's `message` is not 32 bytes"))?;
        let key = self.crypto.kdf.function.derive(password)?;
        if checksum(&key, &encrypted) != self.crypto.checksum.message {
            return Err(KeystoreError::WrongPassword);
        }
        let mut decrypted = Zeroizing::new(encrypted);
        apply_cipher(&key, iv, &mut decrypted);
        let secret = SecretKey::from_bytes(decrypted.as_slice()).filter(|secret| public_key(secret) == self.pubkey);
        secret.ok_or(Damaged("what it holds is not the secret of its `pubkey`"))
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

impl Kdf {
    /// A longer `dklen` only adds bytes that the EIP never uses, so they are not derived.
    fn derive(&self, password: &str) -> Result<DerivedKey, KeystoreError> {
        let require = |holds: bool, rule| holds.then_some(()).ok_or(KeystoreError::Kdf(rule));
        let (Self::Scrypt { dklen, salt, .. } | Self::Pbkdf2 { dklen, salt, .. }) = self;
        require(*dklen >= DERIVED_BYTES, "`dklen` must be at least 32")?;
        let (password, mut key) = (password_bytes(password), DerivedKey::default());
        match *self {
            Self::Scrypt { n, p, r, .. } => {
                require(n > 1 && n.is_power_of_two(), "scrypt's `n` must be a power of two")?;
                let work = u128::from(n) * u128::from(r) * u128::from(p);
                require(work <= MAX_SCRYPT_WORK, "scrypt's n × r × p must be at most 2^23")?;
                let params = scrypt::Params::new(n.ilog2() as u8, r, p).ok();
                let derived = params.map(|params| scrypt::scrypt(&password, &salt.0, &params, key.as_flattened_mut()));
                require(derived == Some(Ok(())), "scrypt does not allow this `n`, `r` and `p`")?;
            }
            Self::Pbkdf2 { c, ref prf, .. } => {
                require(prf == "hmac-sha256", "pbkdf2's `prf` must be hmac-sha256")?;
                require((1..=MAX_PBKDF2_ROUNDS).contains(&c), "pbkdf2's `c` must be 1 to 2^23")?;
                pbkdf2::pbkdf2_hmac::<Sha256>(&password, &salt.0, c, key.as_flattened_mut());
            }
        }
        Ok(key)
    }
}

fn apply_cipher(key: &DerivedKey, iv: [u8; 16], bytes: &mut [u8; 32]) {
    ctr::Ctr128BE::<Aes128>::new((&key[0]).into(), &iv.into()).apply_keystream(bytes);
}

fn checksum(key: &DerivedKey, encrypted: &[u8; 32]) -> Hex {
    Hex(Sha256::new().chain_update(key[1].as_slice()).chain_update(encrypted).finalize().to_vec())
}

fn public_key(secret: &SecretKey) -> Hex {
    Hex(secret.public_key().to_bytes().to_vec())
}
