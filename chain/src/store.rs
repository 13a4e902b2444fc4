//! Where the follower keeps events. The store sees only bytes.

use std::collections::HashMap;
use std::io;

use parking_lot::Mutex;

use crate::Stream;

pub trait EventStore: Send + Sync {
    /// The cursor of the last `write`.
    fn cursor(&self, stream: Stream) -> io::Result<Option<Vec<u8>>>;

    /// Up to `limit` events in order, starting with number `from_seq`.
    fn events(&self, stream: Stream, from_seq: u64, limit: usize) -> io::Result<Vec<Vec<u8>>>;

    /// Atomically drops every event from `from_seq` on, stores `events` there, and stores `cursor`.
    fn write(&self, stream: Stream, from_seq: u64, events: &[Vec<u8>], cursor: &[u8]) -> io::Result<()>;
}

/// For a process that can afford to fetch everything again when it starts.
#[derive(Debug, Default)]
pub struct MemoryEvents(Mutex<HashMap<Stream, Stored>>);

#[derive(Debug, Default)]
struct Stored {
    cursor: Vec<u8>,
    events: Vec<Vec<u8>>,
}

impl EventStore for MemoryEvents {
    fn cursor(&self, stream: Stream) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.lock().get(&stream).map(|stored| stored.cursor.clone()))
    }

    fn events(&self, stream: Stream, from_seq: u64, limit: usize) -> io::Result<Vec<Vec<u8>>> {
        let from = usize::try_from(from_seq).map_err(io::Error::other)?;
        let streams = self.0.lock();
        let events = streams.get(&stream).and_then(|stored| stored.events.get(from..)).unwrap_or_default();
        Ok(events.iter().take(limit).cloned().collect())
    }

    fn write(&self, stream: Stream, from_seq: u64, events: &[Vec<u8>], cursor: &[u8]) -> io::Result<()> {
        let from = usize::try_from(from_seq).map_err(io::Error::other)?;
        let mut streams = self.0.lock();
        let stored = streams.entry(stream).or_default();
        if from > stored.events.len() {
            return Err(io::Error::other(format!("a write at event {from_seq} would leave a gap")));
        }
        stored.events.truncate(from);
        stored.events.extend_from_slice(events);
        stored.cursor = cursor.to_vec();
        Ok(())
    }
}
