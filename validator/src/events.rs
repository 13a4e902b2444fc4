//! Keeps the chain follower's events in the database.

use std::{io, sync::Arc};

use quorate_chain::{EventStore, Journal};
use quorate_storage::{
    Changes, Db, Order,
    tables::{EVENT_CURSORS, EVENTS},
};

pub struct StoredEvents(pub Arc<Db>);

impl StoredEvents {
    fn from(&self, journal: Journal, seq: u64) -> impl Iterator<Item = io::Result<(Vec<u8>, Vec<u8>)>> {
        let events = self.0.scan(EVENTS, &[journal.tag()], Some(&seq.to_be_bytes()), Order::Ascending);
        events.map(|event| event.map_err(io::Error::other))
    }
}

impl EventStore for StoredEvents {
    fn cursor(&self, journal: Journal) -> io::Result<Option<Vec<u8>>> {
        self.0.get(EVENT_CURSORS, [journal.tag()]).map_err(io::Error::other)
    }

    fn events(&self, journal: Journal, from_seq: u64, limit: usize) -> io::Result<Vec<Vec<u8>>> {
        self.from(journal, from_seq).take(limit).map(|event| Ok(event?.1)).collect()
    }

    fn write(&self, journal: Journal, from_seq: u64, events: &[Vec<u8>], cursor: &[u8]) -> io::Result<()> {
        let key = |seq: &[u8]| [&[journal.tag()], seq].concat();
        let mut changes = Changes::default();
        for stale in self.from(journal, from_seq) {
            changes.delete(EVENTS, key(&stale?.0));
        }
        for (event, seq) in events.iter().zip(from_seq..) {
            changes.put(EVENTS, key(&seq.to_be_bytes()), event);
        }
        self.0.write(changes.put(EVENT_CURSORS, [journal.tag()], cursor)).map_err(io::Error::other)
    }
}
