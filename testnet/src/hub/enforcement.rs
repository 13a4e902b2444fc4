//! Takes each slash through Staking: proposed, and then executed unless the arbiter has cancelled it.
//!
//! The chain is the record of what was sent, so a restart or a lost transaction only repeats a call that is harmless.

use alloy_primitives::{B256, Bytes, U64};
use alloy_sol_types::{SolCall, SolEvent};
use anyhow::{Context, Result};
use quorate_chain::{
    contracts::Staking,
    settlement::{Call, Sender},
};
use quorate_rules::{blocks::Block, necter::amount::Amount};
use serde_json::{Value, json};

use super::{Hub, Slash, SlashStatus, State};

/// Several times what either call uses.
const GAS: u64 = 400_000;

impl State {
    /// A share of 0 costs nothing, so it is only recorded.
    pub(super) fn enforce(&mut self, slash: &Slash) {
        if slash.bp > 0 && matches!(slash.status, SlashStatus::Recorded | SlashStatus::Proposed) {
            self.open_slashes.insert((slash.created_at, slash.evidence_hash));
        }
    }
}

impl Hub {
    pub(super) fn load_slashes(&self) -> Result<()> {
        for row in self.listings.slashes_matching(None, None, None) {
            self.state.lock().enforce(&row?.1);
        }
        Ok(())
    }

    /// Reads where each open slash stands, and sends the first call that is due.
    pub(super) async fn enforce_slashes(&self, sender: &mut Sender, head: Block) -> Result<()> {
        let (open, mut due) = (self.state.lock().open_slashes.clone(), None);
        for (created_at, hash) in open {
            let stored = self.listings.slash(hash)?.context("an open slash is missing")?;
            let (slash, is_open) = self.read_slash(stored.clone()).await?;
            if slash != stored {
                tracing::info!(evidence = %hash, miner = %slash.node_id, "slash {:?}", slash.status);
                self.listings.update_slash(&slash, head.timestamp)?;
            }
            if is_open {
                due = due.or(next_call(&slash, head)?);
            } else {
                self.state.lock().open_slashes.remove(&(created_at, hash));
            }
        }
        if let Some(data) = due {
            sender.offer(&self.rpc, head.number, &Call { to: self.network.staking, data, gas: GAS }).await?;
        }
        Ok(())
    }

    /// Also says whether anything more can happen to it.
    async fn read_slash(&self, slash: Slash) -> Result<(Slash, bool)> {
        let (staking, hash) = (self.network.staking, slash.evidence_hash);
        let on_chain = self.rpc.call(staking, &Staking::slashesCall { evidenceHash: hash }).await?;
        if on_chain.executableAt == 0 {
            let bond =
                self.rpc.call(staking, &Staking::subscriptionsCall { subscriptionId: slash.subscription_id }).await?;
            return Ok((Slash { status: SlashStatus::Recorded, ..slash }, !bond.owner.is_zero()));
        }
        let status = match on_chain.pending {
            true => SlashStatus::Proposed,
            false if self.was_executed(hash).await? => SlashStatus::Executed,
            false => SlashStatus::Cancelled,
        };
        let (amount, executable_at) = (Some(Amount(on_chain.amount)), Some(on_chain.executableAt));
        Ok((Slash { status, amount, executable_at, ..slash }, on_chain.pending))
    }

    async fn was_executed(&self, evidence_hash: B256) -> Result<bool> {
        let filter = json!({
            "address": self.network.staking,
            "topics": [Staking::Slashed::SIGNATURE_HASH, null, evidence_hash],
            "fromBlock": U64::from(self.network.first_block),
        });
        Ok(!self.rpc.request::<_, Vec<Value>>("eth_getLogs", [filter]).await?.is_empty())
    }
}

fn next_call(slash: &Slash, head: Block) -> Result<Option<Bytes>> {
    let (subscription_id, evidence_hash) = (slash.subscription_id, slash.evidence_hash);
    let data = match slash.executable_at.filter(|_| slash.status == SlashStatus::Proposed) {
        None => Staking::proposeSlashCall::new((subscription_id, evidence_hash, slash.bp.try_into()?)).abi_encode(),
        Some(time) if time <= head.timestamp => Staking::executeSlashCall::new((evidence_hash,)).abi_encode(),
        Some(_) => return Ok(None),
    };
    Ok(Some(data.into()))
}
