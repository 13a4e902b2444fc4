//! A process that hosts miners. They hold their own keys, reach the Hub over a WebSocket and really run each task.

mod folder;
mod miner;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use alloy_primitives::B256;
use anyhow::{Context, Result};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    routing::{get, post},
};
pub use folder::{Folder, MinerKeys};
use futures::{SinkExt, StreamExt};
use parking_lot::Mutex;
use quorate::hub::HubClient;
use quorate_proto::{
    Network,
    ed25519::{NodeKey, PublicKey},
};
use quorate_runtime::{Module, WorkerPool};
use serde::{Deserialize, Serialize};
use tokio::{net::TcpListener, sync::mpsc};
use tokio_tungstenite::tungstenite::Message;

use crate::{
    client::Api,
    layout::random_secret,
    relay::{self, Told},
};

const WORKER_DEADLINE: Duration = Duration::from_secs(10);
const KEPT_OUTCOMES: usize = 10_000;

/// How the miner at one position departs from the protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Decline,
    /// Never answers the offer.
    Silence,
    /// Accepts, and never votes.
    MissLease,
    /// Votes a wrong result. All liars agree on it.
    Lie,
    /// Votes the true result and a wrong one.
    Equivocate,
}

/// Faults by position, for the tasks of one epoch by their input's hash.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Script {
    pub epoch: u64,
    pub faults: HashMap<B256, BTreeMap<u32, Fault>>,
}

struct Host {
    network_id: B256,
    keys: HashMap<PublicKey, NodeKey>,
    hub: HubClient,
    workers: WorkerPool,
    modules: tokio::sync::Mutex<HashMap<B256, Arc<Module>>>,
    script: Mutex<Script>,
    outcomes: Mutex<VecDeque<Told>>,
}

/// With `drills`, it takes a script of faults at that address.
pub async fn run(network: &Network, keys: Vec<NodeKey>, drills: Option<SocketAddr>) -> Result<()> {
    let hub_url = network.hub()?.url.trim_end_matches('/');
    let host = Arc::new(Host {
        network_id: network.id(),
        keys: keys.into_iter().map(|key| (key.public_key(), key)).collect(),
        hub: HubClient::new(hub_url.parse()?, network, NodeKey::from_seed(random_secret()))?,
        workers: WorkerPool::of_this_program(WORKER_DEADLINE),
        modules: Default::default(),
        script: Default::default(),
        outcomes: Default::default(),
    });
    if let Some(listen) = drills {
        host.take_scripts(listen).await?;
    }
    let (relay, mut last_problem) = (Api::new(hub_url)?, String::new());
    loop {
        let problem = host.serve(&relay).await.map_or_else(|error| format!("{error:#}"), |()| "it was closed".into());
        if problem != last_problem {
            tracing::warn!("no link to the Hub: {problem}");
        }
        last_problem = problem;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

impl Host {
    async fn take_scripts(self: &Arc<Self>, listen: SocketAddr) -> Result<()> {
        let set_script = async |State(host): State<Arc<Host>>, Json(script)| {
            *host.script.lock() = script;
            Json(())
        };
        let routes = Router::new()
            .route("/script", post(set_script))
            .route("/outcomes", get(async |State(host): State<Arc<Host>>| Json(host.outcomes.lock().clone())))
            .layer(DefaultBodyLimit::max(256 << 20));
        let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
        tokio::spawn(axum::serve(listener, routes.with_state(self.clone())).into_future());
        Ok(())
    }

    async fn serve(self: &Arc<Self>, hub: &Api) -> Result<()> {
        let socket = hub.websocket(relay::PATH).await?;
        tracing::info!(miners = self.keys.len(), "connected to the Hub");
        let (mut sink, mut stream) = socket.split();
        let (outbox, mut replies) = mpsc::unbounded_channel();
        // Apart from the reading, so that two full socket buffers cannot wait on each other.
        let write = async {
            while let Some(reply) = replies.recv().await {
                sink.send(Message::text(relay::encode(&reply))).await?;
            }
            anyhow::Ok(())
        };
        let read = async {
            while let Some(message) = stream.next().await {
                if let Message::Text(text) = message? {
                    self.on_frame(serde_json::from_str(&text)?, outbox.clone());
                }
            }
            Ok(())
        };
        tokio::select! { result = write => result, result = read => result }
    }

    fn remember(&self, told: Told) {
        tracing::info!(miner = %told.node_key, round = %told.round_id, "{:?}", told.outcome);
        let mut outcomes = self.outcomes.lock();
        if outcomes.len() == KEPT_OUTCOMES {
            outcomes.pop_front();
        }
        outcomes.push_back(told);
    }
}
