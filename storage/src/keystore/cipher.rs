//! The key derivations and the cipher that both keystore formats use.

use aes::{
    Aes128,
    cipher::{KeyIvInit, StreamCipher},
};
use alloy_primitives::hex;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use zeroize::Zeroizing;

use super::KeystoreError;

/// Of `n × r × p`. Four times the standard cost, so a damaged file cannot take more than 1 GiB or a few seconds.
const MAX_SCRYPT_WORK: u128 = 1 << 23;
const MAX_PBKDF2_ROUNDS: u32 = 1 << 23;

/// The cipher's key, then the checksum's. A longer `dklen` only adds bytes that neither format uses.
pub type DerivedKey = Zeroizing<[[u8; 16]; 2]>;
const DERIVED_BYTES: u32 = 32;

/// What each guess at the password costs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    /// That of EIP-2335 and of geth, which takes 256 MiB.
    Standard,
    /// Only for a random password that is too long to guess at any speed.
    Light,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scrypt {
    dklen: u32,
    n: u64,
    p: u32,
    r: u32,
    salt: Hex,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pbkdf2 {
    dklen: u32,
    c: u32,
    prf: String,
    salt: Hex,
}

/// Written with no `0x`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hex(pub Vec<u8>);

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

impl Scrypt {
    /// With a new salt.
    pub fn fresh(cost: Cost, password: &[u8]) -> (Self, DerivedKey) {
        let n = if cost == Cost::Standard { 1 << 18 } else { 1 << 12 };
        let scrypt = Self { dklen: DERIVED_BYTES, n, p: 1, r: 8, salt: Hex(rand::random::<[u8; 32]>().into()) };
        let key = scrypt.derive(password).expect("our own costs are within the limits");
        (scrypt, key)
    }

    pub fn derive(&self, password: &[u8]) -> Result<DerivedKey, KeystoreError> {
        let Self { dklen, n, p, r, ref salt } = *self;
        let mut key = blank_key(dklen)?;
        require(n > 1 && n.is_power_of_two(), "scrypt's `n` must be a power of two")?;
        let work = u128::from(n) * u128::from(r) * u128::from(p);
        require(work <= MAX_SCRYPT_WORK, "scrypt's n × r × p must be at most 2^23")?;
        let params = scrypt::Params::new(n.ilog2() as u8, r, p).ok();
        let derived = params.map(|params| scrypt::scrypt(password, &salt.0, &params, key.as_flattened_mut()));
        require(derived == Some(Ok(())), "scrypt does not allow this `n`, `r` and `p`")?;
        Ok(key)
    }
}

impl Pbkdf2 {
    pub fn derive(&self, password: &[u8]) -> Result<DerivedKey, KeystoreError> {
        let mut key = blank_key(self.dklen)?;
        require(self.prf == "hmac-sha256", "pbkdf2's `prf` must be hmac-sha256")?;
        require((1..=MAX_PBKDF2_ROUNDS).contains(&self.c), "pbkdf2's `c` must be 1 to 2^23")?;
        pbkdf2::pbkdf2_hmac::<Sha256>(password, &self.salt.0, self.c, key.as_flattened_mut());
        Ok(key)
    }
}

/// The cipher's two inputs, if they have its sizes.
pub fn sized(iv: &Hex, encrypted: &Hex) -> Result<([u8; 16], [u8; 32]), KeystoreError> {
    use KeystoreError::Damaged;
    Ok((
        iv.0.as_slice().try_into().map_err(|_| Damaged("the cipher's `iv` is not 16 bytes"))?,
        encrypted.0.as_slice().try_into().map_err(|_| Damaged("the encrypted secret is not 32 bytes"))?,
    ))
}

pub fn apply_cipher(key: &DerivedKey, iv: [u8; 16], bytes: &mut [u8; 32]) {
    ctr::Ctr128BE::<Aes128>::new((&key[0]).into(), &iv.into()).apply_keystream(bytes);
}

fn blank_key(dklen: u32) -> Result<DerivedKey, KeystoreError> {
    require(dklen >= DERIVED_BYTES, "`dklen` must be at least 32").map(|()| DerivedKey::default())
}

fn require(holds: bool, rule: &'static str) -> Result<(), KeystoreError> {
    holds.then_some(()).ok_or(KeystoreError::Kdf(rule))
}
