//! A reference Hub. It numbers tasks, proposes snapshots, relays offers and votes, and seals what validators must see
//! alike. All its timers run on chain time, and all that it has promised survives a restart.

mod catalog;
mod closes;
mod enforcement;
mod explorer;
mod leases;
mod links;
mod outcomes;
mod pauses;
mod proposals;
mod rounds;
mod routes;
mod slashes;
mod tables;
mod tasks;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use alloy_primitives::{Address, B256};
use anyhow::{Context, Result};
use axum::serve::ListenerExt;
pub use closes::close_delay;
use parking_lot::Mutex;
pub use pauses::SignedPause;
pub use proposals::Faults;
pub use quorate::api::{
    slashes::{Slash, SlashStatus},
    tasks::TaskView,
};
use quorate::{
    api::{ApiError, listings::Listings},
    archive::Archive,
    sets::Sets,
};
use quorate_chain::{
    Follower, MemoryEvents, Rpc,
    settlement::{Code, Sender, Vault},
};
use quorate_proto::{Network, ed25519::PublicKey, wallet::Wallet};
use quorate_rules::{
    Recent,
    blocks::Block,
    duties::ProjectEpoch,
    necter::{binding::VerifiedBinding, registry::Projects, round_id::RoundId, staking::Ledger},
    sealed::examine::CertifiedEpoch,
};
use quorate_storage::Db;
use serde::{Deserialize, Serialize};
pub use tasks::NewTask;
use tokio::{net::TcpListener, sync::watch};

use crate::keys::HubKeys;

/// Rounds that finish within this time share a submission.
const SEAL_EVERY: Duration = Duration::from_millis(100);
/// In wei per gas.
const FEE_CEILING: u128 = 1_000_000_000_000;

struct Hub {
    network: Network,
    network_id: B256,
    sealer: Wallet,
    db: Arc<Db>,
    archive: Archive,
    listings: Arc<Listings>,
    sets: Sets,
    rpc: Rpc,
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
    /// Whether all that follows from `head` has been read.
    is_read: bool,
    projects: Arc<Projects>,
    bindings: HashMap<PublicKey, Vec<VerifiedBinding>>,
    unsealed: BTreeMap<RoundId, rounds::Unsealed>,
    awaited: BTreeMap<RoundId, outcomes::Awaited>,
    /// Since when each epoch that is due to close has waited for votes.
    closing: BTreeMap<ProjectEpoch, Instant>,
    /// The vaults that have something left to pay.
    funded: HashSet<Address>,
    /// By when each was recorded.
    open_slashes: BTreeSet<(u64, B256)>,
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

pub struct HubConfig {
    pub network: Network,
    pub rpc: Rpc,
    pub keys: HubKeys<Wallet>,
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    /// The pause between requests for the head.
    pub poll: Duration,
    /// Whether `/testnet/faults` is served.
    pub drills: bool,
}

pub async fn run(config: HubConfig) -> Result<()> {
    let (network, poll) = (config.network, config.poll);
    let db = Arc::new(Db::open_or_create(&config.data_dir, tables::FORMAT)?);
    db.bind("network", network.id())?;
    let follower = Follower::with_endpoints(
        vec![config.rpc.clone()],
        (&network).into(),
        10_000,
        Arc::new(MemoryEvents::default()),
    )?;
    let hub = Arc::new(Hub {
        network_id: network.id(),
        sets: Sets::open(db.clone(), &network)?,
        network,
        sealer: config.keys.sealer,
        archive: Archive(db.clone()),
        listings: Listings::new(db.clone()).into(),
        db,
        rpc: config.rpc,
        follower: follower.into(),
        state: Default::default(),
        epochs: Recent::new(16).into(),
        changed: watch::Sender::new(()),
    });
    hub.load_bindings()?;
    hub.load_unsealed()?;
    hub.load_awaited()?;
    hub.load_slashes()?;
    // No task is numbered before the Hub knows the time.
    while let Err(error) = hub.follow_chain().await {
        tracing::warn!("cannot follow the chain: {error:#}");
        tokio::time::sleep(10 * poll).await;
    }
    let listener =
        TcpListener::bind(config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    tracing::info!(address = %config.listen, "the Hub is listening");
    tokio::spawn(hub.listings.clone().keep(hub.clone()));
    let follow = async {
        loop {
            tokio::time::sleep(poll).await;
            if let Err(error) = hub.follow_chain().await {
                tracing::warn!("cannot follow the chain: {error:#}");
            }
        }
    };
    let seal = async {
        loop {
            tokio::time::sleep(SEAL_EVERY).await;
            hub.seal_finished()?;
            hub.close_due()?;
        }
    };
    let mut slasher = Sender::new(config.keys.slasher, hub.network.chain_id, FEE_CEILING);
    let enforce = async {
        let mut last = None;
        loop {
            tokio::time::sleep(poll).await;
            let (head, open) = {
                let state = hub.state.lock();
                (state.head, state.open_slashes.len())
            };
            if last.replace((head, open)) != Some((head, open))
                && let Err(error) = hub.enforce_slashes(&mut slasher, head).await
            {
                tracing::warn!("cannot enforce slashes: {error:#}");
                last = None;
            }
        }
    };
    tokio::select! {
        never = enforce => never,
        served = axum::serve(listener, routes::all(hub.clone(), config.drills)) => Ok(served?),
        failed = seal => failed,
        never = follow => never,
    }
}

impl Hub {
    async fn follow_chain(&self) -> Result<()> {
        let mut follower = self.follower.lock().await;
        let head = follower.sync().await?;
        let was_read = std::mem::replace(&mut self.state.lock().is_read, true);
        if !was_read || self.state.lock().head != head {
            self.sets.read(&self.rpc, head.timestamp).await?;
            let funded = self.funded_vaults(&follower.projects(), head).await?;
            let state = &mut *self.state.lock();
            state.funded = funded;
            (state.head, state.now, state.projects) = (head, state.now.max(head.timestamp), follower.projects());
            self.pass_on_lapsed(state)?;
            self.issue_scheduled(state)?;
        }
        self.propose_due(&mut follower, head).await
    }

    async fn funded_vaults(&self, projects: &Projects, head: Block) -> Result<HashSet<Address>> {
        let mut funded = HashSet::new();
        for (_, project) in projects.iter() {
            let in_force = project.consensus_hash(project.epoch_length.epoch_at(head.timestamp));
            let Some(signed) = in_force.map_or(Ok(None), |hash| self.manifest(hash))? else { continue };
            let address = signed.manifest.consensus.economics.vault;
            let vault = Vault::new(&self.rpc, address);
            if vault.code().await? == Code::RewardVault && vault.unreserved().await.is_ok_and(|left| !left.is_zero()) {
                funded.insert(address);
            }
        }
        Ok(funded)
    }

    /// The keys of the validators whose time this is.
    fn validators_at(&self, time: u64) -> Vec<PublicKey> {
        self.sets.lineage().serving(time).node_keys()
    }

    /// As of a fresh head.
    async fn ledger(&self) -> Result<(Block, Arc<Ledger>), ApiError> {
        let mut follower = self.follower.lock().await;
        let head = follower.sync().await.map_err(ApiError::unavailable)?;
        Ok((head, follower.ledger_at(head).await.map_err(ApiError::unavailable)?))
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
