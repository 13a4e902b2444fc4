//! Lists each round when it is sealed, and stores its summary, receipt and events when it ends.

use std::collections::BTreeMap;

use anyhow::Result;
use quorate_rules::sealed::{body::RoundBody, round::RoundState};
use quorate_storage::{
    Order,
    tables::{LISTING_MARKS, OUTCOMES, RECEIPT_ROUNDS},
};
use serde::{Deserialize, Serialize};

use super::{
    Batch, Listings,
    keeper::Tallies,
    rounds::{class, ending},
    shelf::Class,
};
use crate::{
    api::{
        events::{Event, EventType},
        explorer::{Explorer, Progress},
        rounds::{Outcome, summarize},
    },
    archive::{RoundEntry, slot_key},
    records::{get_json, json},
};

const MARK: &str = "rounds";
const ROUNDS_PER_STEP: usize = 4096;
/// A peer's certificate can still end a failed round, so each step looks at a few again.
const FAILED_PER_STEP: usize = 64;

/// Positions are those of [`crate::archive::Archive::oldest_first`].
#[derive(Default, Serialize, Deserialize)]
struct Mark {
    /// Every round before it is counted.
    next: Vec<u8>,
    /// Every round before it has ended.
    oldest_open: Vec<u8>,
}

pub struct RoundKeeper {
    next: Vec<u8>,
    open: BTreeMap<Vec<u8>, (RoundEntry, RoundState)>,
    next_failed: Option<Vec<u8>>,
}

/// One step's work on rounds.
pub struct Pass<'a, E> {
    pub explorer: &'a E,
    pub listings: &'a Listings,
    pub now: u64,
    pub batch: &'a mut Batch,
    pub tallies: &'a mut Tallies,
}

impl RoundKeeper {
    pub fn resume(explorer: &impl Explorer, listings: &Listings) -> Result<Self> {
        let Mark { next, oldest_open } = get_json(&listings.db, LISTING_MARKS, MARK)?.unwrap_or_default();
        let mut open = BTreeMap::new();
        for row in explorer.archive().oldest_first(&oldest_open) {
            let (position, entry) = row?;
            if position >= next {
                break;
            }
            if listings.db.get(OUTCOMES, slot_key(entry.slot))?.is_none() {
                let outcome = Outcome::from(&explorer.progress(&entry)?);
                listings.rounds.show(&position, Some(summarize(&entry, outcome)));
                open.insert(position, (entry, outcome.state));
            }
        }
        Ok(Self { next, open, next_failed: None })
    }

    /// Gives the positions of the rounds that have ended, and whether more rounds wait to be counted.
    pub fn step(&mut self, pass: &mut Pass<impl Explorer>) -> Result<(Vec<Vec<u8>>, bool)> {
        let (first_new, mut counted) = (self.next.clone(), 0);
        for row in pass.explorer.archive().oldest_first(&first_new).take(ROUNDS_PER_STEP) {
            let (position, entry) = row?;
            pass.tallies.sealed(&entry);
            (self.next, counted) = ([&position[..], &[0]].concat(), counted + 1);
            self.open.insert(position, (entry, RoundState::Pending));
        }
        let (is_behind, mut ended) = (counted == ROUNDS_PER_STEP, Vec::new());
        for (position, (entry, state)) in self.open.range_mut(if is_behind { first_new.clone() } else { Vec::new() }..)
        {
            let progress = pass.explorer.progress(entry)?;
            let (outcome, before) = (Outcome::from(&progress), *state);
            *state = outcome.state;
            if has_escalated(entry, before, outcome) {
                pass.announce(EventType::RoundEscalated, entry);
            }
            if matches!(outcome.state, RoundState::Finalized | RoundState::Fallback | RoundState::Failed) {
                pass.store(position, entry, &progress);
                ended.push(position.clone());
            } else if before != outcome.state || *position >= first_new {
                pass.listings.rounds.show(position, Some(summarize(entry, outcome)));
            }
        }
        ended.iter().for_each(|position| drop(self.open.remove(position)));
        if counted + ended.len() > 0 {
            let oldest_open = self.open.keys().next().unwrap_or(&self.next).clone();
            pass.batch.changes.put(LISTING_MARKS, MARK, json(&Mark { next: self.next.clone(), oldest_open }));
        }
        self.revisit_failed(pass)?;
        Ok((ended, is_behind))
    }

    fn revisit_failed(&mut self, pass: &mut Pass<impl Explorer>) -> Result<()> {
        let has_failed = |class: &Class| ending(class).is_some_and(|(_, state)| state == RoundState::Failed);
        let mut rows = pass.listings.rounds.stored(has_failed, self.next_failed.as_deref(), Order::Descending);
        for row in rows.by_ref().take(FAILED_PER_STEP) {
            let (position, failed) = row?;
            let Some(entry) = pass.explorer.archive().by_id(&failed.round_id)? else { continue };
            if let progress @ Progress::Final(_) = pass.explorer.progress(&entry)? {
                pass.listings.rounds.delete(&mut pass.batch.changes, class(&failed), &position);
                pass.store(&position, &entry, &progress);
            }
        }
        self.next_failed = rows.next().transpose()?.map(|(position, _)| position);
        Ok(())
    }
}

/// A round can be escalated and certified between two looks, and then its votes show it if they were split.
fn has_escalated(entry: &RoundEntry, before: RoundState, now: Outcome) -> bool {
    let was_split = now.record.is_some_and(|(agreeing, audited)| audited && (1..entry.votes).contains(&agreeing));
    before == RoundState::Pending && (now.state == RoundState::Escalated || was_split)
}

impl<E> Pass<'_, E> {
    fn store(&mut self, position: &[u8], entry: &RoundEntry, progress: &Progress) {
        let outcome = Outcome::from(progress);
        let (summary, changes) = (summarize(entry, outcome), &mut self.batch.changes);
        self.listings.rounds.put(changes, class(&summary), position, &summary);
        changes.put(OUTCOMES, slot_key(entry.slot), json(&outcome));
        if let (Progress::Final(body), Some(receipt_hash)) = (progress, summary.receipt_hash) {
            changes.put(RECEIPT_ROUNDS, [receipt_hash.as_slice(), position].concat(), json(&entry.round_id));
            self.tallies.finalized(entry, if let RoundBody::Committee(record) = body { Some(record) } else { None });
            self.announce(EventType::RoundFinalized, entry);
        }
    }

    fn announce(&mut self, kind: EventType, entry: &RoundEntry) {
        let (module, round_id) = (Some(entry.module_address), Some(entry.round_id));
        self.batch.events.push(Event { module, round_id, ..Event::new(kind, entry.slot.project_id, self.now) });
    }
}
