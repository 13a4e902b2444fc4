//! Founds a network: the chain and its contracts, the keys, the project and the first bonds.

use std::{
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use alloy_primitives::{Address, B128, U256};
use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use quorate::{files::write_json, process::unix_time};
use quorate_chain::{
    Rpc,
    dev::{Contracts, DevChain, Intent, NewProject},
};
use quorate_proto::{Hub, Member, Network, ValidatorSet, Version, wallet::Wallet};
use quorate_rules::necter::{
    amount::Amount,
    binding::{BindingAction, Statement},
    keys::Nonce,
    manifest::{Manifest, SignedManifest},
    params::PARAMS,
};
use quorate_runtime::Module;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Size,
    client::Api,
    layout::{
        Description, HubConfig, MINERS_FILE, MinerKeys, MinersConfig, Validator, random_address, random_secret, wallet,
    },
    processes::{Processes, command},
    sample,
    testnet::until_ready,
};

const NAME: &str = "quorate-testnet";
const CHAIN_ID: u64 = 31337;
/// Two transactions each, within one block's gas.
const MINERS_PER_BLOCK: usize = 25;

pub struct Programs {
    pub testnet: PathBuf,
    quorate: PathBuf,
    anvil: PathBuf,
}

impl Programs {
    /// Fetches anvil if it is missing.
    pub fn find(testnet: PathBuf) -> Result<Self> {
        let beside = testnet.with_file_name("quorate");
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut places = [beside].into_iter().chain(std::env::split_paths(&path).map(|dir| dir.join("quorate")));
        let quorate =
            places.find(|place| place.is_file()).context("`quorate` is neither beside this program nor on PATH")?;
        let script = Command::new("bash")
            .args(["-c", include_str!("../../scripts/anvil.sh")])
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(script.status.success(), "anvil is not on PATH and could not be fetched");
        Ok(Self {
            testnet,
            quorate: std::path::absolute(quorate)?,
            anvil: std::path::absolute(String::from_utf8(script.stdout)?.trim())?,
        })
    }
}

/// Loopback ports, held until they are all chosen.
struct Ports(Vec<TcpListener>);

impl Ports {
    /// Below the range that outgoing connections use, so that a stopped process finds its port free again.
    fn next(&mut self) -> Result<SocketAddr> {
        let free = (0..1000).find_map(|_| TcpListener::bind(("127.0.0.1", rand::random_range(10_000..32_000))).ok());
        self.0.push(free.context("no loopback port is free")?);
        Ok(self.0[self.0.len() - 1].local_addr()?)
    }
}

#[derive(Deserialize)]
struct Card {
    #[serde(flatten)]
    member: Member,
    peer_id: String,
}

