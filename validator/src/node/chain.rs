//! The node's view of its chain. Every answer follows a fresh, proven sync.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use quorate_chain::{ChainError, Follower, Rpc};
use quorate_proto::Network;
use quorate_rules::{
    blocks::Block,
    duties::{Input, Query},
    necter::staking::Ledger,
};
use quorate_storage::Db;

use super::Node;
use crate::{config::Config, events::StoredEvents, metrics::Sender};

const FIRST_CONTACT: Duration = Duration::from_secs(3);

pub(super) struct Chain {
    follower: tokio::sync::Mutex<Follower>,
    pub health: parking_lot::Mutex<ChainHealth>,
}

pub(super) struct ChainHealth {
    head: Option<Block>,
    pub head_arrived: Instant,
    pub problem: Option<String>,
    /// Logs and replies dropped, as of the last sync.
    dropped: u64,
}

impl Chain {
    /// An endpoint that is down may come back, but if every one serves another chain the config is wrong.
    pub async fn new(config: &Config, network: &Network, db: Arc<Db>) -> Result<Self> {
        let wrong_chain = async |url| {
            let served = Rpc::with_timeout(url, FIRST_CONTACT).ok()?.chain_id().await.ok()?;
            let endpoint = quorate_chain::http::origin(url);
            (served != network.chain_id).then_some(ChainError::WrongChain {
                endpoint,
                expected: network.chain_id,
                served,
            })
        };
        let answers = futures::future::join_all(config.rpc_urls.iter().map(wrong_chain)).await;
        if let Some(error) = answers.into_iter().collect::<Option<Vec<_>>>().and_then(|mut errors| errors.pop()) {
            return Err(error.into());
        }
        let follower =
            Follower::new(&config.rpc_urls, network.into(), config.max_log_range, Arc::new(StoredEvents(db)))?;
        let problem = Some("the chain's events are still being replayed".into());
        let health = ChainHealth { head: None, head_arrived: Instant::now(), problem, dropped: 0 };
        Ok(Self { follower: follower.into(), health: health.into() })
    }
}

impl Node {
    pub(super) async fn follow_chain(self: Arc<Self>) {
        loop {
            let failed = self.sync(&mut *self.chain.follower.lock().await).await.is_err();
            tokio::time::sleep(self.config.poll * if failed { 3 } else { 1 }).await;
        }
    }

    pub(super) async fn locate(self: Arc<Self>, query: Query) {
        // Held until the answer is in, so that no later head can overtake it.
        let mut follower = self.chain.follower.lock().await;
        let result = match self.sync(&mut follower).await {
            Ok(()) => follower.locate(query.time).await.map_err(|error| self.explain(error.into())),
            Err(problem) => Err(problem),
        };
        self.feed(Input::Located { query, result });
    }

    pub(super) async fn ledger_at(&self, block: Block) -> Result<Arc<Ledger>> {
        Ok(self.chain.follower.lock().await.ledger_at(block).await?)
    }

    async fn sync(self: &Arc<Self>, follower: &mut Follower) -> Result<(), String> {
        let synced = follower.sync().await.map_err(|error| self.explain(error.into()));
        let mut health = self.chain.health.lock();
        let dropped_before =
            std::mem::replace(&mut health.dropped, follower.dropped_logs() + follower.malformed_replies());
        self.metrics.malformed(Sender::Endpoint, health.dropped - dropped_before);
        let problem = synced.as_ref().err().cloned();
        match (&health.problem, &problem) {
            (before, Some(now)) if before.as_ref() != Some(now) => tracing::warn!("cannot follow the chain: {now}"),
            (Some(_), None) => tracing::info!("the chain's events are replayed and proven complete"),
            _ => {}
        }
        if let Ok(head) = synced
            && health.head != Some(head)
        {
            (health.head, health.head_arrived) = (Some(head), Instant::now());
            self.feed(Input::Head { head, projects: follower.projects() });
        }
        health.problem = problem;
        synced.map(drop)
    }
}
