//! Lists each epoch as it begins, and stores its summary once its receipt is attested.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::B256;
use anyhow::Result;
use quorate_proto::{
    evidence::DocumentKind,
    field,
    sealed::{Close, Document},
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::registry::{Project, Projects},
};
use quorate_storage::{
    StoreError,
    tables::{EPOCH_COUNTS, LISTING_MARKS, REWARD_RECEIPTS},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Batch, Listings,
    shelf::{Class, Row},
};
use crate::{
    api::{
        epochs::{EpochSummary, EpochView},
        events::{Event, EventType},
        explorer::Explorer,
    },
    records::{get_json, json},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EpochCounts {
    /// All that are sealed, fallback rounds among them.
    pub rounds: u64,
    pub fallback_rounds: u64,
}

/// Only the first three occur here.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EpochStatus {
    Open,
    Closed,
    Attested,
    Submitted,
    Settled,
    Released,
    Vetoed,
    Underfunded,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct EpochFilter {
    pub project_id: Option<B256>,
    pub status: Option<EpochStatus>,
}

fn place(project: &Project, epoch: ProjectEpoch) -> (Class, Vec<u8>) {
    let position = [&project.epoch_length.start(epoch.epoch).to_be_bytes()[..], epoch.project_id.as_slice()].concat();
    (Class { project_id: epoch.project_id, ..Class::default() }, position)
}

pub(super) fn counts_key(epoch: ProjectEpoch) -> Vec<u8> {
    [epoch.project_id.as_slice(), &epoch.epoch.to_be_bytes()].concat()
}

impl Listings {
    pub(in crate::api) fn epochs_matching(
        &self,
        filter: &EpochFilter,
        from: Option<&[u8]>,
        limit: usize,
    ) -> impl Iterator<Item = Row<EpochSummary>> + use<'_> {
        let wanted = filter.status.map(|status| serde_json::json!(status));
        let takes = |project_id, status: &str| {
            filter.project_id.is_none_or(|id| id == project_id) && wanted.as_ref().is_none_or(|wanted| wanted == status)
        };
        let is_wanted = |class: &Class| takes(class.project_id, "attested");
        self.epochs.newest_first(&is_wanted, &|row| takes(row.epoch.project_id, &row.status), from, limit)
    }

    pub(in crate::api) fn counts(&self, epoch: ProjectEpoch) -> Result<EpochCounts, StoreError> {
        Ok(get_json(&self.db, EPOCH_COUNTS, counts_key(epoch))?.unwrap_or_default())
    }

    pub(in crate::api) fn epoch_paid_by(&self, receipt_hash: B256) -> Result<Option<ProjectEpoch>, StoreError> {
        get_json(&self.db, REWARD_RECEIPTS, receipt_hash)
    }
}

pub struct EpochKeeper {
    /// For each project, the first epoch that has not been listed since this process started.
    next: BTreeMap<B256, u64>,
    next_close: u64,
    horizon: u64,
    /// Closed, and looked at in every step until attested.
    awaited: BTreeSet<ProjectEpoch>,
}

impl EpochKeeper {
    pub fn resume(explorer: &impl Explorer, horizon: u64) -> Result<Self> {
        // The first step looks at every epoch that is not stored, and so needs no earlier close.
        let next_close = explorer.archive().seals().next_cursor(DocumentKind::Close)?;
        Ok(Self { next: BTreeMap::new(), next_close, horizon, awaited: BTreeSet::new() })
    }

    /// `counted` are the epochs that have new rounds.
    pub fn step(
        &mut self,
        explorer: &impl Explorer,
        listings: &Listings,
        now: u64,
        counted: impl IntoIterator<Item = ProjectEpoch>,
    ) -> Result<()> {
        let (projects, seals, mut batch) = (explorer.projects(), explorer.archive().seals(), Batch::default());
        let mut due = std::mem::take(&mut self.awaited);
        due.extend(counted);
        for cursor in self.next_close..seals.next_cursor(DocumentKind::Close)? {
            let close = Close::reopen(&seals.numbered(DocumentKind::Close, cursor)?)?;
            due.insert(ProjectEpoch { project_id: field("project_id", &close.project_id)?, epoch: close.epoch });
            self.next_close = cursor + 1;
        }
        self.begin(explorer, listings, &projects, now, &mut due, &mut batch)?;
        let mut stored = Vec::new();
        for epoch in due {
            let is_kept = |project: &&Project| project.epoch_length.start(epoch.epoch) >= self.horizon;
            let Some(project) = projects.get(&epoch.project_id).filter(is_kept) else { continue };
            let Some(view) = EpochView::read(explorer, project, epoch, listings.counts(epoch)?)? else { continue };
            let (summary, (class, position)) = (view.summary(), place(project, epoch));
            if let Some(paid) = &summary.paid {
                batch.changes.put(REWARD_RECEIPTS, paid.receipt_hash, json(&epoch));
            }
            if summary.status == "attested" {
                listings.epochs.put(&mut batch.changes, class, &position, &summary);
                stored.push(position);
            } else {
                self.awaited.extend((summary.status == "closed").then_some(epoch));
                listings.epochs.show(&position, Some(summary));
            }
        }
        listings.commit(batch)?;
        stored.iter().for_each(|position| listings.epochs.show(position, None));
        Ok(())
    }

    /// Finds the epochs that have begun, and the versions that took effect with them.
    fn begin(
        &mut self,
        explorer: &impl Explorer,
        listings: &Listings,
        projects: &Projects,
        now: u64,
        due: &mut BTreeSet<ProjectEpoch>,
        batch: &mut Batch,
    ) -> Result<()> {
        for (&project_id, project) in projects.iter() {
            let since = explorer.network().validators.active_from().max(self.horizon);
            let (length, first) = (project.epoch_length, project.first_epoch(since));
            let (next, current) = (self.next.entry(project_id).or_insert(first), length.epoch_at(now));
            if *next > current {
                continue;
            }
            for epoch in
                (std::mem::replace(next, current + 1)..=current).map(|epoch| ProjectEpoch { project_id, epoch })
            {
                let (class, position) = place(project, epoch);
                due.extend(listings.epochs.get(class, &position)?.is_none().then_some(epoch));
            }
            let announced: u32 = get_json(&listings.db, LISTING_MARKS, project_id)?.unwrap_or(0);
            for version in
                project.versions.iter().filter(|one| one.version > announced && one.effective_epoch <= current)
            {
                let message =
                    Some(format!("version {} took effect in epoch {}", version.version, version.effective_epoch));
                batch.events.push(Event { message, ..Event::new(EventType::VersionActivated, project_id, now) });
                batch.changes.put(LISTING_MARKS, project_id, json(&version.version));
            }
        }
        Ok(())
    }
}
