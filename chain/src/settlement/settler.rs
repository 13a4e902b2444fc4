//! Takes certified receipts to their vaults, a step for each look at the chain.
//!
//! A project's developer chooses the vault, and through it the token and the verifier, so all three may be hostile.
//! Gas is paid only for the exact code of a RewardVault, after a trial call, under a cap, and a few times at most.

use std::collections::{BTreeSet, HashMap};

use alloy_primitives::{Address, B256, Bytes, U64};
use alloy_sol_types::SolCall;
use quorate_proto::{Certificate, ValidatorSet};
use quorate_rules::{
    blocks::Block,
    necter::{canon::Canonical, rewards::Rewards},
};
use serde_json::json;

use super::{
    Call, Code, Hopeless, MAX_CALLDATA, Sender, Setback, Vault, VaultProblem,
    bindings::{CertificateVerifier, Status},
    due_at, hand_over_call,
    sender::{PATIENCE_BLOCKS, Slot},
    settle_call,
};
use crate::{ChainError, Refusal, Rpc};

/// The gas cap. An honest call takes about half of the first, and a byte of calldata costs at most 40.
const MAX_EXECUTION_GAS: u64 = 1_000_000;
const MAX_GAS_PER_BYTE: u64 = 64;
/// An honest vault can fail one too, if another epoch takes its funds first.
const MAX_FAILED_TRANSACTIONS: usize = 3;
const DEPLOYMENT_GRACE_SECS: u64 = 86_400;

/// A certified receipt that fits in a transaction.
#[derive(Debug, Clone)]
pub struct Payout {
    rewards: Rewards,
    digest: B256,
    network_id: B256,
    calldata: Bytes,
}

impl Payout {
    pub fn new(rewards: Rewards, certificate: &Certificate) -> Result<Self, Hopeless> {
        let calldata = settle_call(&rewards.canonical(), certificate).map_err(Hopeless::Signature)?.abi_encode();
        if calldata.len() > MAX_CALLDATA && !rewards.totals.gross.0.is_zero() {
            return Err(Hopeless::TooLarge { recipients: rewards.compute_units.len(), bytes: calldata.len() });
        }
        let (digest, network_id) = (certificate.claim.digest, certificate.network_id);
        Ok(Self { rewards, digest, network_id, calldata: calldata.into() })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// For our turn, or for a transaction to be mined.
    Waiting,
    Sent,
    /// Settled, by anyone, but not yet deep enough.
    Confirming,
    /// Settled and deep enough, or there is nothing to pay.
    Done,
}

pub struct Settler {
    sender: Sender,
    confirmations: u64,
    /// By the receipt's digest.
    efforts: HashMap<B256, Effort>,
}

#[derive(Default)]
struct Effort {
    /// The nonces that its transactions were mined at.
    paid: BTreeSet<u64>,
    /// The block at which another's settlement was first seen pending.
    yielding_since: Option<u64>,
}

impl Settler {
    pub fn new(sender: Sender, confirmations: u64) -> Self {
        Self { sender, confirmations, efforts: HashMap::new() }
    }

    /// Call it for each new `head`, until it gives [`Progress::Done`] or [`Setback::Hopeless`].
    pub async fn advance(
        &mut self,
        rpc: &Rpc,
        head: Block,
        payout: &Payout,
        is_our_turn: bool,
    ) -> Result<Progress, Setback> {
        let step = self.step(rpc, head, payout, is_our_turn).await;
        if matches!(step, Ok(Progress::Done) | Err(Setback::Hopeless(_))) {
            self.efforts.remove(&payout.digest);
        }
        step
    }

    /// Call it for each new `head`, until the verifier knows `next`. The verifier is the network's own, and is trusted.
    pub async fn hand_over(
        &mut self,
        rpc: &Rpc,
        head: Block,
        verifier: Address,
        (certificate, next): (&Certificate, &ValidatorSet),
        is_our_turn: bool,
    ) -> Result<Progress, Setback> {
        let latest_at =
            |block: u64| rpc.call_at(verifier, &CertificateVerifier::latestSetIdCall {}, json!(U64::from(block)));
        if latest_at(head.number).await? >= next.id() {
            let is_deep =
                latest_at(head.number.saturating_sub(self.confirmations)).await.is_ok_and(|id| id >= next.id());
            return Ok(if is_deep { Progress::Done } else { Progress::Confirming });
        }
        let slot = self.sender.slot(rpc, head.number).await?;
        if !is_our_turn || slot.is_busy() {
            return Ok(Progress::Waiting);
        }
        let data = Bytes::from(hand_over_call(certificate, next).map_err(Hopeless::Signature)?.abi_encode());
        let trial = json!({"from": self.sender.address(), "to": verifier, "data": data});
        let gas: u64 = rpc.request::<_, U64>("eth_estimateGas", (trial, U64::from(head.number))).await?.to();
        let call = Call { to: verifier, data, gas: gas.saturating_add(gas / 4) };
        self.sender.send(rpc, slot, certificate.claim.digest, &call).await?;
        Ok(Progress::Sent)
    }

