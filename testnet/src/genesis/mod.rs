//! Founds a network: the chain and its contracts, the keys, the project and the first bonds.

mod interfold;
mod ports;
mod programs;
mod validators;

use std::path::Path;

use alloy_primitives::keccak256;
use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
pub use programs::Programs;
use quorate::{files::write_json, process::unix_time};
use quorate_chain::{Rpc, contracts::Staking, dev::DevChain};
use quorate_proto::{Hub, Network, ValidatorSet, Version};
use quorate_rules::necter::{amount::Amount, binding::BindingAction, params::PARAMS};
use serde_json::Value;

use self::{
    interfold::deploy_interfold,
    ports::Ports,
    validators::{Initialized, init_validator},
};
use crate::{
    Size,
    ciphernodes::CiphernodesConfig,
    client::Api,
    drive::{Publisher, mine_in_place},
    layout::{Description, HubConfig, MINERS_FILE, MinerKeys, MinersConfig, random_secret, wallet},
    processes::Processes,
    sample,
    testnet::until_ready,
};

const NAME: &str = "quorate-testnet";
const CHAIN_ID: u64 = 31337;

/// Starts every process, and returns before they are ready.
pub async fn found(dir: &Path, size: Size, programs: &Programs, processes: &Processes) -> Result<Description> {
    let mut ports = Ports::claim()?;
    let (chain_at, hub_at, miners_at, ciphernodes_at) = (ports.next()?, ports.next()?, ports.next()?, ports.next()?);
    let validators_at = (0..size.validators).map(|_| Ok((ports.next()?, ports.next()?))).collect::<Result<Vec<_>>>()?;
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
        anyhow::Ok((chain.deploy().await?, deploy_interfold(&chain).await?))
    };
    let inits = validators_at.iter().enumerate().map(|(index, &(api, p2p))| {
        init_validator(&programs.quorate, dir.join(format!("run/key-{index}")), &network_file, &chain_rpc, api, p2p)
    });
    let inits = futures::stream::iter(inits).buffered(4).try_collect::<Vec<_>>();
    let ((contracts, (interfold, operators)), mut inits) = tokio::try_join!(on_chain, inits)?;
    for init in &inits {
        init.fund(&chain).await?;
    }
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
        hub: Some(Hub { url: hub_url.clone(), address: wallet(sealing_secret)?.address() }),
        interfold: Some(interfold),
        verifier: None,
        peers: inits.iter().map(address).collect(),
        validators: ValidatorSet::new(
            0,
            genesis_time / 86_400 * 86_400,
            inits.into_iter().map(|init| init.card.member).collect(),
        )?,
    };
    write_json(&network_file, &network)?;

    let verifier = chain.deploy_verifier(network.id(), &network.validators).await?;
    let publisher = Publisher { chain: &chain, contracts: &contracts, network: &network, verifier };
    let project = publisher.register(sample::SLUG, Amount::tokens(1_000_000), |_| {}).await?.signed;
    let slashing_secret = random_secret();
    let slasher =
        Staking::grantRoleCall { role: keccak256("SLASHER_ROLE"), account: wallet(slashing_secret)?.address() };
    chain.set_ether(slasher.account, Amount::tokens(1000).0).await?;
    mine_in_place(&chain, &[chain.send(contracts.staking, &slasher).await?]).await?;
    chain.mine_at(hour).await?;
    publisher.bond(project.project_id, &miners).await?;
    // Also sets the step for blocks that anyone else mines, which would otherwise follow the wall clock.
    chain.mine(1, 12).await?;

    let (hub_file, miners_file, data_dir) = (dir.join("hub/hub.json"), dir.join(MINERS_FILE), dir.join("hub/data"));
    let hub = HubConfig {
        network_file: network_file.clone(),
        chain_rpc: chain_rpc.clone(),
        listen: hub_at,
        data_dir,
        sealing_secret,
        slashing_secret,
    };
    write_json(&hub_file, &hub)?;
    processes.add("hub", &[&programs.testnet, &"hub", &hub_file])?;
    for validator in &validators {
        processes.add(&validator.name, &[&programs.quorate, &"run", &"--config", &validator.config])?;
    }
    let hub = Api::new(&hub_url)?;
    until_ready(processes, "hub", async || hub.post_bytes::<Value>("/v1/modules", module.to_hbc()).await).await?;
    hub.post::<Value>("/v1/projects", &project).await?;
    for miner in &miners {
        hub.post::<Value>("/v1/bindings", &miner.binding(BindingAction::Bind, &network, hour)?).await?;
    }
    write_json(&miners_file, &MinersConfig { network_file: network_file.clone(), listen: miners_at, miners })?;
    processes.add("miners", &[&programs.testnet, &"miners", &miners_file])?;
    let (ciphernodes_file, data_dir) = (dir.join("ciphernodes/ciphernodes.json"), dir.join("ciphernodes/data"));
    let ciphernodes = CiphernodesConfig {
        chain_rpc: chain_rpc.clone(),
        listen: ciphernodes_at,
        data_dir,
        deployment: interfold,
        operators,
    };
    write_json(&ciphernodes_file, &ciphernodes)?;
    processes.add("ciphernodes", &[&programs.testnet, &"ciphernodes", &ciphernodes_file])?;

    Ok(Description {
        v: Version,
        chain_id: CHAIN_ID,
        network: NAME.into(),
        chain_rpc,
        contracts,
        verifier,
        interfold,
        hub: hub_url,
        miners: format!("http://{miners_at}"),
        ciphernodes: format!("http://{ciphernodes_at}"),
        network_file,
        projects: vec![project.project_id],
        validators,
    })
}
