//! Follows an Interfold deployment.
//!
//! Its events are not numbered, so no count can prove a replay complete. Each answer is instead checked against the
//! contracts' views and the blocks' receipts, as far as the question needs. What is found missing is fetched again,
//! and if it does not come, the answer is an error.

mod checked;
mod history;
mod log;
mod receipts;
mod scan;
mod seeds;
mod views;

use std::sync::Arc;

use alloy_primitives::U256;
use futures::{StreamExt, TryStreamExt, stream};
use quorate_rules::blocks::Block;
use quorate_rules::interfold::{HistoryError, Moment, Replay, Sortition};
use url::Url;

use self::history::History;
use self::views::Views;
use super::decode::Deployment;
use crate::endpoints::{Endpoints, Failover, Identity};
use crate::follower::logs::{LOOKUPS_IN_FLIGHT, RECENT_BLOCKS};
use crate::{ChainError, EventStore, Rpc};

/// How far before the cursor each search for a missing log starts.
const LOOKBACKS: [u64; 2] = [RECENT_BLOCKS, u64::MAX];
const TRIES_UNDER_REORGS: u32 = 3;
/// One repaired log can bring more blocks into question, as a response does by moving the deadline.
const RECEIPT_PASSES: usize = 4;
/// The whole history is held in memory, since a question may be about any moment of it.
const MAX_LOGS: usize = 2_000_000;

/// Its futures may be dropped at any point: what was stored by then is kept.
pub struct InterfoldFollower {
    endpoints: Endpoints,
    history: History,
    on_progress: Box<dyn Fn(Progress) + Send + Sync>,
    kinds_checked: bool,
    last: Option<Synced>,
    max_logs: usize,
    /// Answers in a row that found every endpoint below the finalized block.
    lagging_answers: u32,
    /// The blocks before this one have all been searched a second time.
    searched_again: u64,
}

/// A deployment's history up to `head`.
#[derive(Debug, Clone)]
pub struct Synced {
    pub head: Block,
    pub finalized: Block,
    pub replay: Arc<Replay>,
}

impl Synced {
    pub fn now(&self) -> Moment {
        Moment::end_of(self.head)
    }

    /// No reorg will change the history up to this moment.
    pub fn finality(&self) -> Moment {
        Moment::end_of(self.finalized)
    }
}

/// A search for logs from block `first` to block `last`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub first: u64,
    pub reached: u64,
    pub last: u64,
    /// Held in all.
    pub logs: usize,
}

#[derive(Clone, Copy)]
enum Question {
    Requests,
    Request(U256),
    Pool,
}

impl InterfoldFollower {
    /// `max_log_range` is the most blocks that one `eth_getLogs` may span.
    pub fn new(
        urls: &[Url],
        deployment: Deployment,
        max_log_range: u64,
        store: Arc<dyn EventStore>,
    ) -> Result<Self, ChainError> {
        let Deployment { chain_id, interfold, registry, bonding, .. } = deployment;
        let contracts = vec![("Interfold", interfold), ("ciphernode registry", registry), ("bonding", bonding)];
        let rpcs = urls.iter().map(Rpc::new).collect::<Result<_, _>>()?;
        Ok(Self {
            endpoints: Endpoints::new("interfold", rpcs, Identity { chain_id, contracts }, max_log_range)?,
            history: History::open(deployment, store)?,
            on_progress: Box::new(drop),
            kinds_checked: false,
            last: None,
            max_logs: MAX_LOGS,
            lagging_answers: 0,
            searched_again: 0,
        })
    }

