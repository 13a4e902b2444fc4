//! A deployment's history. It only records; each question is answered from the record, as of any moment in it.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, B256, U256};

use super::{
    Change, Entropy, Event, Finalization, HistoryError, Moment, Pool, RequestChange, Revert, Sortition, Status, Terms,
    Threshold, audit::Audit, e3_id_parts, ledger::Ledger, terms::Entry, timeline::When,
};

#[derive(Debug, Clone)]
pub struct Replay {
    chain_id: u64,
    last: Option<Moment>,
    ledger: Ledger,
    requests: BTreeMap<U256, Request>,
    /// Ids in the order of their first logs.
    order: Vec<U256>,
    providers: BTreeSet<Address>,
    /// The blocks that seed a request, with `None` until the hash is given.
    entropy_blocks: BTreeMap<u64, Option<B256>>,
}

#[derive(Debug, Clone)]
struct Request {
    earlier_requests: usize,
    entries: Vec<Entry>,
}

impl Replay {
    pub fn new(chain_id: u64) -> Self {
        Self {
            chain_id,
            last: None,
            ledger: Ledger::default(),
            requests: BTreeMap::new(),
            order: Vec::new(),
            providers: BTreeSet::new(),
            entropy_blocks: BTreeMap::new(),
        }
    }

    /// Takes every event since the deployment, in order. An error changes nothing.
    pub fn apply(&mut self, event: Event) -> Result<(), HistoryError> {
        let Event { at, transaction, emitter, change } = event;
        if let Some(last) = self.last.filter(|&last| !follows(last, at)) {
            return Err(HistoryError::OutOfOrder { last, found: at });
        }
        self.last = Some(at);
        match change {
            Change::Setting(setting) => self.ledger.set(at, setting),
            Change::Operator(operator, change) => self.ledger.update(at, operator, change),
            Change::Request(e3_id, change) => self.record(e3_id, Entry { at, transaction, emitter, change }),
        }
        Ok(())
    }

    fn record(&mut self, e3_id: U256, entry: Entry) {
        match entry.change {
            // Anyone can emit this log, and a provider may serve other registries.
            RequestChange::RandomnessFulfilled { .. }
                if !self.providers.contains(&entry.emitter) || !self.requests.contains_key(&e3_id) =>
            {
                return;
            }
            RequestChange::RandomnessRequested { provider, .. } => _ = self.providers.insert(provider),
            RequestChange::BlockHashRequested { entropy_block, .. } => {
                self.entropy_blocks.entry(entropy_block).or_default();
            }
            RequestChange::BreakerTripped => self.ledger.degraded.write(entry.at, true),
            _ => {}
        }
        let request = self.requests.entry(e3_id).or_insert_with(|| {
            self.order.push(e3_id);
            Request { earlier_requests: self.order.len() - 1, entries: Vec::new() }
        });
        request.entries.push(entry);
    }

    /// The blocks up to `head` that seed a request, and whose hashes [`Self::learn_block_hash`] has yet to get.
    pub fn missing_block_hashes(&self, head: u64) -> Vec<u64> {
        self.entropy_blocks.range(..=head).filter(|(_, hash)| hash.is_none()).map(|(&number, _)| number).collect()
    }

    /// May come before or after the events that need it.
    pub fn learn_block_hash(&mut self, number: u64, hash: B256) {
        self.entropy_blocks.insert(number, Some(hash));
    }

    /// Every provider that a request has named. Their `RandomnessFulfilled` logs belong to the history.
    pub fn providers(&self) -> &BTreeSet<Address> {
        &self.providers
    }

    /// Oldest first.
    pub fn requests(&self) -> &[U256] {
        &self.order
    }

