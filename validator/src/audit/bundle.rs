//! A bundle's fields. Bodies stay raw until their hashes are seen to be certified.

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use quorate_proto::{Certificate, Version};
use quorate_rules::{blocks::Block, necter::round_id::RoundId};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::value::RawValue;

/// A round's bundle is this alone. An epoch's goes on with a [`Part`] for each module and submission.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    pub v: Version<1>,
    /// From set 0 on.
    #[schemars(with = "serde_json::Value")]
    pub handovers: Box<RawValue>,
    pub snapshot: Option<Certified>,
    pub manifest: Option<Manifest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<Round>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub close: Option<Close>,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Certified {
    #[schemars(with = "serde_json::Value")]
    pub body: Box<RawValue>,
    pub certificate: Certificate,
}

/// The part of a manifest that the chain pins.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "BundleManifest")]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[schemars(with = "serde_json::Value")]
    pub consensus: Box<RawValue>,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "BundleRound")]
#[serde(deny_unknown_fields)]
pub struct Round {
    pub round_id: RoundId,
    /// The seal covers the round's whole submission.
    pub submission: Base64,
    pub input: Base64,
    pub module: Base64,
    /// Of a clean round.
    pub audit_block: Option<Block>,
    pub result: Certified,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "BundleClose")]
#[serde(deny_unknown_fields)]
pub struct Close {
    pub sealed: Base64,
    /// The table that the close builds on.
    pub earlier_reputation: Option<Certified>,
    pub rewards: Certified,
    pub reputation: Certified,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "BundlePart")]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Part {
    /// It comes before the first submission that needs it.
    Module(Base64),
    Submission {
        sealed: Base64,
        rounds: Vec<Outcome>,
    },
}

/// Of a round that has a certificate.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "BundleOutcome")]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    pub seq: u32,
    pub audit_block: Option<Block>,
    pub result: Certified,
}

#[derive(Debug, Clone, schemars::JsonSchema)]
pub struct Base64(#[schemars(with = "String")] pub Bytes);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        Ok(Self(bytes.map_err(|error| D::Error::custom(format!("it is not base64: {error}")))?.into()))
    }
}

/// The value without the spaces and line ends that an editor may have added. Keys keep their order.
pub fn compact(field: &str, raw: &RawValue) -> Result<Vec<u8>> {
    let mut text = Vec::with_capacity(raw.get().len());
    serde_transcode::transcode(
        &mut serde_json::Deserializer::from_str(raw.get()),
        &mut serde_json::Serializer::new(&mut text),
    )
    .with_context(|| format!("`{field}` is not usable"))?;
    Ok(text)
}

/// For a value that is parsed before anything vouches for it.
pub fn within<'a>(field: &str, raw: &'a RawValue, kibibytes: usize) -> Result<&'a str> {
    ensure!(raw.get().len() <= kibibytes << 10, "`{field}` is over {kibibytes} KiB");
    Ok(raw.get())
}
