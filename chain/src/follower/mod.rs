//! Follows Staking and ProjectRegistry. Nothing leaves the follower that is not proven complete at a block.
//!
//! The modules that the crate can see know nothing of these two contracts, and follow Interfold as well.

mod boundaries;
pub(crate) mod chronicle;
pub(crate) mod history;
pub(crate) mod logs;
mod numbered;
mod proof;
pub(crate) mod ranges;
pub(crate) mod receipts;
pub(crate) mod record;
mod replay;
pub(crate) mod span;

use std::sync::Arc;

use quorate_rules::blocks::{Block, Boundary};
use quorate_rules::necter::registry::Projects;
use quorate_rules::necter::staking::Ledger;
use url::Url;

use self::boundaries::Boundaries;
use self::chronicle::{Chronicle, Index};
use self::history::{History, Prefix};
use self::proof::Proof;
use self::replay::Replay;
use crate::contracts::CountedEvents::eventCountCall;
use crate::endpoints::{Endpoints, Failover};
use crate::{ChainError, Deployment, EventStore, Rpc, Stream};

/// After this many syncs in a row that found only lower heads, the chain is taken to have become shorter.
pub(crate) const MAX_LAGGING_SYNCS: u32 = 32;

/// Its futures may be dropped at any point: what was stored by then is kept.
pub struct Follower {
    endpoints: Endpoints,
    staking: History,
    registry: History,
    proven: Option<Proven>,
    lagging_syncs: u32,
    boundaries: Boundaries,
    ledger_replay: Replay<Ledger>,
    projects_replay: Replay<Projects>,
    index_replay: Replay<Index>,
    projects: Arc<Projects>,
}

/// A head, and all the events of its chain.
#[derive(Clone, Copy)]
struct Proven {
    head: Block,
    staking: Prefix,
    registry: Prefix,
}

impl Follower {
    /// `max_log_range` is the most blocks that one `eth_getLogs` may span.
    pub fn new(
        urls: &[Url],
        deployment: Deployment,
        max_log_range: u64,
        store: Arc<dyn EventStore>,
    ) -> Result<Self, ChainError> {
        Self::with_endpoints(urls.iter().map(Rpc::new).collect::<Result<_, _>>()?, deployment, max_log_range, store)
    }

    pub fn with_endpoints(
        endpoints: Vec<Rpc>,
        deployment: Deployment,
        max_log_range: u64,
        store: Arc<dyn EventStore>,
    ) -> Result<Self, ChainError> {
        Ok(Self {
            endpoints: Endpoints::new("staking", endpoints, (&deployment).into(), max_log_range)?,
            staking: History::open(Stream::Staking, &deployment, store.clone())?,
            registry: History::open(Stream::Projects, &deployment, store)?,
            proven: None,
            lagging_syncs: 0,
            boundaries: Boundaries::default(),
            ledger_replay: Replay::default(),
            projects_replay: Replay::default(),
            index_replay: Replay::default(),
            projects: Arc::default(),
        })
    }

    pub fn endpoints(&mut self) -> &mut Endpoints {
        &mut self.endpoints
    }

    /// Follows both contracts to the head, and returns it once their events are proven complete.
    /// While the endpoints lag behind the last head, that one is returned again.
    pub async fn sync(&mut self) -> Result<Block, ChainError> {
        let landmarks = [self.staking.landmark()?, self.registry.landmark()?];
        self.endpoints.review_with(landmarks.into_iter().flatten().min_by_key(|landmark| landmark.block)).await;
        let result = self.on_any_endpoint(|follower| Box::pin(follower.sync_active())).await;
        match (result, self.standing_proof()?) {
            (Err(ChainError::Lagging { .. }), Some(proven)) => {
                self.lagging_syncs += 1;
                Ok(proven.head)
            }
            (result, _) => result.inspect(|_| self.lagging_syncs = 0),
        }
    }

    /// As of the last sync.
    pub fn projects(&self) -> Arc<Projects> {
        self.projects.clone()
    }

    /// The endpoint that answered last.
    pub fn rpc(&self) -> &Rpc {
        self.endpoints.rpc()
    }

    /// How many foreign, repeated or removed logs have been dropped.
    pub fn dropped_logs(&self) -> u64 {
        self.endpoints.dropped_logs
    }

    /// How many replies were undecodable or inconsistent, whether or not another endpoint made up for them.
    pub fn malformed_replies(&self) -> u64 {
        self.endpoints.malformed_replies
    }

