//! Reads the fields of a case's input.

use alloy_primitives::hex;
use anyhow::{Context, Result, bail};
use quorate_proto::ed25519::NodeKey;
use quorate_rules::necter::{Code, canon};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Input<'a>(pub &'a Value);

impl<'a> Input<'a> {
    pub fn has(self, key: &str) -> bool {
        self.0.get(key).is_some()
    }

    pub fn value(self, key: &str) -> Result<&'a Value> {
        self.0.get(key).with_context(|| format!("its input has no `{key}`"))
    }

    /// Context for the operation. If it is malformed, the case cannot be run.
    pub fn get<T: Deserialize<'a>>(self, key: &str) -> Result<T> {
        T::deserialize(self.value(key)?).with_context(|| format!("reading `{key}`"))
    }

    /// An object under test. If it is malformed, the answer is a refusal with `code`.
    pub fn exact<T: Serialize + DeserializeOwned>(self, key: &str, code: Code) -> Result<T> {
        Ok(canon::exact(self.value(key)?, code)?)
    }

    /// A list of objects under test, with `None` for each that is malformed.
    pub fn each<T: Serialize + DeserializeOwned>(self, key: &str) -> Result<Vec<Option<T>>> {
        let items = self.value(key)?.as_array().with_context(|| format!("`{key}` is not an array"))?;
        Ok(items.iter().map(|item| canon::exact(item, Code::InvalidJson).ok()).collect())
    }

    pub fn text(self, key: &str) -> Result<&'a str> {
        self.get(key)
    }

    /// With or without `0x`.
    pub fn hex(self, key: &str) -> Result<Vec<u8>> {
        hex::decode(self.text(key)?).with_context(|| format!("reading `{key}`"))
    }

    pub fn node_key(self, seed_key: &str) -> Result<NodeKey> {
        self.get(seed_key).map(NodeKey::from_seed)
    }

    pub fn op(self) -> Result<&'a str> {
        self.text("op")
    }
}

pub fn unknown(what: &str, name: &str) -> Result<Value> {
    bail!("the {what} {name:?} is not known")
}
