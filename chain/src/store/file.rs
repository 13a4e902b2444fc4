//! An event store in one file, for a command that has no database.
//!
//! The file is a stamp and then every write in order, each with its length and a checksum. A crash can only tear the
//! last write, and that one is dropped at the next start, so what is read back is always a state that was once held.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use alloy_primitives::keccak256;
use parking_lot::Mutex;
use prost::Message;

use super::{EventStore, Journal, MemoryEvents};

const MAGIC: &[u8] = b"quorate-events-";
const STAMP: &[u8] = b"quorate-events-v1\n";
const CHECKSUM_BYTES: usize = 8;

#[derive(Debug)]
pub struct FileEvents {
    memory: MemoryEvents,
    /// `None` if another process has the file, or once a write to it has failed.
    file: Mutex<Option<File>>,
}

#[derive(Message)]
struct Change {
    #[prost(uint32, tag = "1")]
    journal: u32,
    #[prost(uint64, tag = "2")]
    from_seq: u64,
    #[prost(bytes, repeated, tag = "3")]
    events: Vec<Vec<u8>>,
    #[prost(bytes, tag = "4")]
    cursor: Vec<u8>,
}

impl FileEvents {
    /// Creates the file and its folder if need be, and starts afresh on a file of another version. While another
    /// process has the file, this one starts from what is there and keeps its own writes in memory.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::load(path).map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }

    fn load(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let is_ours = match file.try_lock() {
            Ok(()) => true,
            Err(TryLockError::WouldBlock) => false,
            Err(TryLockError::Error(error)) => return Err(error),
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(&bytes) {
            return Err(io::Error::other("it is not a file of stored events\nfix: move it, or use another path"));
        }
        let memory = MemoryEvents::default();
        let intact = bytes.strip_prefix(STAMP).map(|changes| bytes.len() - apply_intact(&memory, changes).len());
        if is_ours {
            file.set_len(intact.unwrap_or(0) as u64)?;
            if intact.is_none() {
                file.write_all(STAMP)?;
            }
        }
        Ok(Self { memory, file: Mutex::new(is_ours.then_some(file)) })
    }
}

/// Returns what is left from the first damaged change on.
fn apply_intact<'a>(memory: &MemoryEvents, mut bytes: &'a [u8]) -> &'a [u8] {
    while let Some((change, rest)) = split_change(bytes)
        && let Some(journal) = Journal::ALL.into_iter().find(|journal| u32::from(journal.tag()) == change.journal)
        && memory.write(journal, change.from_seq, &change.events, &change.cursor).is_ok()
    {
        bytes = rest;
    }
    bytes
}

fn split_change(bytes: &[u8]) -> Option<(Change, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_at_checked(CHECKSUM_BYTES)?;
    let (body, rest) = rest.split_at_checked(usize::try_from(u64::from_be_bytes(*length)).ok()?)?;
    Some((Change::decode(body).ok().filter(|_| keccak256(body).starts_with(checksum))?, rest))
}

impl EventStore for FileEvents {
    fn cursor(&self, journal: Journal) -> io::Result<Option<Vec<u8>>> {
        self.memory.cursor(journal)
    }

    fn events(&self, journal: Journal, from_seq: u64, limit: usize) -> io::Result<Vec<Vec<u8>>> {
        self.memory.events(journal, from_seq, limit)
    }

    fn write(&self, journal: Journal, from_seq: u64, events: &[Vec<u8>], cursor: &[u8]) -> io::Result<()> {
        let mut slot = self.file.lock();
        // Taken out, so that nothing is appended after a write that failed halfway.
        if let Some(mut file) = slot.take() {
            let change =
                Change { journal: journal.tag().into(), from_seq, events: events.to_vec(), cursor: cursor.to_vec() };
            let body = change.encode_to_vec();
            let length = (body.len() as u64).to_be_bytes();
            file.write_all(&[&length, &keccak256(&body)[..CHECKSUM_BYTES], &body].concat())?;
            *slot = Some(file);
        }
        self.memory.write(journal, from_seq, events, cursor)
    }
}
