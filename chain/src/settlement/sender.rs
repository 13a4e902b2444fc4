//! Sends a wallet's transactions, one at a time and never above a fee ceiling.
//!
//! Each takes the first nonce that the chain has not used, so whatever is stuck there, even from an earlier run, is
//! replaced and never queued behind. That is also why nothing needs to be kept on disk.

use alloy_primitives::{Address, B256, Bytes, U64, U128, U256, keccak256};
use quorate_proto::wallet::Wallet;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{Call, Fees, Setback, Transaction, WalletProblem};
use crate::{ChainError, Rpc};

/// A transaction that this many blocks have left out is priced again.
pub(super) const PATIENCE_BLOCKS: u64 = 3;
const TRANSFER_GAS: u64 = 21_000;

/// No code tells these two refusals apart, so they are known by their wording, in lower case.
const ALREADY_SENT: [&str; 5] =
    ["already known", "alreadyknown", "known transaction", "already imported", "nonce too low"];
const OUTBID: [&str; 4] = ["underpriced", "could not replace", "replacementnotallowed", "feetoolow"];

pub struct Sender {
    wallet: Wallet,
    chain_id: u64,
    /// In wei per gas.
    fee_ceiling: u128,
    last: Option<Sent>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Sent {
    /// The caller's name for what the transaction does.
    pub purpose: B256,
    pub nonce: u64,
    pub hash: B256,
    fees: Fees,
    at_block: u64,
}

/// A nonce that a transaction may take now.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Slot {
    pub nonce: u64,
    /// Our transaction that still holds it in the pool.
    pub occupant: Option<Sent>,
    block: u64,
    base_fee: u128,
}

impl Slot {
    /// Whether the occupant should be left to be mined.
    pub fn is_busy(&self) -> bool {
        self.occupant
            .is_some_and(|sent| sent.fees.max >= self.base_fee && self.block.abs_diff(sent.at_block) < PATIENCE_BLOCKS)
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Priced {
    base_fee_per_gas: U128,
}

impl Sender {
    pub fn new(wallet: Wallet, chain_id: u64, fee_ceiling: u128) -> Self {
        Self { wallet, chain_id, fee_ceiling, last: None }
    }

    pub fn address(&self) -> Address {
        self.wallet.address()
    }

    /// Sends `call` unless the wallet's last transaction still has a fair chance of being mined.
    pub async fn offer(&mut self, rpc: &Rpc, block: u64, call: &Call) -> Result<(), Setback> {
        match self.slot(rpc, block).await? {
            slot if slot.is_busy() => Ok(()),
            slot => self.send(rpc, slot, keccak256(&call.data), call).await,
        }
    }

    pub(crate) fn last(&self) -> Option<Sent> {
        self.last
    }

    pub(crate) async fn slot(&self, rpc: &Rpc, block: u64) -> Result<Slot, ChainError> {
        let number = U64::from(block);
        let nonce = rpc.request::<_, U64>("eth_getTransactionCount", (self.address(), number)).await?.to();
        let priced: Option<Priced> = rpc.request("eth_getBlockByNumber", (number, false)).await?;
        let priced = priced.ok_or_else(|| ChainError::MissingBlock { endpoint: rpc.origin(), number: block })?;
        let mut occupant = self.last.filter(|sent| sent.nonce == nonce);
        if let Some(sent) = occupant
            && rpc.request::<_, Option<IgnoredAny>>("eth_getTransactionByHash", [sent.hash]).await?.is_none()
        {
            occupant = None;
        }
        Ok(Slot { nonce, occupant, block, base_fee: priced.base_fee_per_gas.to() })
    }

    /// Puts `call` in the slot, in place of whatever is there.
    pub(crate) async fn send(
        &mut self,
        rpc: &Rpc,
        slot: Slot,
        purpose: B256,
        call: impl Into<Transaction>,
    ) -> Result<(), Setback> {
        let (call, address, nonce, ceiling) = (call.into(), self.address(), slot.nonce, self.fee_ceiling);
        let mut fees = self.price(rpc, slot).await?;
        let balance: U256 = rpc.request("eth_getBalance", (address, "latest")).await?;
        loop {
            let needed = (U256::from(call.gas) * U256::from(fees.max)).saturating_add(call.value);
            if balance < needed {
                return Err(WalletProblem::Empty { address, balance, needed }.into());
            }
            let signed = call.sign(&self.wallet, self.chain_id, nonce, fees);
            let sent = Sent { purpose, nonce, hash: keccak256(&signed), fees, at_block: slot.block };
            match rpc.request::<_, IgnoredAny>("eth_sendRawTransaction", [signed]).await {
                Err(error) if says(&error, &OUTBID) => match fees.doubled(ceiling) {
                    higher if higher == fees => {
                        return Err(WalletProblem::StuckNonce { address, nonce, ceiling }.into());
                    }
                    higher => fees = higher,
                },
                Err(error @ ChainError::Refused { .. }) if !says(&error, &ALREADY_SENT) => return Err(error.into()),
                // With no clear answer it may have arrived; if not, the next slot shows it as dropped.
                answer => {
                    self.last = Some(sent);
                    return match answer {
                        Err(error) if !says(&error, &ALREADY_SENT) => Err(error.into()),
                        _ => Ok(()),
                    };
                }
            }
        }
    }

    /// Replaces our unmined transaction for `purpose`, if there is one, with the cheapest that there is.
    pub(super) async fn cancel(&mut self, rpc: &Rpc, block: u64, purpose: B256) -> Result<(), Setback> {
        if self.last.is_none_or(|sent| sent.purpose != purpose) {
            return Ok(());
        }
        let slot = self.slot(rpc, block).await?;
        if slot.occupant.is_none() {
            return Ok(());
        }
        self.send(rpc, slot, B256::ZERO, &Call { to: self.address(), data: Bytes::new(), gas: TRANSFER_GAS }).await
    }

    async fn price(&self, rpc: &Rpc, slot: Slot) -> Result<Fees, Setback> {
        let least = slot.occupant.map_or(Fees { tip: 0, max: 0 }, |sent| sent.fees.bumped());
        let (needed, ceiling) = (least.max.max(slot.base_fee), self.fee_ceiling);
        if needed > ceiling {
            return Err(WalletProblem::FeeCeiling { needed, ceiling }.into());
        }
        let tip: U128 = rpc.request("eth_maxPriorityFeePerGas", json!([])).await?;
        Ok(Fees::market(slot.base_fee, tip.to()).at_least(least).capped(ceiling))
    }
}

fn says(error: &ChainError, phrases: &[&str]) -> bool {
    let ChainError::Refused { message, .. } = error else { return false };
    let message = message.to_ascii_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
}
