//! The network file: everything that validators and auditors must agree on beforehand.

use alloy_primitives::{Address, B256};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use crate::{ValidatorSet, Version, hash_parts, interfold::Deployment};

/// It serves Necter, Interfold or both. Without Necter, `hub` is `None` and Necter's addresses are zero.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "File", into = "File")]
pub struct Network {
    pub v: Version<1>,
    pub name: String,
    pub chain_id: u64,
    /// The collateral token.
    pub token: Address,
    pub staking: Address,
    pub project_registry: Address,
    pub validator_registry: Address,
    /// No contract above has an event before this block.
    pub first_block: u64,
    pub hub: Option<Hub>,
    pub interfold: Option<Deployment>,
    /// The CertificateVerifier that new vaults are given.
    pub verifier: Option<Address>,
    /// Set 0.
    pub validators: ValidatorSet,
    /// Members' libp2p addresses, each ending in `/p2p/<peer id>`.
    pub peers: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    v: Version<1>,
    #[serde(deserialize_with = "checked_name")]
    name: String,
    chain_id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    staking: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    project_registry: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    validator_registry: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_block: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hub: Option<Hub>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interfold: Option<Deployment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verifier: Option<Address>,
    validators: ValidatorSet,
    #[serde(default)]
    peers: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the network file names no Hub")]
pub struct NoHub;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hub {
    pub url: String,
    /// Of the key that seals the Hub's documents.
    pub address: Address,
}

impl Network {
    pub fn id(&self) -> B256 {
        network_id(self.chain_id, self.staking, &self.name)
    }

    /// Two files with one fingerprint trust the same keys and contracts. Where to reach them, the Hub's URL and the
    /// peers, is left out, since all that comes from there is signed.
    pub fn fingerprint(&self) -> B256 {
        // Each part has a fixed length, and one that is absent is zero.
        let interfold = self.interfold.map_or(B256::ZERO, |of| {
            let (chain_id, first_block) = (of.chain_id.to_be_bytes(), of.first_block.to_be_bytes());
            hash_parts(&[&chain_id, &of.interfold[..], &of.registry[..], &of.bonding[..], &first_block])
        });
        hash_parts(&[
            b"quorate-fingerprint-v1",
            &self.id()[..],
            &self.token[..],
            &self.project_registry[..],
            &self.validator_registry[..],
            &self.first_block.to_be_bytes(),
            &self.hub.as_ref().map_or(Address::ZERO, |hub| hub.address)[..],
            &interfold[..],
            &self.verifier.unwrap_or_default()[..],
            &self.validators.hash()[..],
        ])
    }

    pub fn hub(&self) -> Result<&Hub, NoHub> {
        self.hub.as_ref().ok_or(NoHub)
    }

    pub fn is_valid_name(name: &str) -> bool {
        (1..=64).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    }
}

impl TryFrom<File> for Network {
    type Error = String;

    fn try_from(file: File) -> Result<Self, String> {
        let necter = [
            ("token", file.token.is_some()),
            ("staking", file.staking.is_some()),
            ("project_registry", file.project_registry.is_some()),
            ("validator_registry", file.validator_registry.is_some()),
            ("first_block", file.first_block.is_some()),
            ("hub", file.hub.is_some()),
        ];
        match (necter.iter().find(|(_, is_given)| *is_given), necter.iter().find(|(_, is_given)| !is_given)) {
            (Some((given, _)), Some((missing, _))) => Err(format!(
                "missing field `{missing}`: with `{given}` the network serves Necter, and needs all of Necter's fields"
            )),
            (None, _) if file.interfold.is_none() => {
                Err("it names nothing to certify: give Necter's contracts and `hub`, or `interfold`".into())
            }
            _ => Ok(Self {
                v: file.v,
                name: file.name,
                chain_id: file.chain_id,
                token: file.token.unwrap_or_default(),
                staking: file.staking.unwrap_or_default(),
                project_registry: file.project_registry.unwrap_or_default(),
                validator_registry: file.validator_registry.unwrap_or_default(),
                first_block: file.first_block.unwrap_or_default(),
                hub: file.hub,
                interfold: file.interfold,
                verifier: file.verifier,
                validators: file.validators,
                peers: file.peers,
            }),
        }
    }
}

impl From<Network> for File {
    fn from(network: Network) -> Self {
        let has_necter = network.hub.is_some();
        Self {
            v: network.v,
            name: network.name,
            chain_id: network.chain_id,
            token: has_necter.then_some(network.token),
            staking: has_necter.then_some(network.staking),
            project_registry: has_necter.then_some(network.project_registry),
            validator_registry: has_necter.then_some(network.validator_registry),
            first_block: has_necter.then_some(network.first_block),
            hub: network.hub,
            interfold: network.interfold,
            verifier: network.verifier,
            validators: network.validators,
            peers: network.peers,
        }
    }
}

pub fn network_id(chain_id: u64, staking: Address, name: &str) -> B256 {
    hash_parts(&[b"quorate-network-v1", &chain_id.to_be_bytes(), staking.as_slice(), name.as_bytes()])
}

fn checked_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    if !Network::is_valid_name(&name) {
        return Err(D::Error::custom(format!("the network name {name:?} is not 1 to 64 of a-z, 0-9 and -")));
    }
    Ok(name)
}
