//! The running validator. It feeds inputs to the duties and performs their actions; it decides nothing itself.

mod bundles;
mod catch_up;
mod chain;
mod closes;
mod documents;
mod health;
mod interfold;
mod membership;
mod peers;
mod perform;
mod pruning;
mod rounds;
mod seals;
mod signer;
mod snapshot;
mod start;
mod twins;

use std::{collections::VecDeque, sync::Arc, time::Instant};

use alloy_primitives::B256;
pub use health::{NodeStatus, Reported};
use parking_lot::Mutex;
use quorate_chain::ChainError;
use quorate_p2p::P2p;
use quorate_proto::{Identity, Malformed, Member, Network, NoHub, evidence::Unproven};
use quorate_rules::{
    Millis,
    blocks::Block,
    duties::{Duties, Input},
};
use quorate_runtime::WorkerPool;
use quorate_storage::{Certificates, Db, StoreError};
pub use start::run;
use tokio::sync::{mpsc, watch};
pub use twins::KeyLiveElsewhere;

use crate::{
    alarms::Alarms,
    archive::Archive,
    config::Config,
    evidence::{Evidence, Locker},
    hub::{HubClient, HubError},
    metrics::{Metrics, Sender},
    secureweave::EvmSink,
    sets::Sets,
};

pub(crate) struct Node {
    pub config: Config,
    pub network: Network,
    pub network_id: B256,
    pub member: Member,
    pub identity: Identity,
    pub db: Arc<Db>,
    pub archive: Archive,
    pub certificates: Certificates,
    pub locker: Locker,
    /// `None` without a wallet.
    pub evm_sink: Option<EvmSink>,
    pub metrics: Metrics,
    pub duties: Mutex<Duties>,
    /// Changes whenever a certificate is stored.
    pub stored: watch::Sender<()>,
    /// Why the last delivery to the Hub failed, until one succeeds.
    pub delivery_problem: Mutex<Option<String>>,
    sets: Sets,
    /// As of the last head, if the endpoint says.
    finalized: Mutex<Option<Block>>,
    twins: twins::Twins,
    p2p: P2p,
    /// These two are `None` unless the network serves Necter.
    hub: Option<HubClient>,
    chain: Option<chain::Chain>,
    interfold: Option<interfold::Interfold>,
    documents: documents::Documents,
    workers: WorkerPool,
    alarms: Alarms,
    reports: Mutex<VecDeque<Reported>>,
    to_sign: signer::SigningQueue,
    /// Takes the first error, which ends the node.
    fatal: mpsc::Sender<anyhow::Error>,
    started: Instant,
}

impl Node {
    pub fn hub(&self) -> Result<&HubClient, NoHub> {
        self.hub.as_ref().ok_or(NoHub)
    }

    fn now(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    fn feed(self: &Arc<Self>, input: Input) {
        let actions = self.duties.lock().step(self.now(), input);
        for action in actions {
            if let Err(error) = self.perform(action) {
                // Later actions may rely on this one being stored.
                return self.stop(error);
            }
        }
    }

    fn stop(&self, error: anyhow::Error) {
        let _ = self.fatal.try_send(error);
    }

    /// Keeps evidence against a validator or the Hub if it holds, and says so once.
    fn accuse(&self, id: B256, evidence: &Evidence) -> anyhow::Result<()> {
        if let Some(finding) =
            tokio::task::block_in_place(|| self.locker.keep(id, evidence, &self.network, &self.lineage()))?
        {
            self.report(format!("{} {}; the evidence is {id}", finding.accused, finding.deed));
        }
        Ok(())
    }

    /// Puts a failed job into words. It counts what was malformed, and stops the node if its own disk is the cause.
    pub fn explain(&self, error: anyhow::Error) -> String {
        let text = format!("{error:#}");
        tracing::debug!("{text}");
        match (error.downcast_ref(), error.downcast_ref::<ChainError>()) {
            (Some(HubError::Malformed(_)), _) => self.metrics.malformed(Sender::Hub, 1),
            (_, Some(ChainError::Store(_))) => self.stop(error),
            _ if error.is::<Malformed>() || error.is::<Unproven>() => self.metrics.malformed(Sender::Peer, 1),
            _ if error.downcast_ref().is_some_and(|error| !matches!(error, StoreError::Missing(_))) => self.stop(error),
            _ => {}
        }
        text
    }
}