    /// `report` is called after each range of blocks.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Box::new(report), ..self }
    }

    /// A history of more logs is an error.
    pub fn holding_at_most(self, max_logs: usize) -> Self {
        Self { max_logs, ..self }
    }

    pub fn endpoints(&mut self) -> &mut Endpoints {
        &mut self.endpoints
    }

    /// Follows to the head. No request is missing from the result, and none is shown as open that is not. Before
    /// relying on a request's verdict, call [`Self::confirm_request`].
    pub async fn sync(&mut self) -> Result<Synced, ChainError> {
        self.answer(Question::Requests).await
    }

    /// The same, but it looks no further while the finalized block stays as it was.
    pub async fn sync_finalized(&mut self) -> Result<Synced, ChainError> {
        self.review().await;
        let finalized = self.on_any_endpoint(|this| Box::pin(this.endpoints.rpc().finalized())).await?;
        match &self.last {
            Some(last) if last.finalized == finalized => Ok(last.clone()),
            _ => self.sync().await,
        }
    }

    /// As the endpoint has it now, with nothing fetched or checked.
    pub async fn head(&mut self) -> Result<Block, ChainError> {
        self.review().await;
        self.on_any_endpoint(|this| Box::pin(this.endpoints.rpc().head())).await
    }

    /// Syncs, and shows that no log is missing that the verdict of this request rests on.
    pub async fn confirm_request(&mut self, e3_id: U256) -> Result<Synced, ChainError> {
        self.answer(Question::Request(e3_id)).await
    }

    /// Syncs, and checks the operators as they were one second before the head.
    pub async fn confirm_pool(&mut self) -> Result<Synced, ChainError> {
        self.answer(Question::Pool).await
    }

    /// How many foreign, repeated or removed logs, and undecodable or inconsistent replies, have been dropped.
    pub fn dropped(&self) -> u64 {
        self.endpoints.dropped_logs + self.endpoints.malformed_replies
    }

    async fn review(&mut self) {
        self.endpoints.review_with(self.history.landmark()).await;
    }

    async fn answer(&mut self, question: Question) -> Result<Synced, ChainError> {
        self.review().await;
        let mut tries = 1;
        loop {
            match self.on_any_endpoint(|this| Box::pin(this.answer_with_repairs(question))).await {
                Err(ChainError::Reorganized { .. }) if tries < TRIES_UNDER_REORGS => tries += 1,
                result => {
                    let is_lagging = matches!(result, Err(ChainError::Lagging { .. }));
                    self.lagging_answers = if is_lagging { self.lagging_answers.saturating_add(1) } else { 0 };
                    return result;
                }
            }
        }
    }

    async fn answer_with_repairs(&mut self, question: Question) -> Result<Synced, ChainError> {
        if !self.kinds_checked {
            views::check_kinds(self.endpoints.rpc(), self.history.deployment).await?;
            self.kinds_checked = true;
        }
        let mut lookbacks = LOOKBACKS.into_iter();
        loop {
            let result = self.check(question).await;
            let is_in_doubt = match (&result, question) {
                (Err(error), _) => error.suggests_missing_logs(),
                // A few settings have no view, so a difference stands only once the history has been read twice.
                (Ok(synced), Question::Request(e3_id)) => {
                    let Sortition { differences, terms, .. } = sortition(synced, e3_id)?;
                    !differences.is_empty() && self.searched_again <= terms.at.block
                }
                (Ok(_), _) => false,
            };
            match (lookbacks.next(), self.history.finalized) {
                (Some(lookback), Some(finalized)) if is_in_doubt => self.search_again(lookback, finalized).await?,
                _ => return result,
            }
        }
    }

    async fn search_again(&mut self, lookback: u64, finalized: Block) -> Result<(), ChainError> {
        self.last = None;
        let first_block = self.history.deployment.first_block;
        let first = self.history.next_block().saturating_sub(lookback).max(first_block);
        self.search(first, finalized).await?;
        if first == first_block {
            self.searched_again = self.history.next_block();
        }
        Ok(())
    }

    async fn check(&mut self, question: Question) -> Result<Synced, ChainError> {
        let rpc = &self.endpoints.rpc().clone();
        let head = rpc.head().await?;
        let standing = self.last.take().filter(|last| last.head == head);
        let is_checked = standing.is_some();
        let mut synced = match standing {
            Some(last) => last,
            None => self.advance().await?,
        };
        if let Question::Request(e3_id) = question {
            self.read_receipts(rpc, &mut synced, e3_id).await?;
        }
        if !is_checked {
            self.check_requests(rpc, &synced).await?;
        }
        self.last = Some(synced.clone());
        let views = Views { rpc, history: &self.history, synced: &synced };
        match question {
            Question::Requests => {}
            Question::Request(e3_id) => views.check_request(&sortition(&synced, e3_id)?).await?,
            Question::Pool => {
                let newest = synced.replay.requests().last().and_then(|&id| sortition(&synced, id).ok());
                let with_owners = newest.is_some_and(|newest| newest.terms.capped);
                views.check_pool(synced.head.timestamp.saturating_sub(1), synced.head.number, with_owners).await?;
            }
        }
        Ok(synced)
    }

    async fn check_requests(&mut self, rpc: &Rpc, synced: &Synced) -> Result<(), ChainError> {
        let views = Views { rpc, history: &self.history, synced };
        views.check_deployment().await?;
        // One that cannot be rebuilt fails when it is asked for, and holds up no other.
        let unchecked = self.history.checked.rest(synced.replay.requests());
        let unchecked: Vec<Sortition> = unchecked.filter_map(|id| sortition(synced, id).ok()).collect();
        let checks: Vec<_> = unchecked.iter().map(|sortition| views.check_stage(sortition)).collect();
        stream::iter(checks).buffered(LOOKUPS_IN_FLIGHT).try_collect::<()>().await?;
        let is_decided =
            |sortition: &&Sortition| sortition.decided_at.is_some_and(|at| at.block <= synced.finalized.number);
        let decided = unchecked.iter().filter(is_decided).map(|sortition| sortition.terms.e3_id).collect();
        self.history.checked.add(synced.replay.requests(), &decided);
        Ok(self.history.store_before(0)?)
    }

    async fn read_receipts(&mut self, rpc: &Rpc, synced: &mut Synced, e3_id: U256) -> Result<(), ChainError> {
        for _ in 0..RECEIPT_PASSES {
            let known = sortition(synced, e3_id).ok();
            let logs = receipts::around_request(rpc, &self.history, e3_id, known.as_ref(), synced.head).await?;
            if !self.history.merge(logs) {
                return Ok(());
            }
            tracing::warn!(endpoint = %rpc.origin(), "receipts hold logs that eth_getLogs left out");
            self.history.store_before(0)?;
            synced.replay = self.replay(rpc, synced.head).await?;
        }
        Err(rpc.malformed("its receipts change each time that they are read"))
    }

    fn rewind(&mut self, finalized: Option<Block>) -> Result<(), ChainError> {
        (self.last, self.searched_again) = (None, 0);
        Ok(self.history.rewind(finalized)?)
    }
}

fn sortition(synced: &Synced, e3_id: U256) -> Result<Sortition, HistoryError> {
    synced.replay.sortition(e3_id, synced.now())
}

impl Failover for InterfoldFollower {
    fn endpoints(&mut self) -> &mut Endpoints {
        &mut self.endpoints
    }
}