/// Starts every process, and returns before they are ready.
pub async fn found(dir: &Path, size: Size, programs: &Programs, processes: &Processes) -> Result<Description> {
    let mut ports = Ports(Vec::new());
    let (chain_at, hub_at, miners_at) = (ports.next()?, ports.next()?, ports.next()?);
    let validators_at = (0..size.validators).map(|_| Ok((ports.next()?, ports.next()?))).collect::<Result<Vec<_>>>()?;
    drop(ports);
    let (chain_rpc, hub_url, network_file) =
        (format!("http://{chain_at}"), format!("http://{hub_at}"), dir.join("network.json"));

    // The project takes effect an hour after it is registered, which is then the present hour.
    let hour = unix_time() / 3600 * 3600;
    let genesis_time = hour - PARAMS.activation_delay_secs;
    let (port, time, chain_id) = (chain_at.port().to_string(), genesis_time.to_string(), CHAIN_ID.to_string());
    processes.add(
        "anvil",
        &[
            &programs.anvil,
            &"--port",
            &port,
            &"--chain-id",
            &chain_id,
            &"--timestamp",
            &time,
            &"--no-mining",
            &"--prune-history",
            &"128",
            &"--host",
            &"127.0.0.1",
            &"--quiet",
        ],
    )?;
    let chain = DevChain::new(Rpc::new(&chain_rpc.parse()?)?);
    let miners: Vec<_> = (0..size.miners).map(|_| MinerKeys::random()).collect();
    let module = sample::module()?;
    let on_chain = async {
        until_ready(processes, "anvil", async || Ok(chain.rpc().head().await?)).await?;
        let contracts = chain.deploy().await?;
        let project = register(&chain, &contracts, &module, genesis_time).await?;
        bond(&chain, &contracts, &project, &miners, hour).await?;
        anyhow::Ok((contracts, project))
    };
    let inits = validators_at.iter().enumerate().map(|(index, &(api, p2p))| {
        init_validator(&programs.quorate, dir.join(format!("run/key-{index}")), &network_file, &chain_rpc, api, p2p)
    });
    let inits = futures::stream::iter(inits).buffered(4).try_collect::<Vec<_>>();
    let ((contracts, project), mut inits) = tokio::try_join!(on_chain, inits)?;
    // Named in the set's order, so that validator-2 is signer 2.
    inits.sort_by_key(|init| init.card.member.bls_public_key);
    let validators = inits.iter().enumerate().map(|(index, init)| init.move_to(dir, format!("validator-{index}")));
    let validators = validators.collect::<Result<Vec<_>>>()?;

    let sealing_secret = random_secret();
    let address =
        |init: &Initialized| format!("/ip4/{}/tcp/{}/p2p/{}", init.p2p.ip(), init.p2p.port(), init.card.peer_id);
    let network = Network {
        v: Version,
        name: NAME.into(),
        chain_id: CHAIN_ID,
        token: contracts.token,
        staking: contracts.staking,
        project_registry: contracts.project_registry,
        validator_registry: contracts.validator_registry,
        first_block: contracts.first_block,
        hub: Hub { url: hub_url.clone(), address: wallet(sealing_secret)?.address() },
        peers: inits.iter().map(address).collect(),
        validators: ValidatorSet::new(
            0,
            genesis_time / 86_400 * 86_400,
            inits.into_iter().map(|init| init.card.member).collect(),
        )?,
    };
    write_json(&network_file, &network)?;

    let (hub_file, miners_file, data_dir) = (dir.join("hub/hub.json"), dir.join(MINERS_FILE), dir.join("hub/data"));
    let hub = HubConfig {
        network_file: network_file.clone(),
        chain_rpc: chain_rpc.clone(),
        listen: hub_at,
        data_dir,
        sealing_secret,
    };
    write_json(&hub_file, &hub)?;
    processes.add("hub", &[&programs.testnet, &"hub", &hub_file])?;
    for validator in &validators {
        processes.add(&validator.name, &[&programs.quorate, &"run", &"--config", &validator.config])?;
    }
    let hub = Api::new(&hub_url)?;
    until_ready(processes, "hub", async || hub.post_bytes::<Value>("/v1/modules", module.to_hbc()).await).await?;
    hub.post::<Value>("/v1/projects", &project).await?;
    bind(&hub, &miners, hour).await?;
    write_json(&miners_file, &MinersConfig { network_file: network_file.clone(), listen: miners_at, miners })?;
    processes.add("miners", &[&programs.testnet, &"miners", &miners_file])?;

    Ok(Description {
        v: Version,
        chain_id: CHAIN_ID,
        network: NAME.into(),
        chain_rpc,
        contracts,
        hub: hub_url,
        miners: format!("http://{miners_at}"),
        network_file,
        projects: vec![project.project_id],
        validators,
    })
}

