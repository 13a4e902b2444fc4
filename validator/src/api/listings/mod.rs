//! The indexes behind the API's lists, so that a page costs the same however much is stored.
//!
//! One task keeps them, from what the duties have stored, and off the duties' path. They trail by a moment, and are
//! built afresh for a database that has none.

mod endings;
mod epochs;
mod keeper;
mod pruning;
mod rounds;
mod shelf;
mod slashes;
mod stats;

use std::sync::Arc;

use alloy_primitives::hex;
use axum::Extension;
pub use epochs::EpochCounts;
pub(super) use epochs::EpochFilter;
pub use keeper::Keeper;
use parking_lot::Mutex;
use quorate_storage::{
    Changes, Db, Order, StoreError,
    tables::{LISTED_EPOCHS, LISTED_EVENTS, LISTED_ROUNDS, LISTED_SLASHES, LISTING_MARKS},
};
pub(super) use rounds::RoundFilter;
pub(super) use stats::Stats;
use tokio::sync::watch;

use self::shelf::{Class, Row, Shelf};
use super::{
    epochs::EpochSummary,
    events::{Event, EventFilter, EventType},
    rounds::RoundSummary,
    slashes::Slash,
};
use crate::records::{get_json, json};

const NEXT_EVENT: &str = "events";

pub(super) type Listed = Extension<Arc<Listings>>;

pub struct Listings {
    db: Arc<Db>,
    rounds: Shelf<RoundSummary>,
    epochs: Shelf<EpochSummary>,
    slashes: Shelf<Slash>,
    events: Shelf<Event>,
    /// Held while events are numbered and written, so that none appears behind a reader's cursor.
    numbering: Mutex<()>,
    pub(super) event_added: watch::Sender<()>,
    pub(super) stats: Mutex<Stats>,
}

/// Writes that take effect together, with the events that they give rise to.
#[derive(Default)]
struct Batch {
    changes: Changes,
    events: Vec<Event>,
}

impl Listings {
    pub fn new(db: Arc<Db>) -> Self {
        Self {
            rounds: Shelf::new(&db, LISTED_ROUNDS),
            epochs: Shelf::new(&db, LISTED_EPOCHS),
            slashes: Shelf::new(&db, LISTED_SLASHES),
            events: Shelf::new(&db, LISTED_EVENTS),
            numbering: Mutex::default(),
            event_added: watch::Sender::new(()),
            stats: Mutex::default(),
            db,
        }
    }

    pub(super) fn events_matching(
        &self,
        filter: &EventFilter,
        from: Option<&[u8]>,
    ) -> impl Iterator<Item = Row<Event>> + use<'_> {
        let kind = filter.kind.as_deref().map(EventType::named);
        let is_wanted = |class: &Class| {
            class.is_of(filter.project_id, filter.module)
                && kind.is_none_or(|kind| kind.map(|kind| kind as u8) == Some(class.tag))
        };
        self.events.stored(is_wanted, from, Order::Ascending)
    }

    fn commit(&self, Batch { mut changes, events }: Batch) -> Result<(), StoreError> {
        if events.is_empty() {
            return self.db.write(&mut changes);
        }
        let _numbering = self.numbering.lock();
        let mut next: u64 = get_json(&self.db, LISTING_MARKS, NEXT_EVENT)?.unwrap_or(0);
        for event in events {
            let class =
                Class { project_id: event.project_id, module: event.module.unwrap_or_default(), tag: event.kind as u8 };
            let position = next.to_be_bytes();
            self.events.put(&mut changes, class, &position, &Event { id: hex::encode(position), ..event });
            next += 1;
        }
        self.db.write(changes.put(LISTING_MARKS, NEXT_EVENT, json(&next)))?;
        self.event_added.send_replace(());
        Ok(())
    }
}