    async fn step(&mut self, rpc: &Rpc, head: Block, payout: &Payout, is_our_turn: bool) -> Result<Progress, Setback> {
        let rewards = &payout.rewards;
        if rewards.totals.gross.0.is_zero() {
            return Ok(Progress::Done);
        }
        // So an endpoint that is still syncing is never the judge of a vault.
        if head.timestamp < due_at(rewards) {
            return Ok(Progress::Waiting);
        }
        let vault = Vault::new(rpc, rewards.vault_address).at(head.number);
        recognize(rpc, &vault, head, payout).await?;
        let settlement = vault.settlement(rewards.round).await?;
        if settlement.status == Status::Unsettled {
            return if is_our_turn { self.submit(rpc, &vault, head, payout).await } else { Ok(Progress::Waiting) };
        }
        // Ours would now revert. If it cannot be replaced, that costs gas and nothing else.
        if let Err(setback) = self.sender.cancel(rpc, head.number, payout.digest).await {
            tracing::debug!("cannot cancel a needless settlement: {setback}");
        }
        if head.number < settlement.blockNumber.saturating_add(self.confirmations) {
            return Ok(Progress::Confirming);
        }
        if settlement.root != rewards.merkle_root {
            return Err(Hopeless::OtherRoot { vault: rewards.vault_address, root: settlement.root }.into());
        }
        Ok(Progress::Done)
    }

    async fn submit(
        &mut self,
        rpc: &Rpc,
        vault: &Vault<'_>,
        head: Block,
        payout: &Payout,
    ) -> Result<Progress, Setback> {
        let (to, gross) = (payout.rewards.vault_address, payout.rewards.totals.gross.0);
        let slot = self.sender.slot(rpc, head.number).await?;
        let paid = self.count_paid(slot, payout);
        if paid >= MAX_FAILED_TRANSACTIONS {
            return Err(Hopeless::KeepsReverting { vault: to, paid }.into());
        }
        if slot.is_busy() || self.yields(vault, slot, head, payout).await {
            return Ok(Progress::Waiting);
        }
        let unreserved = vault.unreserved().await.map_err(|error| blame(error, payout))?;
        if unreserved < gross {
            return Err(VaultProblem::Underfunded { vault: to, unreserved, gross }.into());
        }
        let cap = MAX_EXECUTION_GAS + MAX_GAS_PER_BYTE * payout.calldata.len() as u64;
        let trial = json!({"from": self.sender.address(), "to": to, "data": payout.calldata, "gas": U64::from(cap)});
        let estimate = rpc.request::<_, U64>("eth_estimateGas", (trial, U64::from(head.number))).await;
        let estimate: u64 = estimate.map_err(|error| blame(error, payout))?.to();
        let call = Call { to, data: payout.calldata.clone(), gas: estimate.saturating_add(estimate / 4).min(cap) };
        self.sender.send(rpc, slot, payout.digest, &call).await?;
        Ok(Progress::Sent)
    }

    /// How many of our transactions for this unsettled receipt are mined. A reorg takes its nonces back.
    fn count_paid(&mut self, slot: Slot, payout: &Payout) -> usize {
        self.efforts.entry(payout.digest).or_default();
        if let Some(sent) = self.sender.last().filter(|sent| sent.nonce < slot.nonce)
            && let Some(effort) = self.efforts.get_mut(&sent.purpose)
        {
            effort.paid.insert(sent.nonce);
        }
        self.efforts[&payout.digest].paid.range(..slot.nonce).count()
    }

    /// Whether to give way, for a few blocks, to a settlement that is in the pool. Not every endpoint can tell.
    async fn yields(&mut self, vault: &Vault<'_>, slot: Slot, head: Block, payout: &Payout) -> bool {
        let is_ours = slot.occupant.is_some_and(|sent| sent.purpose == payout.digest);
        let pending = vault.pending().settlement(payout.rewards.round).await;
        let since = &mut self.efforts.entry(payout.digest).or_default().yielding_since;
        !is_ours
            && pending.is_ok_and(|pending| pending.status != Status::Unsettled)
            && head.number.abs_diff(*since.get_or_insert(head.number)) < PATIENCE_BLOCKS
    }
}

/// Requires a RewardVault whose terms, which never change, allow the receipt.
async fn recognize(rpc: &Rpc, vault: &Vault<'_>, head: Block, payout: &Payout) -> Result<(), Setback> {
    let (rewards, address) = (&payout.rewards, payout.rewards.vault_address);
    match vault.code().await? {
        Code::RewardVault => {}
        Code::Other => return Err(Hopeless::NotAVault(address).into()),
        Code::None if head.timestamp.saturating_sub(due_at(rewards)) >= DEPLOYMENT_GRACE_SECS => {
            return Err(Hopeless::NeverDeployed(address).into());
        }
        Code::None => return Err(VaultProblem::NoCode(address).into()),
    }
    let terms = vault.terms().await.map_err(|error| blame(error, payout))?;
    let network_id = rpc.call(terms.verifier, &CertificateVerifier::networkIdCall {}).await;
    let matches = [
        ("project", terms.projectId == rewards.project_id),
        ("token", terms.token == rewards.reward_token),
        ("epoch length", u64::from(terms.epochSecs) == rewards.epoch_secs.secs()),
        ("network", network_id.map_err(|error| blame(error, payout))? == payout.network_id),
    ];
    match matches.into_iter().find(|(_, matches)| !matches) {
        Some((term, _)) => Err(Hopeless::OtherTerms { vault: address, term }.into()),
        None => Ok(()),
    }
}

/// A call that reverts or returns nonsense holds up its own receipt, and must not hold up those of other projects.
fn blame(error: ChainError, payout: &Payout) -> Setback {
    match error {
        ChainError::Refused { kind: Refusal::Other, .. } | ChainError::Malformed { .. } => {
            VaultProblem::Refuses { vault: payout.rewards.vault_address, reason: error.to_string() }.into()
        }
        other => other.into(),
    }
}
