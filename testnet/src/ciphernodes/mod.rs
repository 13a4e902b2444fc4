//! A process that hosts Interfold's ciphernodes and its randomness provider. They follow the chain and queue
//! transactions; whoever moves chain time mines them. anvil sends in their names, so they hold no keys.

mod node;
mod responder;
mod script;

use std::{collections::BTreeSet, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result};
use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use quorate::files::{read_json, write_json};
use quorate_chain::{
    MemoryEvents, Rpc,
    dev::DevChain,
    interfold::{InterfoldFollower, decode::Deployment, dev::DevInterfold},
};
use quorate_rules::interfold::{
    Sortition, Stage,
    operator::{Budgets, STEP_SECS},
};
pub use script::{Script, TicketFault};
use serde::{Deserialize, Serialize};
use tokio::{net::TcpListener, sync::Mutex};

use self::{
    node::{Ciphernode, Scene},
    responder::Responder,
};

/// Shorter than Interfold's, so that a failover fits between two of the testnet's beacon times.
pub const AGGREGATOR_BUDGET_SECS: u64 = 120;
const POLL: Duration = Duration::from_millis(500);
const MAX_LOG_RANGE: u64 = 10_000;

#[derive(Serialize, Deserialize)]
pub struct CiphernodesConfig {
    pub chain_rpc: String,
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    pub deployment: Deployment,
    pub operators: Vec<Address>,
}

/// The answer to `GET /activity`, given once all that the chain's head calls for has been queued.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Activity {
    /// Chain time must pass this for every timer to run out.
    pub last_deadline: u64,
}

struct Host {
    contracts: DevInterfold,
    follower: InterfoldFollower,
    nodes: Vec<Ciphernode>,
    responder: Responder,
    script: Script,
    script_file: PathBuf,
    /// Requests whose end every node has seen in a finalized block.
    ended: BTreeSet<U256>,
}

type Shared = State<Arc<Mutex<Host>>>;

pub async fn run(config: CiphernodesConfig) -> Result<()> {
    let host = Arc::new(Mutex::new(Host::open(&config)?));
    let failed = |error: anyhow::Error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}"));
    let set_script = async move |State(host): Shared, Json(script)| {
        let mut host = host.lock().await;
        host.script = script;
        write_json(&host.script_file, &host.script).map(Json).map_err(failed)
    };
    // On a task of its own, since a caller that hangs up would cut a pass short.
    let activity = async move |State(host): Shared| {
        let pass = tokio::spawn(async move { host.lock().await.act().await });
        pass.await.map_err(anyhow::Error::from).flatten().map(Json).map_err(failed)
    };
    let routes = Router::new().route("/script", post(set_script)).route("/activity", get(activity));
    let listener =
        TcpListener::bind(config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
    tokio::spawn(axum::serve(listener, routes.with_state(host.clone())).into_future());
    loop {
        if let Err(error) = host.lock().await.act().await {
            tracing::warn!("{error:#}");
        }
        tokio::time::sleep(POLL).await;
    }
}

impl Host {
    fn open(config: &CiphernodesConfig) -> Result<Self> {
        let (url, deployment, secs) = (config.chain_rpc.parse()?, config.deployment, AGGREGATOR_BUDGET_SECS);
        let budgets = Budgets { dkg_roster: secs, public_key: secs, plaintext: secs };
        let nodes = config.operators.iter().map(|&address| Ciphernode::open(&config.data_dir, address, budgets));
        let script_file = config.data_dir.join("script.json");
        Ok(Self {
            contracts: DevInterfold { chain: DevChain::new(Rpc::new(&url)?), deployment },
            follower: InterfoldFollower::new(&[url], deployment, MAX_LOG_RANGE, Arc::new(MemoryEvents::default()))?,
            nodes: nodes.collect::<Result<_>>()?,
            responder: Responder::default(),
            script: if script_file.exists() { read_json("the script", &script_file)? } else { Script::default() },
            script_file,
            ended: BTreeSet::new(),
        })
    }

    async fn act(&mut self) -> Result<Activity> {
        let synced = self.follower.sync().await?;
        let live = synced.replay.requests().iter().filter(|id| !self.ended.contains(*id));
        let requests = live.map(|&id| synced.replay.sortition(id, synced.now())).collect::<Result<Vec<_>, _>>()?;
        let scene =
            Scene { contracts: &self.contracts, script: &self.script, now: synced.head.timestamp, requests: &requests };
        self.responder.act(scene).await?;
        for node in &mut self.nodes {
            node.act(scene).await?;
        }
        let has_ended = |id: &U256| {
            synced.replay.sortition(*id, synced.finality()).is_ok_and(|sortition| sortition.stage >= Stage::COMPLETE)
        };
        self.ended.extend(requests.iter().map(|sortition| sortition.terms.e3_id).filter(has_ended));
        let deadlines = requests.iter().filter_map(|sortition| self.last_deadline(sortition));
        Ok(Activity { last_deadline: deadlines.max().unwrap_or(0) })
    }

    fn last_deadline(&self, sortition: &Sortition) -> Option<u64> {
        if sortition.decided_at.is_none() {
            return Some(sortition.deadline() + STEP_SECS);
        }
        self.nodes.iter().filter_map(|node| node.turn_deadline(sortition.terms.e3_id)).max()
    }
}