async fn init_validator(
    quorate: &Path,
    dir: PathBuf,
    network_file: &Path,
    chain_rpc: &str,
    api: SocketAddr,
    p2p: SocketAddr,
) -> Result<Initialized> {
    let mut init = tokio::process::Command::from(command(quorate));
    init.args([
        "init",
        "--json",
        "--rpc-url",
        chain_rpc,
        "--api-listen",
        &api.to_string(),
        "--p2p-listen",
        &p2p.to_string(),
    ]);
    let output = init.arg("--dir").arg(&dir).arg("--network").arg(network_file).kill_on_drop(true).output().await?;
    ensure!(output.status.success(), "`quorate init` failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(Initialized { card: serde_json::from_slice(&output.stdout)?, dir, api, p2p })
}

struct Initialized {
    card: Card,
    dir: PathBuf,
    api: SocketAddr,
    p2p: SocketAddr,
}

impl Initialized {
    fn move_to(&self, parent: &Path, name: String) -> Result<Validator> {
        let dir = parent.join(&name);
        std::fs::rename(&self.dir, &dir)?;
        Ok(Validator {
            name,
            api: format!("http://{}", self.api),
            config: dir.join("quorate.toml"),
            data_dir: dir.join("data"),
        })
    }
}

async fn register(chain: &DevChain, contracts: &Contracts, module: &Module, time: u64) -> Result<SignedManifest> {
    let (developer, vault): (Wallet, Address) = (wallet(random_secret())?, random_address());
    let manifest = Manifest {
        chain_id: CHAIN_ID,
        consensus: sample::consensus(module, contracts.token, vault)?,
        developer: developer.address(),
        listing: json!({"name": "Prime counter"}),
        network: NAME.into(),
        previous: None,
        scheduling: json!({}),
        slug: sample::SLUG.into(),
        v: Version,
        version: 1,
    };
    let signed = manifest.sign(&developer)?;
    let work = &signed.manifest.consensus.work;
    let project = NewProject {
        slug: sample::SLUG,
        consensus_hash: signed.consensus_hash,
        manifest_hash: signed.manifest_hash,
        epoch_secs: work.epoch_secs.secs().try_into()?,
        min_collateral: sample::MIN_COLLATERAL.0,
        dispute_window_secs: work.dispute_window_secs.try_into()?,
    };
    let registered = chain.register_project(contracts, developer.address(), &project).await?;
    let funded = chain.mint(contracts, vault, Amount::tokens(1_000_000).0).await?;
    chain.mine_at(time).await?;
    chain.confirm(&[registered, funded]).await?;
    Ok(signed)
}

async fn bond(
    chain: &DevChain,
    contracts: &Contracts,
    project: &SignedManifest,
    miners: &[MinerKeys],
    time: u64,
) -> Result<()> {
    chain.mine_at(time).await?;
    for miners in miners.chunks(MINERS_PER_BLOCK) {
        let mut transactions = Vec::new();
        for miner in miners {
            // From the minimum to a little past the weight cap.
            let (owner, amount) =
                (miner.owner()?, sample::MIN_COLLATERAL.0 * U256::from(rand::random_range(1..=12_u8)));
            let bond = Intent::Bond { project_id: project.project_id, node_key: miner.node_key().public_key(), amount };
            transactions.push(chain.mint(contracts, owner.address(), Amount::tokens(1_000_000).0).await?);
            transactions.push(chain.relay(contracts, &owner, bond).await?);
        }
        chain.mine_at(time).await?;
        chain.confirm(&transactions).await?;
    }
    // Also sets the step for blocks that anyone else mines, which would otherwise follow the wall clock.
    Ok(chain.mine(1, 12).await?)
}

async fn bind(hub: &Api, miners: &[MinerKeys], issued_at: u64) -> Result<()> {
    for miner in miners {
        let (node, owner) = (miner.node_key(), miner.owner()?);
        let statement = Statement {
            action: BindingAction::Bind,
            network: NAME.into(),
            chain_id: CHAIN_ID,
            owner: owner.address(),
            public_key: node.public_key(),
            issued_at,
            nonce: Nonce(B128::from(rand::random::<u128>())),
        };
        hub.post::<Value>("/v1/bindings", &statement.sign(Some(&node), Some(&owner))).await?;
    }
    Ok(())
}
