//! Web3 Secret Storage, version 3: a secp256k1 secret under a password, in the form that geth reads and writes.

use alloy_primitives::Address;
use quorate_proto::{Version, hash_parts, wallet::Wallet};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use super::{
    KeystoreError,
    cipher::{Cost, DerivedKey, Hex, Pbkdf2, Scrypt, apply_cipher, sized},
    random_uuid,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WalletKeystore {
    /// Some tools leave it out, but only this shows a damaged `iv`, which the MAC does not cover.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    address: Option<Hex>,
    #[serde(alias = "Crypto")]
    crypto: Crypto,
    #[serde(default)]
    id: String,
    version: Version<3>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Crypto {
    #[serde(flatten)]
    cipher: Cipher,
    ciphertext: Hex,
    #[serde(flatten)]
    kdf: Kdf,
    mac: Hex,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "cipher", content = "cipherparams")]
enum Cipher {
    #[serde(rename = "aes-128-ctr")]
    Aes128Ctr { iv: Hex },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kdf", content = "kdfparams", rename_all = "lowercase")]
enum Kdf {
    Scrypt(Scrypt),
    Pbkdf2(Pbkdf2),
}

impl WalletKeystore {
    /// With the wallet's address. `None` unless the secret is a non-zero scalar.
    pub fn encrypt(secret: &[u8; 32], password: &str, cost: Cost) -> Option<(Self, Address)> {
        let (address, mut secret) = (Wallet::from_secret(secret.into())?.address(), Zeroizing::new(*secret));
        let (scrypt, key) = Scrypt::fresh(cost, without_newline(password).as_bytes());
        let iv = rand::random();
        apply_cipher(&key, iv, &mut secret);
        let crypto = Crypto {
            cipher: Cipher::Aes128Ctr { iv: Hex(iv.into()) },
            ciphertext: Hex(secret.to_vec()),
            kdf: Kdf::Scrypt(scrypt),
            mac: mac(&key, &secret),
        };
        Some((Self { address: Some(Hex(address.to_vec())), crypto, id: random_uuid(), version: Version }, address))
    }

    pub fn decrypt(&self, password: &str) -> Result<Wallet, KeystoreError> {
        let Cipher::Aes128Ctr { iv } = &self.crypto.cipher;
        let (iv, encrypted) = sized(iv, &self.crypto.ciphertext)?;
        let key = self.key_for(without_newline(password), &encrypted)?;
        let mut secret = Zeroizing::new(encrypted);
        apply_cipher(&key, iv, &mut secret);
        let is_named = |wallet: &Wallet| self.address.as_ref().is_none_or(|named| named.0 == wallet.address()[..]);
        let wallet = Wallet::from_secret((*secret).into()).filter(is_named);
        wallet.ok_or(KeystoreError::Damaged("what it holds is not the secret of its `address`"))
    }

    /// This format hashes a password as it is typed, so one with accents is also tried in each form of them.
    fn key_for(&self, password: &str, encrypted: &[u8; 32]) -> Result<DerivedKey, KeystoreError> {
        let forms: [_; 3] =
            [password.to_owned(), password.nfc().collect(), password.nfd().collect()].map(Zeroizing::new);
        for (_, form) in forms.iter().enumerate().filter(|(index, form)| !forms[..*index].contains(form)) {
            let key = match &self.crypto.kdf {
                Kdf::Scrypt(scrypt) => scrypt.derive(form.as_bytes())?,
                Kdf::Pbkdf2(pbkdf2) => pbkdf2.derive(form.as_bytes())?,
            };
            if mac(&key, encrypted) == self.crypto.mac {
                return Ok(key);
            }
        }
        Err(KeystoreError::WrongPassword)
    }
}

fn without_newline(password: &str) -> &str {
    password.trim_matches(['\r', '\n'])
}

fn mac(key: &DerivedKey, encrypted: &[u8; 32]) -> Hex {
    Hex(hash_parts(&[&key[1], encrypted]).to_vec())
}
