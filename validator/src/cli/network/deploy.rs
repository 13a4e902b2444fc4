//! `quorate network deploy`.

use std::path::PathBuf;

use alloy_primitives::Address;
use anyhow::{Result, bail, ensure};
use quorate_chain::{
    Account,
    founding::{Charter, Deployer, Record, require_chain},
};
use quorate_proto::Network;
use serde_json::json;

use crate::{
    cli::print,
    files::{read_json, write_json},
    founding::{Payer, connect, parse_address, read_cards, set_of},
};

#[derive(clap::Args)]
pub struct Deploy {
    /// The network's name: 1 to 64 of a-z, 0-9 and -
    #[arg(long)]
    name: String,
    /// Announces validator sets and grants Staking's roles; may be a multisig
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    owner: Address,
    /// Proposes slashes, such as the Hub's slasher; may be repeated
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address, required = true)]
    slasher: Vec<Address>,
    /// May cancel a slash [default: the owner]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    arbiter: Option<Address>,
    /// Receives what is slashed, for good [default: the owner]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    treasury: Option<Address>,
    /// An ERC-20 of 18 decimals for collateral [default: a new test token, which the wallet mints]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    token: Option<Address>,
    /// The deployment file, which is also where an earlier run is resumed from
    #[arg(long, value_name = "FILE", default_value = "deployment.json")]
    out: PathBuf,
    /// A chain endpoint
    #[arg(long, env = "QUORATE_RPC_URL", value_name = "URL", hide_env_values = true)]
    rpc_url: String,
    #[command(flatten)]
    payer: Payer,
    /// The cards of set 0. With them, the CertificateVerifier is deployed too
    #[arg(value_name = "CARD.json")]
    cards: Vec<PathBuf>,
}

impl Deploy {
    pub async fn run(self) -> Result<()> {
        ensure!(Network::is_valid_name(&self.name), "the name {:?} is not 1 to 64 of a-z, 0-9 and -", self.name);
        let cards = read_cards(&self.cards)?;
        let mut account = self.payer.open(&connect(&self.rpc_url)?).await?;
        let record = self.record(&account).await?;
        let save = |record: &Record| write_json(&self.out, record).map_err(|error| format!("{error:#}"));
        let tell = |step: &str| print(format!("sending      {step}"));
        let mut deployer = Deployer { account: &mut account, record, save: &save, tell: &tell };
        let contracts = deployer.deploy_contracts().await?;
        if !cards.is_empty() {
            let first = set_of(&cards, 0, deployer.record.active_from)?;
            deployer.deploy_verifier(contracts.staking, &first).await?;
        }
        print(format!("deployed     {} lists the contracts on chain {}", self.out.display(), deployer.record.chain_id));
        if !deployer.record.verifier.is_some_and(|verifier| verifier.is_complete) {
            print("Run this again with the cards to deploy the verifier. Without it, no vault can pay rewards.");
        }
        Ok(())
    }

    async fn record(&self, account: &Account) -> Result<Record> {
        let charter = Charter {
            name: self.name.clone(),
            owner: self.owner,
            slashers: self.slasher.clone(),
            arbiter: self.arbiter.unwrap_or(self.owner),
            treasury: self.treasury.unwrap_or(self.owner),
            existing_token: self.token,
        };
        if !self.out.try_exists()? {
            return Ok(Record::begin(account, charter).await?);
        }
        let record: Record = read_json("the deployment file", &self.out)?;
        require_chain(account.rpc(), record.chain_id).await?;
        let terms = |charter: &Charter, wallet: Address| {
            let mut terms = json!(charter);
            terms["deployer"] = json!(wallet);
            terms
        };
        let (begun, asked) = (terms(&record.charter, record.deployer), terms(&charter, account.address()));
        if let Some((key, was)) = begun.as_object().into_iter().flatten().find(|(key, was)| asked[key] != **was) {
            bail!(
                "{} was begun with {key} {was}, not {}\nfix: give the same flags again, or another --out to start anew",
                self.out.display(),
                asked[key]
            );
        }
        Ok(record)
    }
}
