//! What a developer does to publish a project: a vault, a signed manifest, and a version on chain.

use alloy_primitives::{Address, B256};
use anyhow::Result;
use quorate_chain::{
    Account,
    contracts::{ProjectRegistry, Staking},
    founding::vault_code,
    settlement::bindings::Terms,
};
use quorate_proto::{Network, Version, wallet::Wallet};
use quorate_rules::necter::{
    consensus::Consensus,
    manifest::{Manifest, SignedManifest},
    params::PARAMS,
    project::project_id,
};
use serde_json::{Value, json};

/// The parts of a manifest that its developer writes.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Draft {
    pub consensus: Consensus,
    pub listing: Value,
    pub scheduling: Value,
}

pub struct Developer<'a> {
    pub network: &'a Network,
    pub wallet: Wallet,
    /// Of that wallet.
    pub account: Account,
    pub slug: &'a str,
}

impl Draft {
    pub fn named(name: &str, consensus: Consensus) -> Self {
        Self { consensus, listing: json!({"name": name}), scheduling: json!({}) }
    }
}

impl Developer<'_> {
    pub fn project_id(&self) -> Result<B256> {
        Ok(project_id(self.wallet.address(), self.slug)?)
    }

    /// It pays the treasury's share to Staking's treasury, which is also its arbiter unless one is named.
    pub async fn deploy_vault(
        &mut self,
        verifier: Address,
        arbiter: Option<Address>,
        of: &Consensus,
    ) -> Result<Address> {
        let treasury = self.account.rpc().call(self.network.staking, &Staking::treasuryCall {}).await?;
        let terms = Terms {
            verifier,
            epochSecs: of.work.epoch_secs.secs().try_into()?,
            projectId: self.project_id()?,
            token: of.economics.reward_token,
            developer: self.wallet.address(),
            treasury,
            arbiter: arbiter.unwrap_or(treasury),
        };
        Ok(self.account.create(vault_code(terms)).await?)
    }

    /// `previous` is the number and the manifest hash of the version before, if there is one.
    pub fn sign(&self, draft: Draft, previous: Option<(u32, B256)>) -> Result<SignedManifest> {
        let Draft { consensus, listing, scheduling } = draft;
        let manifest = Manifest {
            chain_id: self.network.chain_id,
            consensus,
            developer: self.wallet.address(),
            listing,
            network: self.network.name.clone(),
            previous: previous.map(|(_, hash)| hash),
            scheduling,
            slug: self.slug.into(),
            v: Version,
            version: previous.map_or(1, |(number, _)| number.saturating_add(1)),
        };
        Ok(manifest.sign(&self.wallet)?)
    }

    /// Registers or revises the project, and returns the first epoch in which this version is sure to be in force.
    pub async fn publish(&mut self, signed: &SignedManifest) -> Result<u64> {
        let (registry, Consensus { work, economics, .. }) = (self.network.project_registry, &signed.manifest.consensus);
        let terms = ProjectRegistry::Version {
            consensusHash: signed.consensus_hash,
            manifestHash: signed.manifest_hash,
            minCollateral: economics.min_collateral.0,
            disputeWindowSecs: work.dispute_window_secs.try_into()?,
        };
        match signed.manifest.version {
            1 => {
                let (slug, epoch_secs) = (self.slug.into(), work.epoch_secs.secs().try_into()?);
                self.account
                    .call(registry, &ProjectRegistry::registerCall { slug, epochSecs: epoch_secs, first: terms })
                    .await?
            }
            version => {
                let call = ProjectRegistry::publishVersionCall { projectId: signed.project_id, version, next: terms };
                self.account.call(registry, &call).await?
            }
        };
        let active_from = self.account.rpc().head().await?.timestamp.saturating_add(PARAMS.activation_delay_secs);
        Ok(active_from.div_ceil(work.epoch_secs.secs()))
    }
}
