//! Publishes projects that run the sample module, each with a vault of its own, and bonds miners for them.

use alloy_primitives::{Address, B256, U256};
use anyhow::Result;
use quorate_chain::{
    contracts::ProjectRegistry,
    dev::{Contracts, DevChain, Intent, NewProject},
    settlement::bindings::Terms,
};
use quorate_proto::{Network, Version, wallet::Wallet};
use quorate_rules::necter::{
    amount::Amount,
    consensus::Consensus,
    manifest::{Manifest, SignedManifest},
    params::PARAMS,
    project::project_id,
};
use serde_json::json;

use super::mine_in_place;
use crate::{
    layout::{MinerKeys, random_secret, wallet},
    sample,
};

/// Two transactions each, within one block's gas.
const MINERS_PER_BLOCK: usize = 25;

/// It mines its blocks at the head's time. Give each manifest to the Hub afterwards.
pub struct Publisher<'a> {
    pub chain: &'a DevChain,
    pub contracts: &'a Contracts,
    pub network: &'a Network,
    pub verifier: Address,
}

pub struct Published {
    developer: Wallet,
    pub signed: SignedManifest,
    pub first_epoch: u64,
}

impl Publisher<'_> {
    /// `adjust` changes the sample's consensus object.
    pub async fn register(&self, slug: &str, funds: Amount, adjust: impl FnOnce(&mut Consensus)) -> Result<Published> {
        let (developer, token) = (wallet(random_secret())?, self.contracts.token);
        let mut consensus = sample::consensus(&sample::module()?, token)?;
        adjust(&mut consensus);
        let terms = Terms {
            token,
            verifier: self.verifier,
            epochSecs: consensus.work.epoch_secs.secs().try_into()?,
            projectId: project_id(developer.address(), slug)?,
            developer: developer.address(),
            treasury: DevChain::OPERATOR,
            arbiter: DevChain::OPERATOR,
        };
        consensus.economics.vault = self.chain.deploy_vault(terms).await?;
        let manifest = Manifest {
            chain_id: self.network.chain_id,
            consensus,
            developer: developer.address(),
            listing: json!({"name": "Prime counter"}),
            network: self.network.name.clone(),
            previous: None,
            scheduling: json!({}),
            slug: slug.into(),
            v: Version,
            version: 1,
        };
        let signed = manifest.sign(&developer)?;
        let (Consensus { work, economics, .. }, first) = (&signed.manifest.consensus, version(&signed)?);
        let project = NewProject {
            slug,
            consensus_hash: first.consensusHash,
            manifest_hash: first.manifestHash,
            epoch_secs: work.epoch_secs.secs().try_into()?,
            min_collateral: first.minCollateral,
            dispute_window_secs: first.disputeWindowSecs,
        };
        let registered = self.chain.register_project(self.contracts, developer.address(), &project).await?;
        mine_in_place(self.chain, &[registered, self.chain.mint(self.contracts, economics.vault, funds.0).await?])
            .await?;
        let active_from = self.chain.rpc().head().await?.timestamp + PARAMS.activation_delay_secs;
        Ok(Published { developer, first_epoch: active_from.div_ceil(work.epoch_secs.secs()), signed })
    }

    /// The change takes effect with the first epoch that starts an hour or more from now.
    pub async fn revise(&self, project: &mut Published, adjust: impl FnOnce(&mut Consensus)) -> Result<()> {
        let Published { developer, signed, .. } = project;
        let (previous, number) = (Some(signed.manifest_hash), signed.manifest.version + 1);
        let mut manifest = Manifest { previous, version: number, ..signed.manifest.clone() };
        adjust(&mut manifest.consensus);
        *signed = manifest.sign(developer)?;
        let call = ProjectRegistry::publishVersionCall {
            projectId: signed.project_id,
            version: number,
            next: version(signed)?,
        };
        mine_in_place(
            self.chain,
            &[self.chain.send_as(developer.address(), self.contracts.project_registry, &call).await?],
        )
        .await
    }

    pub async fn bond(&self, project_id: B256, miners: &[MinerKeys]) -> Result<()> {
        for miners in miners.chunks(MINERS_PER_BLOCK) {
            let mut transactions = Vec::new();
            for miner in miners {
                // From the minimum to a little past the weight cap.
                let amount = sample::MIN_COLLATERAL.0 * U256::from(rand::random_range(1..=12_u8));
                let (owner, bond) =
                    (miner.owner()?, Intent::Bond { project_id, node_key: miner.node_key().public_key(), amount });
                transactions.push(self.chain.mint(self.contracts, owner.address(), Amount::tokens(1_000_000).0).await?);
                transactions.push(self.chain.relay(self.contracts, &owner, bond).await?);
            }
            mine_in_place(self.chain, &transactions).await?;
        }
        Ok(())
    }
}

fn version(signed: &SignedManifest) -> Result<ProjectRegistry::Version> {
    let consensus = &signed.manifest.consensus;
    Ok(ProjectRegistry::Version {
        consensusHash: signed.consensus_hash,
        manifestHash: signed.manifest_hash,
        minCollateral: consensus.economics.min_collateral.0,
        disputeWindowSecs: consensus.work.dispute_window_secs.try_into()?,
    })
}
