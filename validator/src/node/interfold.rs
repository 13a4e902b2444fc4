//! The node's view of an Interfold deployment, which may be on a chain of its own.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use alloy_primitives::{B256, U256};
use anyhow::Result;
use quorate_chain::{
    ChainError, Health,
    interfold::{InterfoldFollower, Synced},
};
use quorate_proto::{Network, interfold::Deployment};
use quorate_rules::{
    duties::{Finalized, Input, Ruling},
    interfold::{HistoryError, claim_key, e3_id_parts},
};
use quorate_storage::{Changes, Db, tables::RULINGS};

use super::{
    Node,
    chain::{ChainHealth, REVIEWS_PER_STALL, require_chain},
};
use crate::{
    config::Config,
    events::StoredEvents,
    records::{get_json, json},
};

/// Finality moves far less often than the head.
const POLLS_APART: u32 = 3;
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Interfold {
    deployment: Deployment,
    follower: tokio::sync::Mutex<InterfoldFollower>,
    pub health: parking_lot::Mutex<ChainHealth>,
    pub endpoints: Health,
}

impl Interfold {
    /// `None` if the network file names no deployment.
    pub async fn new(config: &Config, network: &Network, db: Arc<Db>) -> Result<Option<Self>> {
        let Some(deployment) = network.interfold else { return Ok(None) };
        let urls = config.interfold_urls(network.chain_id, deployment.chain_id)?;
        require_chain(urls, deployment.chain_id).await?;
        let told = parking_lot::Mutex::new(Instant::now());
        let follower = InterfoldFollower::new(urls, deployment, config.max_log_range, Arc::new(StoredEvents(db)))?;
        let mut follower = follower.on_progress(move |progress| {
            let mut told = told.lock();
            if progress.reached < progress.last && told.elapsed() > PROGRESS_EVERY {
                *told = Instant::now();
                tracing::info!("reading Interfold's logs: block {} of {}", progress.reached, progress.last);
            }
        });
        follower.endpoints().review_every(config.stall / REVIEWS_PER_STALL);
        let endpoints = follower.endpoints().health();
        Ok(Some(Self {
            deployment,
            endpoints,
            follower: follower.into(),
            health: ChainHealth::new("Interfold").into(),
        }))
    }
}

impl Node {
    pub(super) async fn follow_interfold(self: Arc<Self>) {
        let Some(interfold) = &self.interfold else { return };
        let mut last_fed = None;
        loop {
            let (mut follower, started) = (interfold.follower.lock().await, Instant::now());
            let synced = async { Ok((follower.head().await?, follower.sync_finalized().await?)) }.await;
            // A search for missing logs reads the whole history again, so it must not run back to back.
            let was_searching = synced.as_ref().is_err_and(ChainError::is_malformed);
            let synced = synced.map_err(|error| self.explain(error.into()));
            if let Ok((_, synced)) = &synced
                && last_fed.replace(synced.finalized) != Some(synced.finalized)
            {
                self.feed(Input::Interfold(finalized(synced.clone())));
            }
            interfold.health.lock().record(&self.metrics, synced.map(|(head, _)| head), follower.dropped());
            drop(follower);
            let rest = if was_searching { 4 * started.elapsed() } else { Duration::ZERO };
            tokio::time::sleep(rest.max(self.config.poll * POLLS_APART)).await;
        }
    }

    pub(super) async fn confirm_requests(&self, e3_ids: Vec<U256>) -> Input {
        let mut results = Vec::new();
        for e3_id in e3_ids {
            results.push((e3_id, self.confirm_request(e3_id).await.map_err(|error| self.explain(error))));
        }
        Input::Confirmed(results)
    }

    async fn confirm_request(&self, e3_id: U256) -> Result<Option<Finalized>> {
        let Some(Interfold { deployment, follower, .. }) = &self.interfold else { return Ok(None) };
        let key = claim_key(deployment.chain_id, deployment.registry, e3_id);
        if self.certificates.claim(key)?.is_some() || self.ruling(e3_id)?.is_some() {
            return Ok(None);
        }
        let mut follower = follower.lock().await;
        let synced = match follower.confirm_request(e3_id).await {
            // The duty sees the same in the history, and lets the request go.
            Err(ChainError::History(HistoryError::UnknownRequest(_) | HistoryError::Unsupported)) => {
                follower.sync().await?
            }
            confirmed => confirmed?,
        };
        Ok(Some(finalized(synced)))
    }

    /// The alarm comes first: once the ruling is stored, the request is never looked at again.
    pub(super) fn rule(&self, ruling: &Ruling) -> Result<()> {
        let Ruling { e3_id, differences } = ruling;
        if !differences.is_empty() {
            self.alarms.raise(
                format!("interfold-{}", e3_id_parts((*e3_id).into()).1),
                format!(
                    "Interfold broke its rules in request {e3_id}, so we signed nothing: {}",
                    differences.join("; ")
                ),
            )?;
        }
        Ok(self.db.write(Changes::default().put(RULINGS, e3_id, json(ruling)))?)
    }

    pub fn ruling(&self, e3_id: U256) -> Result<Option<Ruling>> {
        Ok(get_json(&self.db, RULINGS, B256::from(e3_id))?)
    }
}

fn finalized(synced: Synced) -> Finalized {
    Finalized { block: synced.finalized, replay: synced.replay }
}
