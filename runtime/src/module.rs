//! A module whose file and manifest have been checked, and whose address has been recomputed.

use std::fmt;

use alloy_primitives::{B256, Keccak256};
use quorate_rules::necter::canon::Canonical;
use serde_json::Value;

use crate::{ModuleError, container, error::printable, manifest::Manifest};

/// Its wasm is still only bytes: invalid wasm has an address, and a receipt, like any other.
#[derive(Clone, PartialEq, Eq)]
pub struct Module {
    address: B256,
    manifest: Manifest,
    manifest_json: Value,
    wasm: Vec<u8>,
}

impl Module {
    pub fn from_hbc(file: &[u8]) -> Result<Self, ModuleError> {
        let (manifest, wasm) = container::unpack(file)?;
        Self::from_parts(&manifest, wasm)
    }

    pub fn from_parts(manifest_json: &[u8], wasm: Vec<u8>) -> Result<Self, ModuleError> {
        container::MANIFEST.check_size(manifest_json)?;
        container::WASM.check_size(&wasm)?;
        let mut manifest =
            Manifest::parse(manifest_json).map_err(|invalid| ModuleError::Manifest(printable(&invalid.reason)))?;
        let stated = manifest.manifest_address.take();
        let mut hasher = Keccak256::new();
        hasher.update(manifest.canonical());
        hasher.update(&wasm);
        let address = hasher.finalize();
        match stated {
            Some(stated) if stated != address => Err(ModuleError::Address { stated, computed: address }),
            _ => Ok(Self { address, manifest_json: serde_json::json!(manifest), manifest, wasm }),
        }
    }

    pub fn to_hbc(&self) -> Vec<u8> {
        let mut manifest = self.manifest.clone();
        manifest.manifest_address = Some(self.address);
        container::pack(&manifest.canonical(), &self.wasm)
    }

    pub fn address(&self) -> B256 {
        self.address
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn language(&self) -> &str {
        &self.manifest.language
    }

    /// Ascending. A function's id is its index.
    pub fn functions(&self) -> &[String] {
        &self.manifest.functions
    }

    /// As the address covers it: without `manifest_address`.
    pub fn manifest(&self) -> &Value {
        &self.manifest_json
    }

    pub fn wasm(&self) -> &[u8] {
        &self.wasm
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Module").field("address", &self.address).field("name", &self.name()).finish_non_exhaustive()
    }
}
