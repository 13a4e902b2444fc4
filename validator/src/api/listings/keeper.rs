//! The task that keeps the listings.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{finality::Finality, params::PARAMS, units::Earnings},
};
use quorate_storage::{StoreError, tables::EPOCH_COUNTS};
use tokio::task::block_in_place;

use super::{
    Batch, EpochCounts, Listings,
    endings::{Pass, RoundKeeper},
    epochs::{EpochKeeper, counts_key},
    stats::{Activity, Figures, minute},
};
use crate::{
    api::{explorer::Explorer, miners::chronicle},
    archive::RoundEntry,
    records::json,
};

const SHORTEST_REST: Duration = Duration::from_millis(20);
/// Not every change is signalled.
const LONGEST_REST: Duration = Duration::from_millis(250);
const AFTER_FAILURE: Duration = Duration::from_secs(5);

/// After an error it is out of step with the database, and must be made anew.
pub struct Keeper {
    rounds: RoundKeeper,
    epochs: EpochKeeper,
    /// The lists hold nothing from before this time.
    horizon: u64,
}

/// What one step adds to the stored counts.
#[derive(Default)]
pub(super) struct Tallies {
    epochs: BTreeMap<ProjectEpoch, EpochCounts>,
    minutes: BTreeMap<u64, Activity>,
}

impl Tallies {
    pub fn sealed(&mut self, entry: &RoundEntry) {
        let counts = self.epochs.entry(entry.slot.into()).or_default();
        counts.rounds += 1;
        counts.fallback_rounds += u64::from(entry.is_fallback());
        self.minutes.entry(minute(entry.issued_at)).or_default().rounds += 1;
    }

    pub fn finalized(&mut self, entry: &RoundEntry, record: Option<&Finality>) {
        let (activity, mut earnings) = (self.minutes.entry(minute(entry.issued_at)).or_default(), Earnings::default());
        record.into_iter().for_each(|record| earnings.add(record, PARAMS.gas_per_unit));
        activity.finalized += 1;
        activity.units = earnings.capped(0, 0).iter().fold(activity.units, |sum, row| sum.saturating_add(row.units));
    }
}

impl Keeper {
    pub fn resume(explorer: &impl Explorer, listings: &Listings) -> Result<Self> {
        let horizon = explorer.archive().horizon()?;
        listings.prune(&explorer.projects(), horizon)?;
        let (rounds, epochs) = (RoundKeeper::resume(explorer, listings)?, EpochKeeper::resume(explorer, horizon)?);
        Ok(Self { rounds, epochs, horizon })
    }

    /// Does a bounded amount of work at chain time `now`, and says whether more is waiting.
    pub fn step(&mut self, explorer: &impl Explorer, listings: &Listings, now: u64) -> Result<bool> {
        if explorer.archive().horizon()? != self.horizon {
            *self = Self::resume(explorer, listings)?;
        }
        let (mut batch, mut tallies) = (Batch::default(), Tallies::default());
        let (ended, is_behind) =
            self.rounds.step(&mut Pass { explorer, listings, now, batch: &mut batch, tallies: &mut tallies })?;
        for (&epoch, more) in &tallies.epochs {
            let EpochCounts { rounds, fallback_rounds } = listings.counts(epoch)?;
            let sum =
                EpochCounts { rounds: rounds + more.rounds, fallback_rounds: fallback_rounds + more.fallback_rounds };
            batch.changes.put(EPOCH_COUNTS, counts_key(epoch), json(&sum));
        }
        for (&minute, &more) in &tallies.minutes {
            listings.add_activity(&mut batch.changes, minute, more)?;
        }
        listings.commit(batch)?;
        ended.iter().for_each(|position| listings.rounds.show(position, None));
        self.epochs.step(explorer, listings, now, tallies.epochs.into_keys())?;
        let stated_at = listings.stats.lock().figures.as_ref().map(|figures| figures.updated_at);
        if stated_at != Some(now) || !tallies.minutes.is_empty() {
            let (projects_listed, validators) =
                (explorer.projects().iter().count(), explorer.lineage().serving(now).members().len());
            let last_day = listings.last_day(now)?;
            listings.stats.lock().figures = Some(Figures { projects_listed, validators, last_day, updated_at: now });
        }
        Ok(is_behind)
    }
}

impl Listings {
    /// Runs for ever, on at most a fifth of a core, or half of one while it has a backlog.
    pub async fn keep(self: Arc<Self>, explorer: Arc<impl Explorer>) {
        let (mut keeper, mut changes, mut summed_at) = (None, explorer.changes(), None);
        loop {
            let _ = tokio::time::timeout(LONGEST_REST, changes.changed()).await;
            let Some(head) = explorer.head() else { continue };
            let started = Instant::now();
            let stepped = block_in_place(|| {
                let mut resumed = keeper.take().map_or_else(|| Keeper::resume(&*explorer, &self), Ok)?;
                let is_behind = resumed.step(&*explorer, &self, head.timestamp)?;
                keeper = Some(resumed);
                anyhow::Ok(is_behind)
            });
            let rest = match stepped {
                Ok(true) => {
                    changes.mark_changed();
                    started.elapsed()
                }
                Ok(false) => SHORTEST_REST.max(4 * started.elapsed()),
                Err(error) if matches!(error.downcast_ref(), Some(StoreError::Missing(_))) => LONGEST_REST,
                Err(error) => {
                    tracing::warn!("cannot keep the API's lists: {error:#}");
                    AFTER_FAILURE
                }
            };
            if summed_at != Some(head)
                && let Ok(chronicle) = chronicle(&*explorer).await
            {
                block_in_place(|| self.count_collateral(&chronicle.index.ledger));
                summed_at = Some(head);
            }
            tokio::time::sleep(rest).await;
        }
    }
}