    /// The highest block before `time`, and its child; `None` while the last synced head is before `time`.
    pub async fn locate(&mut self, time: u64) -> Result<Option<Boundary>, ChainError> {
        let Some(Proven { head, .. }) = self.proven.filter(|proven| proven.head.timestamp >= time) else {
            return Ok(None);
        };
        self.on_any_endpoint(|this| Box::pin(this.boundaries.locate(this.endpoints.rpc(), head, time))).await
    }

    /// Staking as it was at the end of `block`, which must be the last synced head or an ancestor of it.
    pub async fn ledger_at(&mut self, block: Block) -> Result<Arc<Ledger>, ChainError> {
        let Some(Proven { head, staking, .. }) =
            self.standing_proof()?.filter(|proven| block.number <= proven.head.number)
        else {
            return Err(ChainError::NotProven { number: block.number });
        };
        self.on_any_endpoint(|this| Box::pin(check_ancestor(this.endpoints.rpc(), block, head))).await?;
        // Events past the proof may be left from an unfinished sync of another fork.
        let events = self.staking.up_to_block(staking.len, block.number)?;
        self.ledger_replay.to(&mut self.staking, events).await.inspect_err(|error| self.endpoints.blame(error))
    }

    /// As of the last sync.
    pub async fn chronicle(&mut self) -> Result<Chronicle, ChainError> {
        let Proven { head, staking, .. } = self.standing_proof()?.ok_or(ChainError::NotProven { number: 0 })?;
        let index = self.index_replay.to(&mut self.staking, staking).await?;
        Ok(Chronicle { head, index, history: self.staking.clone(), rpc: self.endpoints.rpc().clone() })
    }

    async fn sync_active(&mut self) -> Result<Block, ChainError> {
        let rpc = self.endpoints.rpc().clone();
        let header = rpc.head_header().await?;
        let head = header.block;
        let standing = self.standing_proof()?;
        if let Some(Proven { head: last, .. }) = standing {
            if head == last {
                return Ok(head);
            }
            // An ancestor of the last head cannot be later than it; a shorter fork soon is.
            if head.number < last.number && head.timestamp <= last.timestamp && self.lagging_syncs < MAX_LAGGING_SYNCS {
                return Err(ChainError::Lagging { endpoint: rpc.origin(), head: head.number, seen: last.number });
            }
        }
        // The counts come first: by the end of a long sync, the state at this head is pruned.
        let count = |history: &History| rpc.view(history.address, eventCountCall {}, head);
        let (chain, staking, registry) =
            futures::join!(self.endpoints.confirm_chain(), count(&self.staking), count(&self.registry));
        let counts = chain.and_then(|()| Ok((staking?, registry?)))?;
        let proven = match standing {
            Some(last) if last.head.hash == header.parent_hash && counts == (last.staking.len, last.registry.len) => {
                for history in [&mut self.staking, &mut self.registry] {
                    history.append(&[], head.number.saturating_add(1))?;
                }
                Proven { head, ..last }
            }
            _ => self.prove(head, counts).await?,
        };
        self.projects = self.projects_replay.to(&mut self.registry, proven.registry).await?;
        self.proven = Some(proven);
        Ok(head)
    }

    /// The last proof, unless a rewind has since dropped some of its events.
    fn standing_proof(&self) -> Result<Option<Proven>, ChainError> {
        let Some(proven) = self.proven else { return Ok(None) };
        Ok((self.staking.starts_with(proven.staking)? && self.registry.starts_with(proven.registry)?).then_some(proven))
    }

    async fn prove(&mut self, head: Block, counts: (u64, u64)) -> Result<Proven, ChainError> {
        let endpoints = &mut self.endpoints;
        let staking = Proof::new(endpoints, &mut self.staking, head, counts.0).complete().await?;
        let registry = Proof::new(endpoints, &mut self.registry, head, counts.1).complete().await?;
        endpoints.rpc().confirm_head(head).await?;
        Ok(Proven { head, staking, registry })
    }
}

impl Failover for Follower {
    fn endpoints(&mut self) -> &mut Endpoints {
        &mut self.endpoints
    }
}

async fn check_ancestor(rpc: &Rpc, block: Block, head: Block) -> Result<(), ChainError> {
    if rpc.known_header(block.number).await?.block != block {
        return Err(ChainError::NotCanonical { number: block.number });
    }
    if !rpc.is_canonical(head.into()).await? {
        return Err(ChainError::NotProven { number: block.number });
    }
    Ok(())
}

/// Keeps long computations off the threads that serve sockets.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}
