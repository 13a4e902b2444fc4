//! The keys of the miners that one process hosts: `seed.json` gives their node keys, and `owner.json` owns their bonds.

use std::path::{Path, PathBuf};

use alloy_primitives::{Address, B256, keccak256};
use anyhow::Result;
use quorate::files::{read_json, write_json};
use quorate_proto::{Network, Version, ed25519::NodeKey, wallet::Wallet};
use quorate_rules::necter::{
    binding::{Binding, BindingAction, Statement},
    keys::Nonce,
    project::subscription_id,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    client::Api,
    keys,
    layout::{random_secret, wallet},
};

const FILE: &str = "miners.json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Folder {
    v: Version<1>,
    count: u32,
    /// Each miner has an owner of its own, derived from `owner.json`.
    separate_owners: bool,
    #[serde(skip)]
    dir: PathBuf,
}

#[derive(Clone)]
pub struct MinerKeys {
    node_key: NodeKey,
    owner: Wallet,
}

impl Folder {
    /// Also returns the address of `owner.json`.
    pub fn create(dir: &Path, count: u32, separate_owners: bool) -> Result<(Self, Address)> {
        let [_, owner] = keys::create(dir, ["seed", "owner"])?;
        let folder = Self { v: Version, count, separate_owners, dir: dir.into() };
        write_json(&dir.join(FILE), &folder)?;
        Ok((folder, owner))
    }

    pub fn open(dir: &Path) -> Result<Self> {
        Ok(Self { dir: dir.into(), ..read_json("the miners' file", &dir.join(FILE))? })
    }

    /// All that a running miner needs, so `owner.json` can be kept elsewhere.
    pub fn node_keys(&self) -> Result<Vec<NodeKey>> {
        let seed = keys::open(&self.dir, "seed")?;
        Ok((0..self.count).map(|index| NodeKey::from_seed(derived(&seed, index))).collect())
    }

    pub fn miners(&self) -> Result<Vec<MinerKeys>> {
        let owner = keys::open(&self.dir, "owner")?;
        let owner = |index| if self.separate_owners { wallet(derived(&owner, index)) } else { Ok(owner.clone()) };
        self.node_keys()?
            .into_iter()
            .zip(0..)
            .map(|(node_key, index)| Ok(MinerKeys { node_key, owner: owner(index)? }))
            .collect()
    }
}

/// A wallet keeps its secret to itself, but its signatures are deterministic (RFC 6979), and these are never shown.
fn derived(parent: &Wallet, index: u32) -> B256 {
    keccak256(parent.sign_digest(keccak256(format!("quorate-miner-v1:{index}"))))
}

impl MinerKeys {
    pub fn random() -> Self {
        let owner = std::iter::repeat_with(random_secret).find_map(Wallet::from_secret).expect("the draws never end");
        Self { node_key: NodeKey::from_seed(random_secret()), owner }
    }

    pub fn node_key(&self) -> NodeKey {
        self.node_key.clone()
    }

    pub fn owner(&self) -> Result<Wallet> {
        Ok(self.owner.clone())
    }

    /// Signed by both keys.
    pub fn binding(&self, action: BindingAction, network: &Network, issued_at: u64) -> Result<Binding> {
        let statement = Statement {
            action,
            network: network.name.clone(),
            chain_id: network.chain_id,
            owner: self.owner.address(),
            public_key: self.node_key.public_key(),
            issued_at,
            nonce: Nonce(rand::random::<u128>().into()),
        };
        Ok(statement.sign(Some(&self.node_key), Some(&self.owner)))
    }

    /// Tells the Hub whose node this is. `now` is chain time.
    pub async fn bind(&self, hub: &Api, network: &Network, now: u64) -> Result<()> {
        hub.post::<Value>("/v1/bindings", &self.binding(BindingAction::Bind, network, now)?).await.map(drop)
    }

    pub fn subscription_id(&self, project_id: B256) -> Result<B256> {
        Ok(subscription_id(project_id, self.owner.address(), self.node_key.public_key()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A change here would lose every miner's key.
    #[test]
    fn the_derivation_is_pinned() {
        assert_eq!(
            derived(&wallet(B256::with_last_byte(1)).unwrap(), 7).to_string(),
            "0x5cd546e984362f9ea32e5c01cbbdccf041f529f121f054eb6474b92678a789c5"
        );
    }
}
