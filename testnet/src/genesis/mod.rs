//! Founds a network: the chain and its contracts, the keys, the project and the first bonds.

mod interfold;
mod ports;
mod programs;
mod setup;
mod validators;

use std::{net::SocketAddr, path::Path};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
pub use programs::Programs;
use quorate::{
    files::write_json,
    founding::{assemble, set_of},
    process::unix_time,
};
use quorate_chain::{
    Rpc,
    dev::DevChain,
    founding::{Deployer, Record},
};
use quorate_proto::{Hub, Version};
use quorate_rules::necter::{amount::Amount, consensus::Consensus, params::PARAMS};
use serde_json::Value;
pub use setup::{Host, Setup};

use self::{interfold::deploy_interfold, ports::Ports, validators::init_validator};
use crate::{
    Size,
    ciphernodes::CiphernodesConfig,
    client::Api,
    drive::Publisher,
    keys::HubKeys,
    layout::{Description, HUB_DIR, MINERS_DIR},
    miners::Folder,
    processes::Processes,
    sample,
    testnet::until_ready,
};

const NAME: &str = "quorate-testnet";
const CHAIN_ID: u64 = 31337;

/// Starts every process, and returns before they are ready.
pub async fn found(
    dir: &Path,
    size: Size,
    setup: &Setup,
    programs: &Programs,
    processes: &Processes,
) -> Result<Description> {
    let mut ports = Ports::claim()?;
    let mut at = |ip| ports.next().map(|free| SocketAddr::from((ip, free.port())));
    let (chain_at, hub_at, miners_at, ciphernodes_at) =
        (at(setup.services)?, at(setup.services)?, at(setup.services)?, at(setup.services)?);
    let ips = (0..size.validators as usize).map(|index| setup.hosts.get(index).map_or(setup.services, |host| host.ip));
    let validators_at = ips.map(|ip| Ok((at(ip)?, at(ip)?))).collect::<Result<Vec<_>>>()?;
    let (chain_rpc, hub_url, network_file) =
        (format!("http://{chain_at}"), format!("http://{hub_at}"), dir.join("network.json"));

    // The project takes effect an hour after it is registered, which is then the start of the present epoch.
    let start = setup.epoch_length.start(setup.epoch_length.epoch_at(unix_time()));
    let genesis_time = start - PARAMS.activation_delay_secs;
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
            &setup.services.to_string(),
            &"--quiet",
        ],
    )?;
    let chain = DevChain::new(Rpc::new(&chain_rpc.parse()?)?);
    let (hub_dir, miners_dir) = (dir.join(HUB_DIR), dir.join(MINERS_DIR));
    let (hub_keys, module) = (HubKeys::create(&hub_dir)?, sample::module()?);
    let miners = Folder::create(&miners_dir, size.miners, true)?.0.miners()?;
    let save = |record: &Record| write_json(&dir.join("deployment.json"), record).map_err(|error| format!("{error:#}"));
    let on_chain = async {
        let mut account = until_ready(processes, "anvil", async || Ok(chain.operator().await?)).await?;
        let charter = DevChain::charter(NAME, vec![DevChain::OPERATOR, hub_keys.slasher]);
        let record = Record::begin(&account, charter).await?;
        let mut deployer = Deployer { account: &mut account, record, save: &save, tell: &|_| {} };
        let (contracts, record) = (chain.mine_while(deployer.deploy_contracts()).await??, deployer.record);
        anyhow::Ok((account, record, contracts, deploy_interfold(&chain).await?))
    };
    let inits = validators_at.iter().enumerate().map(|(index, &(api, p2p))| {
        let dir = dir.join(format!("run/key-{index}"));
        init_validator(&programs.quorate, dir, &network_file, &chain_rpc, (api, p2p), setup)
    });
    let inits = futures::stream::iter(inits).buffered(4).try_collect::<Vec<_>>();
    let ((mut account, record, contracts, (interfold, operators)), mut inits) = tokio::try_join!(on_chain, inits)?;
    for init in &inits {
        init.fund(&chain).await?;
    }
    // Named in the set's order, so that validator-2 is signer 2.
    inits.sort_by_key(|init| init.keys.member.bls_public_key);
    let validators = inits.iter().enumerate().map(|(index, init)| init.move_to(dir, format!("validator-{index}")));
    let validators = validators.collect::<Result<Vec<_>>>()?;

    let cards = inits.iter().zip(&validators).map(|(init, validator)| init.card(&validator.name));
    let cards = cards.collect::<Result<Vec<_>>>()?;
    let first_set = set_of(&cards, 0, record.active_from)?;
    let mut deployer = Deployer { account: &mut account, record, save: &save, tell: &|_| {} };
    let verifier = chain.mine_while(deployer.deploy_verifier(contracts.staking, &first_set)).await??;
    let hub = Hub { url: hub_url.clone(), address: hub_keys.sealer };
    let network = assemble(&deployer.record, hub, Some(interfold), &cards)?;
    write_json(&network_file, &network)?;

    let publisher = Publisher { chain: &chain, contracts: &contracts, network: &network, verifier };
    let with_length = |consensus: &mut Consensus| consensus.work.epoch_secs = setup.epoch_length;
    let project = publisher.register(sample::SLUG, Amount::tokens(1_000_000), with_length).await?.signed;
    chain.set_ether(hub_keys.slasher, Amount::tokens(1000).0).await?;
    chain.mine_at(start).await?;
    publisher.bond(project.project_id, &miners).await?;
    // Also sets the step for blocks that anyone else mines, which would otherwise follow the wall clock.
    chain.mine(1, 12).await?;

    let (testnet, hub_at_text, miners_at_text) = (&programs.testnet, hub_at.to_string(), miners_at.to_string());
    #[rustfmt::skip]
    processes.add("hub", &[
        testnet, &"hub", &"run", &"--dir", &hub_dir, &"--network", &network_file, &"--rpc-url", &chain_rpc,
        &"--listen", &hub_at_text, &"--poll-ms", &"100", &"--drills",
    ])?;
    for (init, validator) in inits.iter().zip(&validators) {
        let launcher = setup.hosts.iter().filter(|host| init.api.ip() == host.ip).flat_map(|host| &host.launcher);
        let run: [&dyn AsRef<Path>; _] = [&programs.quorate, &"run", &"--config", &validator.config];
        processes.add(&validator.name, &launcher.map(|word| word as _).chain(run).collect::<Vec<_>>())?;
    }
    let hub = Api::new(&hub_url)?;
    until_ready(processes, "hub", async || hub.post_bytes::<Value>("/v1/modules", module.to_hbc()).await).await?;
    hub.post::<Value>("/v1/projects", &project).await?;
    for miner in &miners {
        miner.bind(&hub, &network, start).await?;
    }
    processes.add(
        "miners",
        &[testnet, &"miner", &"run", &"--dir", &miners_dir, &"--network", &network_file, &"--drills", &miners_at_text],
    )?;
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
        epoch_secs: setup.epoch_length,
        validators,
    })
}
