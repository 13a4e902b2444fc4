//! Registers the sample project, and bonds and binds its miners.

use alloy_primitives::{Address, B128, U256};
use anyhow::Result;
use quorate_chain::dev::{Contracts, DevChain, Intent, NewProject};
use quorate_proto::{Version, wallet::Wallet};
use quorate_rules::necter::{
    amount::Amount,
    binding::{BindingAction, Statement},
    keys::Nonce,
    manifest::{Manifest, SignedManifest},
};
use quorate_runtime::Module;
use serde_json::{Value, json};

use super::{CHAIN_ID, NAME};
use crate::{
    client::Api,
    layout::{MinerKeys, random_address, random_secret, wallet},
    sample,
};

/// Two transactions each, within one block's gas.
const MINERS_PER_BLOCK: usize = 25;

pub async fn register(chain: &DevChain, contracts: &Contracts, module: &Module, time: u64) -> Result<SignedManifest> {
    let (developer, vault): (Wallet, Address) = (wallet(random_secret())?, random_address());
    let manifest = Manifest {
        chain_id: CHAIN_ID,
        consensus: sample::consensus(module, contracts.token, vault)?,
        developer: developer.address(),
        listing: json!({"name": "Prime counter"}),
        network: NAME.into(),
        previous: None,
        scheduling: json!({}),
        slug: sample::SLUG.into(),
        v: Version,
        version: 1,
    };
    let signed = manifest.sign(&developer)?;
    let work = &signed.manifest.consensus.work;
    let project = NewProject {
        slug: sample::SLUG,
        consensus_hash: signed.consensus_hash,
        manifest_hash: signed.manifest_hash,
        epoch_secs: work.epoch_secs.secs().try_into()?,
        min_collateral: sample::MIN_COLLATERAL.0,
        dispute_window_secs: work.dispute_window_secs.try_into()?,
    };
    let registered = chain.register_project(contracts, developer.address(), &project).await?;
    let funded = chain.mint(contracts, vault, Amount::tokens(1_000_000).0).await?;
    chain.mine_at(time).await?;
    chain.confirm(&[registered, funded]).await?;
    Ok(signed)
}

pub async fn bond(
    chain: &DevChain,
    contracts: &Contracts,
    project: &SignedManifest,
    miners: &[MinerKeys],
    time: u64,
) -> Result<()> {
    chain.mine_at(time).await?;
    for miners in miners.chunks(MINERS_PER_BLOCK) {
        let mut transactions = Vec::new();
        for miner in miners {
            // From the minimum to a little past the weight cap.
            let (owner, amount) =
                (miner.owner()?, sample::MIN_COLLATERAL.0 * U256::from(rand::random_range(1..=12_u8)));
            let bond = Intent::Bond { project_id: project.project_id, node_key: miner.node_key().public_key(), amount };
            transactions.push(chain.mint(contracts, owner.address(), Amount::tokens(1_000_000).0).await?);
            transactions.push(chain.relay(contracts, &owner, bond).await?);
        }
        chain.mine_at(time).await?;
        chain.confirm(&transactions).await?;
    }
    // Also sets the step for blocks that anyone else mines, which would otherwise follow the wall clock.
    Ok(chain.mine(1, 12).await?)
}

pub async fn bind(hub: &Api, miners: &[MinerKeys], issued_at: u64) -> Result<()> {
    for miner in miners {
        let (node, owner) = (miner.node_key(), miner.owner()?);
        let statement = Statement {
            action: BindingAction::Bind,
            network: NAME.into(),
            chain_id: CHAIN_ID,
            owner: owner.address(),
            public_key: node.public_key(),
            issued_at,
            nonce: Nonce(B128::from(rand::random::<u128>())),
        };
        hub.post::<Value>("/v1/bindings", &statement.sign(Some(&node), Some(&owner))).await?;
    }
    Ok(())
}
