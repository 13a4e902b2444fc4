//! Checks a validator's files, starts its tasks, and runs until it is told to stop.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use quorate_p2p::P2p;
use quorate_proto::{Network, evidence::DocumentKind};
use quorate_rules::duties::{Duties, Input, Resume, TICK};
use quorate_runtime::WorkerPool;
use quorate_storage::{Certificates, Db, SigningLog, tables};
use tokio::{
    net::TcpListener,
    sync::{mpsc, watch},
};

use super::{Node, chain::Chain, interfold::Interfold, membership::require_member, signer::SigningQueue, twins::Twins};
use crate::{
    alarms::Alarms,
    api,
    archive::Archive,
    config::{Config, http_url},
    evidence::Locker,
    files::read_json,
    hub::HubClient,
    metrics::Metrics,
    process::stop_signal,
    records::all_json,
    secureweave,
    sets::Sets,
};

pub async fn run(config: Config) -> Result<()> {
    let stop = stop_signal()?;
    quorate_limits::descriptors::raise_limit();
    let network: Network = read_json("the network file", &config.network)?;
    let network_id = network.id();
    let hub_url =
        network.hub.as_ref().map(|hub| config.hub_url.clone().map_or_else(|| http_url("hub.url", &hub.url), Ok));
    let hub_url = hub_url.transpose()?;
    let (identity, _key_lock) = crate::keys::unlock(&config)?;
    let member = identity.member();
    require_member(&config, &network, &member).await?;

    let evm_sink = if network.hub.is_some() { secureweave::EvmSink::open(&config, &network)? } else { None };
    let signing_log = SigningLog::open(&config.data_dir.signing_log(), member.bls_public_key, network_id)?;
    let db = Arc::new(Db::open_or_create(&config.data_dir.store(), tables::FORMAT)?);
    db.bind("network", network_id)?;
    let (archive, sets) = (Archive(db.clone()), Sets::open(db.clone(), &network)?);
    let resume = Resume {
        next_cursor: archive.next_cursor()?,
        open: all_json(&db, tables::OPEN_SUBMISSIONS, &[])?,
        next_close: archive.seals().next_cursor(DocumentKind::Close)?,
        open_closes: all_json(&db, tables::OPEN_CLOSES, &[])?,
        watches: all_json(&db, tables::WATCHES, &[])?,
    };
    let chain = Chain::new(&config, &network, db.clone()).await?;
    let interfold = Interfold::new(&config, &network, db.clone()).await?;
    let api_listener = TcpListener::bind(config.api_listen).await;
    let api_listener = api_listener.with_context(|| format!("cannot serve the API on {}", config.api_listen))?;
    let (p2p, peer_events) = P2p::start(&network, identity.node_key(), config.p2p_listen, &config.peers)?;

    let (to_sign, batches) = SigningQueue::new();
    let (fatal, mut failures) = mpsc::channel(1);
    let duties = Duties::new(network_id, sets.lineage().sets(), member.clone(), config.duties, resume);
    let node = Arc::new(Node {
        duties: Mutex::new(if network.hub.is_some() { duties } else { duties.without_hub() }),
        certificates: Certificates::new(db.clone())?,
        locker: Locker::new(db.clone()),
        hub: hub_url.map(|url| HubClient::new(url, &network, identity.node_key().clone())).transpose()?,
        workers: WorkerPool::of_this_program(config.worker_deadline),
        alarms: Alarms::new(&config.data_dir),
        metrics: Metrics::new(),
        stored: watch::Sender::new(()),
        documents: Default::default(),
        delivery_problem: Default::default(),
        reports: Default::default(),
        started: Instant::now(),
        config,
        network,
        network_id,
        member,
        sets,
        finalized: Default::default(),
        twins: Twins::new(),
        identity,
        db,
        archive,
        evm_sink,
        p2p,
        chain,
        interfold,
        to_sign,
        fatal,
    });
    tracing::info!(network = %node.network.name, key = %node.member.public_key, api = %api_listener.local_addr()?, "started");
    node.admit_peers(0);
    tokio::spawn(node.clone().watch_for_twins());
    tokio::spawn(node.clone().follow_chain());
    tokio::spawn(node.clone().follow_interfold());
    let (floor, floors) = watch::channel(0);
    tokio::spawn(node.clone().sign_batches(signing_log, batches, floors));
    tokio::spawn(node.clone().serve_peers(peer_events));
    tokio::spawn(node.clone().track_peers());
    tokio::spawn(tick(node.clone()));
    secureweave::start(&node);
    tokio::select! {
        () = stop => tracing::info!("stopping"),
        retired = node.retire() => retired.inspect(|()| tracing::info!("this validator is in no later set, and its last epoch is done; stopping"))?,
        pruned = tokio::spawn(node.clone().prune_daily(floor)) => pruned?.context("cannot prune")?,
        Some(error) = failures.recv() => return Err(error),
        served = api::server::serve(api_listener, api::validator_routes(node.clone()), Default::default()) => served?,
    }
    Ok(())
}

async fn tick(node: Arc<Node>) {
    loop {
        node.feed(Input::Tick);
        tokio::time::sleep(Duration::from_millis(TICK)).await;
    }
}
