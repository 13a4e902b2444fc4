//! A reference Hub. It numbers tasks, proposes snapshots, relays offers and votes, and seals what validators must see
//! alike. All its timers run on chain time, and all that it has promised survives a restart.

mod catalog;
mod leases;
mod links;
mod listings;
mod outcomes;
mod proposals;
mod rounds;
mod routes;
mod tables;
mod tasks;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use alloy_primitives::B256;
use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use parking_lot::Mutex;
pub use proposals::Faults;
use quorate::{archive::Archive, files::read_json};
use quorate_chain::{Follower, MemoryEvents};
use quorate_proto::{Network, ed25519::PublicKey, wallet::Wallet};
use quorate_rules::{
    Recent,
    blocks::Block,
    duties::ProjectEpoch,
    necter::{binding::VerifiedBinding, registry::Projects, round_id::RoundId},
    sealed::examine::CertifiedEpoch,
};
use quorate_storage::Db;
use serde::{Deserialize, Serialize};
pub use tasks::{NewTask, TaskView};
use tokio::{net::TcpListener, sync::watch};

use crate::layout::{HubConfig, wallet};

const POLL: Duration = Duration::from_millis(100);
/// Rounds that finish within this time share a submission.
const SEAL_EVERY: Duration = Duration::from_millis(100);

struct Hub {
    network: Network,
    network_id: B256,
    sealer: Wallet,
    db: Arc<Db>,
    archive: Archive,
    follower: tokio::sync::Mutex<Follower>,
    state: Mutex<State>,
    epochs: Mutex<Recent<ProjectEpoch, Arc<CertifiedEpoch>>>,
    /// Changes when a submission is sealed or a round's outcome is known.
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    head: Block,
    /// The latest chain time seen. A reorg does not turn it back, or offers that had lapsed would be open again.
    now: u64,
    projects: Arc<Projects>,
    bindings: HashMap<PublicKey, Vec<VerifiedBinding>>,
    unsealed: BTreeMap<RoundId, rounds::Unsealed>,
    awaited: BTreeMap<RoundId, outcomes::Awaited>,
    links: links::Links,
    faults: Faults,
}

/// What the testnet's clock and commands need to know to move chain time safely.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub head: Block,
    pub miner_hosts: usize,
    pub unsealed: usize,
    /// Offers and leases that miners are still handling.
    pub in_flight: usize,
    /// Something will happen without time passing.
    pub busy: bool,
    /// Of the rounds with no outcome yet, or 0.
    pub last_deadline: u64,
}

pub async fn run(config: HubConfig) -> Result<()> {
    let network: Network = read_json("the network file", &config.network_file)?;
    let db = Arc::new(Db::open_or_create(&config.data_dir, tables::FORMAT)?);
    db.bind("network", network.id())?;
    let follower =
        Follower::new(&[config.chain_rpc.parse()?], (&network).into(), 10_000, Arc::new(MemoryEvents::default()))?;
    let hub = Arc::new(Hub {
        network_id: network.id(),
        network,
        sealer: wallet(config.sealing_secret)?,
        archive: Archive(db.clone()),
        db,
        follower: follower.into(),
        state: Default::default(),
        epochs: Recent::new(16).into(),
        changed: watch::Sender::new(()),
    });
    hub.load_bindings()?;
    hub.load_unsealed()?;
    hub.load_awaited()?;
    // No task is numbered before the Hub knows the time.
    while let Err(error) = hub.follow_chain().await {
        tracing::warn!("cannot follow the chain: {error:#}");
        tokio::time::sleep(10 * POLL).await;
    }
    let listener =
        TcpListener::bind(config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    tracing::info!(address = %config.listen, "the Hub is listening");
    let follow = async {
        loop {
            tokio::time::sleep(POLL).await;
            if let Err(error) = hub.follow_chain().await {
                tracing::warn!("cannot follow the chain: {error:#}");
            }
        }
    };
    let seal = async {
        loop {
            tokio::time::sleep(SEAL_EVERY).await;
            hub.seal_finished()?;
        }
    };
    tokio::select! {
        served = axum::serve(listener, routes::all(hub.clone())) => Ok(served?),
        failed = seal => failed,
        never = follow => never,
    }
}

impl Hub {
    async fn follow_chain(&self) -> Result<()> {
        let mut follower = self.follower.lock().await;
        let head = follower.sync().await?;
        if self.state.lock().head != head {
            let state = &mut *self.state.lock();
            (state.head, state.now, state.projects) = (head, state.now.max(head.timestamp), follower.projects());
            self.pass_on_lapsed(state)?;
            self.fail_overdue(state)?;
        }
        self.propose_due(&mut follower, head).await
    }

    fn activity(&self) -> Activity {
        let state = self.state.lock();
        let deadlines = state.unsealed.values().filter_map(rounds::Unsealed::deadline);
        let in_flight = state.links.in_flight();
        Activity {
            head: state.head,
            miner_hosts: state.links.hosts(),
            unsealed: state.unsealed.len(),
            in_flight,
            busy: in_flight > 0 || state.unsealed.values().any(|round| round.is_finished(state.now)),
            last_deadline: deadlines.chain(state.awaited.values().map(|round| round.deadline)).max().unwrap_or(0),
        }
    }
}
