//! Reads lists of rounds. A page is one walk along each table, since a look-up for each row slows as the store grows.

use alloy_primitives::B256;
use anyhow::Result;
use quorate_rules::{necter::round_id::RoundId, sealed::round::RoundState};
use quorate_storage::{
    Order, StoreError,
    tables::{OUTCOMES, RECEIPT_ROUNDS},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Listings,
    shelf::{Class, Row},
};
use crate::{
    api::{
        explorer::Explorer,
        rounds::{RoundSummary, summarize},
    },
    archive::RoundEntry,
    records::from_json,
};

type Summaries<'a> = Box<dyn Iterator<Item = Result<(Vec<u8>, RoundSummary)>> + 'a>;

/// By tag.
const ENDINGS: [(RoundKind, RoundState); 4] = [
    (RoundKind::Task, RoundState::Finalized),
    (RoundKind::Exec, RoundState::Fallback),
    (RoundKind::Task, RoundState::Failed),
    (RoundKind::Exec, RoundState::Failed),
];

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RoundKind {
    Task,
    Exec,
    /// No round here is of this kind.
    Reward,
    /// Nor of this one.
    Epoch,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct RoundFilter {
    pub project_id: Option<B256>,
    pub module: Option<B256>,
    pub kind: Option<RoundKind>,
    pub state: Option<RoundState>,
}

impl RoundFilter {
    fn takes(&self, class: &Class, (kind, state): (RoundKind, RoundState)) -> bool {
        class.is_of(self.project_id, self.module)
            && self.kind.is_none_or(|wanted| wanted == kind)
            && self.state.is_none_or(|wanted| wanted == state)
    }
}

fn standing(summary: &RoundSummary) -> (RoundKind, RoundState) {
    (if matches!(summary.round_id, RoundId::Exec(_)) { RoundKind::Exec } else { RoundKind::Task }, summary.state)
}

pub fn class(summary: &RoundSummary) -> Class {
    let tag = ENDINGS.iter().position(|ending| *ending == standing(summary)).unwrap_or(ENDINGS.len());
    Class { project_id: summary.project_id, module: summary.module_address, tag: tag as u8 }
}

pub fn ending(class: &Class) -> Option<(RoundKind, RoundState)> {
    ENDINGS.get(usize::from(class.tag)).copied()
}

impl Listings {
    /// Last sealed first, or by slot if the only filter is a project. Those two lists follow the archive, and so never
    /// trail it.
    pub(in crate::api) fn rounds<'a>(
        &'a self,
        explorer: &'a impl Explorer,
        filter: &RoundFilter,
        from: Option<&'a [u8]>,
        limit: usize,
    ) -> Summaries<'a> {
        let archive = explorer.archive();
        let as_it_stands = |entry: &RoundEntry| anyhow::Ok(summarize(entry, (&explorer.progress(entry)?).into()));
        match *filter {
            RoundFilter { project_id: None, module: None, kind: None, state: None } => {
                let ended = self.rounds.stored(|_| true, from, Order::Descending);
                beside(archive.keys_newest_first(from), ended, move |key, ended| {
                    ended.map_or_else(|| as_it_stands(&archive.entry(&key)?), Ok)
                })
            }
            RoundFilter { project_id: Some(id), module: None, kind: None, state: None } => {
                let outcomes = self.db.scan(OUTCOMES, id.as_slice(), from, Order::Descending);
                beside(archive.newest_first(Some(id), from), outcomes, move |entry, outcome| {
                    outcome.map_or_else(|| as_it_stands(&entry), |stored| Ok(summarize(&entry, from_json(&stored)?)))
                })
            }
            _ => {
                let is_wanted = |class: &Class| ending(class).is_some_and(|ending| filter.takes(class, ending));
                let matches = |open: &RoundSummary| filter.takes(&class(open), standing(open));
                Box::new(self.rounds.newest_first(&is_wanted, &matches, from, limit).map(|row| Ok(row?)))
            }
        }
    }

    pub(in crate::api) fn rounds_ending_with(
        &self,
        receipt_hash: B256,
        most: usize,
    ) -> Result<Vec<RoundId>, StoreError> {
        let rows = self.db.scan(RECEIPT_ROUNDS, receipt_hash.as_slice(), None, Order::Descending);
        rows.take(most).map(|row| from_json(&row?.1)).collect()
    }
}

/// Gives `show` each of `all`, with the row of `some` that is at its position. Both descend.
fn beside<'a, A, S: 'a>(
    all: impl Iterator<Item = Row<A>> + 'a,
    some: impl Iterator<Item = Row<S>> + 'a,
    show: impl Fn(A, Option<S>) -> Result<RoundSummary> + 'a,
) -> Summaries<'a> {
    let mut some = some.peekable();
    Box::new(all.map(move |row| {
        let ((position, one), mut same) = (row?, None);
        while let Some(row) = some.next_if(|row| !matches!(row, Ok((at, _)) if *at < position)) {
            let (at, other) = row?;
            same = (at == position).then_some(other);
        }
        Ok((position, show(one, same)?))
    }))
}
