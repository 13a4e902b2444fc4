//! `quorate-testnet miner`.

use std::{net::SocketAddr, path::PathBuf};

use alloy_primitives::{B256, U256};
use anyhow::{Context, Result, ensure};
use quorate::{
    founding::{Access, FeeCeiling},
    ids,
};
use quorate_chain::{
    Account,
    contracts::{NectaToken, ProjectRegistry, Staking},
};
use quorate_rules::necter::amount::Amount;
use serde_json::json;

use super::{hub_of, parse_amount, print_json};
use crate::miners::{self, Folder};

#[derive(clap::Args)]
pub struct Place {
    /// The folder of `miner init`
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create node keys and the wallet that owns their bonds, and print both
    Init {
        /// The folder for their keystores
        #[arg(long, default_value = ".")]
        dir: PathBuf,
        /// How many miners it holds
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=5000))]
        count: u32,
    },
    /// Tell the Hub who owns each node key
    Bind(Place),
    /// Bring each miner's bond for a project up to an amount, from the owner's tokens
    Bond(Bond),
    /// Take offers from the Hub and run its tasks, until SIGTERM or Ctrl-C
    Run {
        #[command(flatten)]
        place: Place,
        /// Let anyone who can connect here make the miners lie
        #[arg(long, value_name = "IP:PORT", hide = true)]
        drills: Option<SocketAddr>,
    },
}

#[derive(clap::Args)]
pub struct Bond {
    #[command(flatten)]
    place: Place,
    #[arg(long, value_name = "PROJECT_ID", value_parser = ids::parse::<B256>)]
    project: B256,
    /// In tokens, for each miner [default: the project's minimum]
    #[arg(long, value_parser = parse_amount)]
    amount: Option<U256>,
    #[command(flatten)]
    fees: FeeCeiling,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Init { dir, count } => {
                let (folder, owner) = Folder::create(&dir, count, false)?;
                let node_keys: Vec<_> = folder.node_keys()?.iter().map(|key| key.public_key()).collect();
                print_json(&json!({"owner": owner, "node_keys": node_keys}))
            }
            Self::Bind(Place { dir, access }) => {
                let (miners, (network, rpc)) = (Folder::open(&dir)?.miners()?, access.connect().await?);
                let (hub, now) = (hub_of(&network)?, rpc.head().await?.timestamp);
                for miner in &miners {
                    miner.bind(&hub, &network, now).await?;
                }
                print_json(&json!({"bound": miners.len()}))
            }
            Self::Bond(bond) => bond.run().await,
            Self::Run { place, drills } => {
                miners::run(&place.access.network()?, Folder::open(&place.dir)?.node_keys()?, drills).await
            }
        }
    }
}

impl Bond {
    async fn run(self) -> Result<()> {
        let (miners, (network, rpc)) = (Folder::open(&self.place.dir)?.miners()?, self.place.access.connect().await?);
        let (project_id, staking) = (self.project, network.staking);
        let terms = rpc.call(network.project_registry, &ProjectRegistry::termsOfCall { projectId: project_id }).await;
        let minimum =
            terms.with_context(|| format!("cannot read project {project_id}; is it published?"))?.minCollateral;
        let (target, mut bonds) = (self.amount.unwrap_or(minimum), Vec::new());
        ensure!(target >= minimum, "the project's minimum is {}", Amount(minimum).in_necta());
        for miner in miners {
            let (subscription_id, node_key) = (miner.subscription_id(project_id)?, miner.node_key().public_key());
            let held =
                rpc.call(staking, &Staking::subscriptionsCall { subscriptionId: subscription_id }).await?.collateral;
            if held < target {
                let (mut owner, amount) = (Account::open(&rpc, miner.owner()?, self.fees.wei()).await?, target - held);
                let bond = async {
                    owner.call(network.token, &NectaToken::approveCall { spender: staking, value: amount }).await?;
                    owner.call(staking, &Staking::bondCall { projectId: project_id, nodeKey: node_key, amount }).await
                };
                bond.await.with_context(|| format!("cannot bond {} for {node_key}", Amount(amount).in_necta()))?;
            }
            let collateral = Amount(held.max(target));
            bonds.push(json!({"node_key": node_key, "subscription_id": subscription_id, "collateral": collateral}));
        }
        print_json(&bonds)
    }
}
