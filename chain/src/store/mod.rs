//! Where the follower keeps events. The store sees only bytes.

mod file;

use std::collections::HashMap;
use std::io;

use parking_lot::Mutex;

pub use self::file::FileEvents;
use crate::Stream;

/// One sequence of events in a store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Journal {
    Numbered(Stream),
    /// The logs of all of Interfold's contracts.
    Interfold,
    /// The hashes of the blocks that seed Interfold's requests.
    Seeds,
}

impl Journal {
    const ALL: [Self; 4] =
        [Self::Numbered(Stream::Staking), Self::Numbered(Stream::Projects), Self::Interfold, Self::Seeds];

    /// Names the journal on disk.
    pub fn tag(self) -> u8 {
        match self {
            Self::Numbered(Stream::Staking) => 0,
            Self::Numbered(Stream::Projects) => 1,
            Self::Interfold => 2,
            Self::Seeds => 3,
        }
    }
}

impl From<Stream> for Journal {
    fn from(stream: Stream) -> Self {
        Self::Numbered(stream)
    }
}

pub trait EventStore: Send + Sync {
    /// The cursor of the last `write`.
    fn cursor(&self, journal: Journal) -> io::Result<Option<Vec<u8>>>;

    /// Up to `limit` events in order, starting with number `from_seq`.
    fn events(&self, journal: Journal, from_seq: u64, limit: usize) -> io::Result<Vec<Vec<u8>>>;

    /// Atomically drops every event from `from_seq` on, stores `events` there, and stores `cursor`.
    fn write(&self, journal: Journal, from_seq: u64, events: &[Vec<u8>], cursor: &[u8]) -> io::Result<()>;
}

/// For a process that can afford to fetch everything again when it starts.
#[derive(Debug, Default)]
pub struct MemoryEvents(Mutex<HashMap<Journal, Stored>>);

#[derive(Debug, Default)]
struct Stored {
    cursor: Vec<u8>,
    events: Vec<Vec<u8>>,
}

impl EventStore for MemoryEvents {
    fn cursor(&self, journal: Journal) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.lock().get(&journal).map(|stored| stored.cursor.clone()))
    }

    fn events(&self, journal: Journal, from_seq: u64, limit: usize) -> io::Result<Vec<Vec<u8>>> {
        let from = usize::try_from(from_seq).map_err(io::Error::other)?;
        let journals = self.0.lock();
        let events = journals.get(&journal).and_then(|stored| stored.events.get(from..)).unwrap_or_default();
        Ok(events.iter().take(limit).cloned().collect())
    }

    fn write(&self, journal: Journal, from_seq: u64, events: &[Vec<u8>], cursor: &[u8]) -> io::Result<()> {
        let from = usize::try_from(from_seq).map_err(io::Error::other)?;
        let mut journals = self.0.lock();
        let stored = journals.entry(journal).or_default();
        if from > stored.events.len() {
            return Err(io::Error::other(format!("a write at event {from_seq} would leave a gap")));
        }
        stored.events.truncate(from);
        stored.events.extend_from_slice(events);
        stored.cursor = cursor.to_vec();
        Ok(())
    }
}
