//! `quorate-testnet reward`.

use alloy_primitives::{Address, B256};
use anyhow::{Context, Result, bail, ensure};
use quorate::{
    api::epochs::RewardClaim,
    founding::{Access, Payer, parse_address},
    ids,
};
use quorate_chain::settlement::{
    Code, Vault,
    bindings::{RewardVault, Status},
};
use quorate_rules::necter::amount::Amount;
use serde_json::json;

use super::{hub_of, print_json};
use crate::client::Api;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Claim one epoch's reward, an hour or more after its settlement
    Claim(Claim),
}

#[derive(clap::Args)]
pub struct Claim {
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    payer: Payer,
    #[arg(long, value_name = "PROJECT_ID", value_parser = ids::parse::<B256>)]
    project: B256,
    #[arg(long)]
    epoch: u64,
    /// The payout address, which is who gets paid [default: the wallet's]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    miner: Option<Address>,
}

/// The vault, and the call to it with the proof that the Hub serves.
pub async fn claim_call(
    hub: &Api,
    project: B256,
    epoch: u64,
    miner: Address,
) -> Result<(Address, RewardVault::claimCall)> {
    let claim = hub.get(&format!("/v1/rewards/{project}/{epoch}/{miner}")).await;
    let RewardClaim { vault, amount, proof, .. } =
        claim.with_context(|| format!("the Hub shows no reward for {miner} in epoch {epoch}"))?;
    Ok((vault, RewardVault::claimCall { epoch, miner, amount: amount.0, proof }))
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let Self::Claim(Claim { access, payer, project, epoch, miner }) = self;
        let (network, rpc) = access.connect().await?;
        let mut account = payer.open(&rpc).await?;
        let miner = miner.unwrap_or(account.address());
        let (address, call) = claim_call(&hub_of(&network)?, project, epoch, miner).await?;
        let vault = Vault::new(&rpc, address);
        ensure!(vault.code().await? == Code::RewardVault, "{address} is not a RewardVault");
        let settlement = vault.settlement(epoch).await?;
        match (settlement.status, settlement.claimableAt.saturating_sub(rpc.head().await?.timestamp)) {
            (Status::Settled, 0) => {}
            (Status::Settled, left) => bail!("epoch {epoch} may still be vetoed\nfix: claim in {left} s"),
            (Status::Vetoed, _) => bail!("the vault's arbiter has vetoed epoch {epoch}, so it is never paid"),
            _ => bail!("no validator has settled epoch {epoch} yet\nfix: see `quorate status` for what holds it up"),
        }
        ensure!(!vault.is_claimed(epoch, miner).await?, "{miner} has been paid for epoch {epoch} already");
        let transaction = account.call(address, &call).await?;
        print_json(&json!({"miner": miner, "epoch": epoch, "amount": Amount(call.amount), "transaction": transaction}))
    }
}
