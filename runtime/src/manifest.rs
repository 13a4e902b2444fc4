//! A module's `manifest.json`.

use alloy_primitives::B256;
use quorate_rules::necter::{Code, Invalid, canon, consensus::is_function_name};
use serde::{Deserialize, Serialize};

const RUNTIME: &str = "hive-wasm-v1";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    compiler: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    pub functions: Vec<String>,
    pub language: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest_address: Option<B256>,
    pub name: String,
    runtime: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
}

impl canon::Canonical for Manifest {}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self, Invalid> {
        let refuse = Code::InvalidManifest;
        let manifest: Self = canon::parse_exact(json, refuse)?;
        let Self { compiler, description, functions, language, name, runtime, version, .. } = &manifest;
        refuse.unless(runtime == RUNTIME, "`runtime` must be \"hive-wasm-v1\"")?;
        let labelled = [name, compiler].iter().all(|text| (1..=128).contains(&text.len()));
        refuse.unless(labelled, "`name` and `compiler` must be 1 to 128 bytes")?;
        let brief = version.iter().chain(description).all(|text| text.len() <= 1024);
        refuse.unless(brief, "`version` and `description` must be at most 1024 bytes")?;
        let is_language = (1..=32).contains(&language.len())
            && language.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'+' | b'-'));
        refuse.unless(is_language, "`language` must be 1 to 32 of a-z, 0-9, _, + and -")?;
        let named = (1..=256).contains(&functions.len()) && functions.iter().all(|name| is_function_name(name));
        refuse.unless(named, "`functions` must be 1 to 256 function names")?;
        // A function's id is its place in this list, so sorting it here would call another function.
        refuse.unless(functions.is_sorted_by(|a, b| a < b), "`functions` must strictly ascend")?;
        Ok(manifest)
    }
}
