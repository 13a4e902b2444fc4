//! The node's view of its chain. Every answer follows a fresh, proven sync.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use quorate_chain::{ChainError, Chronicle, Follower, Health, Rpc};
use quorate_proto::{Network, NoHub};
use quorate_rules::{
    blocks::Block,
    duties::{Input, Query},
    necter::staking::Ledger,
};
use quorate_storage::Db;
use url::Url;

use super::Node;
use crate::{
    config::Config,
    events::StoredEvents,
    metrics::{Metrics, Sender},
};

/// So that an endpoint that has frozen is left well before it makes the node not ready.
pub(super) const REVIEWS_PER_STALL: u32 = 4;
const FIRST_CONTACT: Duration = Duration::from_secs(3);
/// Finality has stalled once it is this far behind in both blocks and seconds. On Ethereum it takes under 100 blocks;
/// a faster chain takes more, but no longer.
const FINALITY_STALL: (u64, u64) = (256, 3600);

pub(super) struct Chain {
    follower: tokio::sync::Mutex<Follower>,
    pub health: parking_lot::Mutex<ChainHealth>,
    pub endpoints: Health,
    is_finality_stalled: AtomicBool,
}

/// How following one chain goes.
pub(super) struct ChainHealth {
    /// Whose events are followed.
    subject: &'static str,
    head: Option<Block>,
    pub head_arrived: Instant,
    problem: Option<String>,
    /// Logs and replies dropped, as of the last sync.
    dropped: u64,
}

impl ChainHealth {
    pub fn new(subject: &'static str) -> Self {
        let problem = Some("the chain's events are still being replayed".into());
        Self { subject, head: None, head_arrived: Instant::now(), problem, dropped: 0 }
    }

    /// Takes the outcome of a sync, and says whether its head is new.
    pub fn record(&mut self, metrics: &Metrics, synced: Result<Block, String>, dropped: u64) -> bool {
        metrics.malformed(Sender::Endpoint, dropped - std::mem::replace(&mut self.dropped, dropped));
        let (subject, problem) = (self.subject, synced.as_ref().err());
        match (&self.problem, problem) {
            (before, Some(now)) if before.as_ref() != Some(now) => tracing::warn!("cannot follow {subject}: {now}"),
            (Some(_), None) => tracing::info!("{subject}'s events are replayed and checked"),
            _ => {}
        }
        self.problem = problem.cloned();
        let is_new = synced.is_ok_and(|head| self.head.replace(head) != Some(head));
        if is_new {
            self.head_arrived = Instant::now();
        }
        is_new
    }

    /// Why this chain keeps the node from being ready, if it does.
    pub fn obstacle(&self, stall: Duration) -> Option<String> {
        let age = self.head_arrived.elapsed();
        self.problem.clone().or((age > stall).then(|| format!("no new block has arrived for {} s", age.as_secs())))
    }
}

impl Chain {
    /// `None` if the network does not serve Necter.
    pub async fn new(config: &Config, network: &Network, db: Arc<Db>) -> Result<Option<Self>> {
        if network.hub.is_none() {
            return Ok(None);
        }
        let urls = config.required_rpc_urls()?;
        require_chain(urls, network.chain_id).await?;
        let mut follower = Follower::new(urls, network.into(), config.max_log_range, Arc::new(StoredEvents(db)))?;
        follower.endpoints().review_every(config.stall / REVIEWS_PER_STALL);
        Ok(Some(Self {
            endpoints: follower.endpoints().health(),
            follower: follower.into(),
            health: ChainHealth::new("the chain").into(),
            is_finality_stalled: false.into(),
        }))
    }
}

/// An endpoint that is down may come back, but if every one serves another chain the config is wrong.
pub(super) async fn require_chain(urls: &[Url], expected: u64) -> Result<(), ChainError> {
    let wrong_chain = async |url| {
        let error = Rpc::with_timeout(url, FIRST_CONTACT).ok()?.require_chain(expected).await.err();
        error.filter(|error| matches!(error, ChainError::WrongChain { .. }))
    };
    let answers = futures::future::join_all(urls.iter().map(wrong_chain)).await;
    answers.into_iter().collect::<Option<Vec<_>>>().and_then(|mut errors| errors.pop()).map_or(Ok(()), Err)
}

impl Node {
    pub(super) async fn follow_chain(self: Arc<Self>) {
        let Some(chain) = &self.chain else { return };
        tokio::spawn(self.clone().review_settlement_endpoints());
        loop {
            let failed = self.sync(chain, &mut *chain.follower.lock().await).await.is_err();
            tokio::time::sleep(self.config.poll * if failed { 3 } else { 1 }).await;
        }
    }

    /// The sink is idle for most of an epoch, and should know its best endpoint when its turn comes.
    async fn review_settlement_endpoints(self: Arc<Self>) {
        let Some(sink) = &self.evm_sink else { return };
        let interval = self.config.stall / REVIEWS_PER_STALL;
        loop {
            sink.review_endpoints(interval).await;
            tokio::time::sleep(interval).await;
        }
    }

    pub(super) async fn locate(self: Arc<Self>, query: Query) {
        let Some(chain) = &self.chain else {
            return self.feed(Input::Located { query, result: Err(NoHub.to_string()) });
        };
        // Held until the answer is in, so that no later head can overtake it.
        let mut follower = chain.follower.lock().await;
        let result = match self.sync(chain, &mut follower).await {
            Ok(()) => follower.locate(query.time).await.map_err(|error| self.explain(error.into())),
            Err(problem) => Err(problem),
        };
        self.feed(Input::Located { query, result });
    }

    pub async fn chronicle(&self) -> Result<Chronicle> {
        Ok(self.chain.as_ref().ok_or(NoHub)?.follower.lock().await.chronicle().await?)
    }

    pub(super) async fn ledger_at(&self, block: Block) -> Result<Arc<Ledger>> {
        Ok(self.chain.as_ref().ok_or(NoHub)?.follower.lock().await.ledger_at(block).await?)
    }

    async fn sync(self: &Arc<Self>, chain: &Chain, follower: &mut Follower) -> Result<(), String> {
        let with_sets = async {
            let head = follower.sync().await?;
            if chain.health.lock().head != Some(head) {
                let followed = self.follow_sets(follower.rpc(), head).await;
                if let Some(error) = followed.as_ref().err().and_then(|error| error.downcast_ref()) {
                    follower.endpoints().blame(error);
                }
                followed?;
                self.watch_finality(chain, head);
            }
            anyhow::Ok(head)
        };
        let synced = with_sets.await.map_err(|error| self.explain(error));
        let mut health = chain.health.lock();
        let dropped = follower.dropped_logs() + follower.malformed_replies();
        if health.record(&self.metrics, synced.clone(), dropped) {
            self.feed(Input::Head { head: synced?, projects: follower.projects() });
            return Ok(());
        }
        synced.map(drop)
    }

    /// Snapshots wait for confirmations and not for finality, so nothing else would show that it has stalled.
    fn watch_finality(&self, chain: &Chain, head: Block) {
        let Some(finalized) = *self.finalized.lock() else { return };
        let blocks = head.number.saturating_sub(finalized.number);
        let secs = head.timestamp.saturating_sub(finalized.timestamp);
        let is_stalled = blocks > FINALITY_STALL.0 && secs > FINALITY_STALL.1;
        if !chain.is_finality_stalled.swap(is_stalled, Ordering::Relaxed) && is_stalled {
            self.report(format!(
                "finality has stalled at block {}, {secs} s before the head: snapshots and rounds go on, but new \
                 validator sets and Interfold's committees wait",
                finalized.number
            ));
        }
    }
}
