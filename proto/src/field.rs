//! Fixed-width values inside messages.

use alloy_primitives::{B256, FixedBytes, Keccak256};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

/// Bytes that are not the message they should be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("malformed message: {0}")]
pub struct Malformed(pub String);

impl From<prost::DecodeError> for Malformed {
    fn from(error: prost::DecodeError) -> Self {
        Self(error.to_string())
    }
}

/// Reads the protobuf field `name`, which must hold exactly `N` bytes.
pub fn field<const N: usize>(name: &str, bytes: &[u8]) -> Result<FixedBytes<N>, Malformed> {
    bytes.try_into().map_err(|_| Malformed(format!("`{name}` has {} bytes, not {N}", bytes.len())))
}

pub fn to_bytes(value: impl AsRef<[u8]>) -> Bytes {
    Bytes::copy_from_slice(value.as_ref())
}

/// Keccak-256 of the parts, concatenated.
pub fn hash_parts(parts: &[&[u8]]) -> B256 {
    let mut hasher = Keccak256::new();
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}

pub fn word(value: u64) -> B256 {
    B256::left_padding_from(&value.to_be_bytes())
}

/// A JSON format version that can only be `N`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Version<const N: u64>;

impl<const N: u64> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(N)
    }
}

impl<'de, const N: u64> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u64::deserialize(deserializer)? {
            found if found == N => Ok(Self),
            found => Err(D::Error::custom(format!("format version {found} is not supported, only {N}"))),
        }
    }
}