    /// Rebuilds a request from its logs up to `now`, which should be the end of a block. Costs one pass over the
    /// operators, and one score for each submitted ticket.
    pub fn sortition(&self, e3_id: U256, now: Moment) -> Result<Sortition, HistoryError> {
        let request = self.requests.get(&e3_id).ok_or(HistoryError::UnknownRequest(e3_id))?;
        let entries = &request.entries[..request.entries.partition_point(|entry| entry.at <= now)];
        if entries.is_empty() {
            return Err(HistoryError::UnknownRequest(e3_id));
        }
        let terms = Terms::read(self.chain_id, e3_id, entries, &self.ledger)?;
        let (counter, seen) = (e3_id_parts(e3_id).1, request.earlier_requests);
        if counter > seen as u128 {
            return Err(HistoryError::EarlierRequestsMissing { counter, seen });
        }
        let entropy_hash = match terms.entropy {
            Entropy::BlockHash { block, .. } if now.block > block => {
                Some(self.entropy_blocks.get(&block).copied().flatten().ok_or(HistoryError::BlockHashMissing(block))?)
            }
            _ => None,
        };
        Ok(Audit::new(&self.ledger, terms, entropy_hash).run(entries, now))
    }

    /// The registry's answer to `submitTicket` at `now`.
    pub fn submit_ticket(&self, e3_id: U256, operator: Address, ticket: U256, now: Moment) -> Answer<()> {
        self.call(e3_id, now, |sortition| sortition.check_ticket(&self.ledger, operator, ticket).map(drop))
    }

    /// The registry's answer to `finalizeCommittee` at `now`.
    pub fn finalize_committee(&self, e3_id: U256, now: Moment) -> Answer<Finalization> {
        self.call(e3_id, now, Sortition::finalization)
    }

    fn call<T>(&self, e3_id: U256, now: Moment, call: impl FnOnce(&Sortition) -> Result<T, Revert>) -> Answer<T> {
        match self.sortition(e3_id, now) {
            Err(HistoryError::UnknownRequest(_)) => Ok(Err(Revert::CommitteeNotRequested)),
            sortition => Ok(call(&sortition?)),
        }
    }

    /// Whether a request has timed out on the current provider. It blocks nothing.
    pub fn randomness_degraded(&self, now: Moment) -> bool {
        self.ledger.degraded.get(When::At(now)) == Some(true)
    }

    pub fn ticket_price(&self, now: Moment) -> Result<U256, HistoryError> {
        match self.ledger.ticket_price.get(When::At(now)) {
            None => Err(HistoryError::NeverSet("ticket price")),
            Some(U256::ZERO) => Err(HistoryError::Zero("ticket price")),
            Some(price) => Ok(price),
        }
    }

    /// By Interfold's `committeeSize`.
    pub fn thresholds(&self, now: Moment) -> BTreeMap<u8, Threshold> {
        let sizes = self.ledger.thresholds.iter();
        sizes.filter_map(|(&size, timeline)| Some((size, timeline.get(When::At(now))?))).collect()
    }

    /// Every operator that any log has named.
    pub fn operators(&self) -> impl Iterator<Item = Address> {
        self.ledger.operators()
    }

    pub fn status(&self, operator: Address, time: u64) -> Status {
        self.ledger.status(operator, time)
    }

    pub fn identity_required(&self, time: u64) -> bool {
        self.ledger.identity_required(time)
    }

    /// Those who could submit to a request made in the second after `now`.
    pub fn next_pool(&self, now: Moment) -> Result<Pool, HistoryError> {
        let mut pool = self.ledger.pool(now.timestamp, self.ticket_price(now)?);
        pool.entrants.retain(|entrant| self.ledger.may_submit(entrant.operator, now));
        Ok(pool)
    }
}

/// A contract's answer, if the history is good enough to give one.
pub type Answer<T> = Result<Result<T, Revert>, HistoryError>;

fn follows(last: Moment, next: Moment) -> bool {
    if next.block == last.block {
        next.log_index > last.log_index && next.timestamp == last.timestamp
    } else {
        next.block > last.block && next.timestamp >= last.timestamp
    }
}
