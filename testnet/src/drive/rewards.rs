//! Closes epochs, and takes their rewards to the vault and on to a miner.

use alloy_primitives::Address;
use anyhow::{Context, Result, ensure};
use quorate::api::epochs::{EpochView, Paid};
use quorate_chain::settlement::{Vault, bindings::Settlement};
use quorate_rules::necter::amount::Amount;

use super::{Driver, Lacking, mine_in_place};
use crate::{
    client::{Api, eventually},
    feed::reward::claim_call,
    hub::close_delay,
    sample,
};

impl Driver<'_> {
    /// Moves chain time to the close of an epoch that has ended, and waits for its two certificates.
    pub async fn close(&self, epoch: u64) -> Result<()> {
        let due = self.epoch_length.start(epoch + 1) + close_delay(sample::ROUND_SECS);
        self.net.chain.mine_at(due.max(self.now().await?)).await?;
        let lacking = async |api: &Api| {
            let has_table = api.raw(&format!("/v1/reputations/{}/{epoch}", self.project_id)).await?.0 == 200;
            let has_receipt = self.epoch_view(api, epoch).await.is_ok_and(|view| view.status == "attested");
            Ok(Lacking { waiting: usize::from(!has_table) + usize::from(!has_receipt), failed: 0 })
        };
        let closed = async {
            ensure!(self.net.is_running("hub"), "the Hub is stopped");
            self.await_everywhere(lacking).await
        };
        closed.await.with_context(|| format!("epoch {epoch} has no certified close"))
    }

    /// The receipt of a closed epoch, as the Hub holds it.
    pub async fn paid(&self, epoch: u64) -> Result<Paid> {
        self.epoch_view(&self.net.hub, epoch).await?.paid.context("the epoch has no receipt")
    }

    /// Mines blocks, with no time passing, until a validator has settled the epoch.
    pub async fn await_settlement(&self, epoch: u64) -> Result<Settlement> {
        let vault = Vault::new(self.net.chain.rpc(), self.paid(epoch).await?.receipt.body.vault_address);
        let settled = async || {
            mine_in_place(&self.net.chain, &[]).await?;
            Some(vault.settlement(epoch).await?).filter(|settled| settled.claimableAt > 0).context("it is not settled")
        };
        eventually(self.patience, settled).await
    }

    /// Claims a miner's reward with the proof that the Hub serves.
    pub async fn claim(&self, epoch: u64, miner: Address) -> Result<Amount> {
        let (vault, call) = claim_call(&self.net.hub, self.project_id, epoch, miner).await?;
        mine_in_place(&self.net.chain, &[self.net.chain.send(vault, &call).await?]).await?;
        Ok(Amount(call.amount))
    }

    async fn epoch_view(&self, api: &Api, epoch: u64) -> Result<EpochView> {
        api.get(&format!("/v1/explorer/epochs/{}/{epoch}", self.project_id)).await
    }
}
