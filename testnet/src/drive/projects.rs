//! Publishes projects that run the sample module, each with a vault of its own, and bonds miners for them.

use alloy_primitives::{Address, B256, U256};
use anyhow::Result;
use quorate_chain::dev::{Contracts, DevChain, Intent};
use quorate_proto::{Network, wallet::Wallet};
use quorate_rules::necter::{
    amount::Amount,
    consensus::Consensus,
    manifest::{Manifest, SignedManifest},
};

use super::mine_in_place;
use crate::{
    developer::{Developer, Draft},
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
        self.register_draft(slug, funds, |draft| adjust(&mut draft.consensus)).await
    }

    pub async fn register_draft(
        &self,
        slug: &str,
        funds: Amount,
        adjust: impl FnOnce(&mut Draft),
    ) -> Result<Published> {
        let (wallet, mut draft) = (wallet(random_secret())?, sample::draft(self.contracts.token)?);
        adjust(&mut draft);
        let mut developer = self.developer(&wallet, slug).await?;
        let vault = self.chain.mine_while(developer.deploy_vault(self.verifier, None, &draft.consensus)).await??;
        draft.consensus.economics.vault = vault;
        let signed = developer.sign(draft, None)?;
        let first_epoch = self.chain.mine_while(developer.publish(&signed)).await??;
        mine_in_place(self.chain, &[self.chain.mint(self.contracts, vault, funds.0).await?]).await?;
        Ok(Published { developer: wallet, first_epoch, signed })
    }

    /// The change takes effect with the first epoch that starts an hour or more from now.
    pub async fn revise(&self, project: &mut Published, adjust: impl FnOnce(&mut Consensus)) -> Result<()> {
        let Manifest { mut consensus, listing, scheduling, slug, version, .. } = project.signed.manifest.clone();
        adjust(&mut consensus);
        let mut developer = self.developer(&project.developer, &slug).await?;
        let previous = (version, project.signed.manifest_hash);
        project.signed = developer.sign(Draft { consensus, listing, scheduling }, Some(previous))?;
        self.chain.mine_while(developer.publish(&project.signed)).await?.map(drop)
    }

    async fn developer<'a>(&'a self, wallet: &Wallet, slug: &'a str) -> Result<Developer<'a>> {
        self.chain.set_ether(wallet.address(), Amount::tokens(1000).0).await?;
        let account = self.chain.account(wallet.clone()).await?;
        Ok(Developer { network: self.network, wallet: wallet.clone(), account, slug })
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
