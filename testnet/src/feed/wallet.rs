//! `quorate-testnet wallet`.

use std::path::PathBuf;

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result};
use quorate::founding::{Access, Payer, parse_address};
use quorate_chain::contracts::NectaToken;
use serde_json::json;

use super::{parse_amount, print_json};
use crate::keys;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create DIR/wallet.json under a random password, and print its address
    Init {
        #[arg(long, default_value = ".")]
        dir: PathBuf,
    },
    /// Send each address ether, the network's tokens, or both
    Send(Box<Send>),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").args(["ether", "tokens"]).required(true).multiple(true))]
pub struct Send {
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    payer: Payer,
    /// For each address
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    ether: Option<U256>,
    /// For each address
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    tokens: Option<U256>,
    /// Mint the tokens, which only the wallet that deployed the test token can do
    #[arg(long, requires = "tokens")]
    mint: bool,
    #[arg(required = true, value_name = "ADDRESS", value_parser = parse_address)]
    recipients: Vec<Address>,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Init { dir } => print_json(&json!({"address": keys::create(&dir, ["wallet"])?[0]})),
            Self::Send(send) => send.run().await,
        }
    }
}

impl Send {
    async fn run(self) -> Result<()> {
        let (network, rpc) = self.access.connect().await?;
        let (mut account, mut transactions) = (self.payer.open(&rpc).await?, Vec::new());
        for (paid, &to) in self.recipients.iter().enumerate() {
            let failed = |what| format!("cannot send {what} to {to}; the {paid} addresses before it are paid");
            // Tokens first: they are the likelier to fail, and then nothing was sent.
            if let Some(amount) = self.tokens {
                let sent = match self.mint {
                    true => account.call(network.token, &NectaToken::mintCall { to, amount }).await,
                    false => account.call(network.token, &NectaToken::transferCall { to, value: amount }).await,
                };
                transactions.push(sent.with_context(|| failed("tokens"))?);
            }
            if let Some(wei) = self.ether {
                transactions.push(account.pay(to, wei).await.with_context(|| failed("ether"))?);
            }
        }
        print_json(&json!({"transactions": transactions}))
    }
}
