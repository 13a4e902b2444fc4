//! A project's manifest, signed by its developer.

use alloy_primitives::{Address, B256, keccak256};
use quorate_proto::{
    Version,
    wallet::{self, Wallet},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Code, Invalid,
    binding::Scope,
    canon::{self, Canonical},
    consensus::Consensus,
    project::project_id,
};

pub const MAX_MANIFEST_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Manifest {
    pub chain_id: u64,
    pub consensus: Consensus,
    pub developer: Address,
    #[serde(deserialize_with = "canon::deserialize")]
    pub listing: Value,
    pub network: String,
    pub previous: Option<B256>,
    #[serde(deserialize_with = "canon::deserialize")]
    pub scheduling: Value,
    pub slug: String,
    pub v: Version<1>,
    pub version: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "Envelope")]
pub struct SignedManifest {
    pub consensus_hash: B256,
    pub manifest: Manifest,
    pub manifest_hash: B256,
    pub project_id: B256,
    pub sig_type: String,
    #[schemars(with = "quorate_proto::schema::Hex<65>")]
    pub signature: wallet::Signature,
}

/// A signed manifest as Necter may send it, without the values that follow from the manifest.
#[derive(Deserialize, schemars::JsonSchema)]
struct Envelope {
    consensus_hash: Option<B256>,
    manifest: Manifest,
    manifest_hash: Option<B256>,
    project_id: Option<B256>,
    sig_type: String,
    signature: wallet::Signature,
}

impl TryFrom<Envelope> for SignedManifest {
    type Error = Invalid;

    fn try_from(sent: Envelope) -> Result<Self, Invalid> {
        let derived = sent.manifest.with_signature(sent.signature)?;
        Ok(Self {
            consensus_hash: sent.consensus_hash.unwrap_or(derived.consensus_hash),
            manifest_hash: sent.manifest_hash.unwrap_or(derived.manifest_hash),
            project_id: sent.project_id.unwrap_or(derived.project_id),
            sig_type: sent.sig_type,
            ..derived
        })
    }
}

impl Manifest {
    pub fn sign(self, developer: &Wallet) -> Result<SignedManifest, Invalid> {
        let signature = developer.sign_message(self.text()?);
        self.with_signature(signature)
    }

    fn text(&self) -> Result<Vec<u8>, Invalid> {
        let text = canon::encode(&serde_json::json!(self))?;
        Code::InvalidManifest.unless(text.len() <= MAX_MANIFEST_BYTES, "the manifest is over 64 KiB")?;
        Ok(text)
    }

    fn with_signature(self, signature: wallet::Signature) -> Result<SignedManifest, Invalid> {
        Ok(SignedManifest {
            consensus_hash: self.consensus.hash(),
            manifest_hash: keccak256(self.text()?),
            project_id: project_id(self.developer, &self.slug)?,
            manifest: self,
            sig_type: "eip191".into(),
            signature,
        })
    }
}

impl SignedManifest {
    pub fn verify(&self, scope: Scope) -> Result<(), Invalid> {
        let (refuse, manifest) = (Code::InvalidManifest, &self.manifest);
        Consensus::from_json(&serde_json::json!(manifest.consensus))?;
        let in_scope = manifest.network == scope.network && manifest.chain_id == scope.chain_id;
        refuse.unless(in_scope, "the manifest is for another network or chain")?;
        let chained = manifest.version >= 1 && manifest.previous.is_none() == (manifest.version == 1);
        refuse.unless(chained, "`previous` is null exactly at version 1")?;
        let derived = manifest.clone().with_signature(self.signature)?;
        refuse.unless(derived == *self, "the hashes, project id or `sig_type` do not match the manifest")?;
        // Unlike a binding's, this signature may have a `v` of 0 or 1.
        let mut signature = self.signature;
        if signature[64] < 2 {
            signature[64] += 27;
        }
        let signer = wallet::message_signer(manifest.text()?, &signature);
        refuse.unless(signer == Some(manifest.developer), "the developer did not sign the manifest")
    }
}
