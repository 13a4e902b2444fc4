//! A RocksDB database with a format stamp, whose tables are key prefixes.

use std::path::{Path, PathBuf};

use quorate_proto::Malformed;
use rocksdb::{DBRecoveryMode, IteratorMode, Options, ReadOptions, WriteBatch, WriteOptions};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Table(pub u8);

const STAMPS: Table = Table(0);
const FORMAT_KEY: &[u8] = b"format";

#[derive(Debug, Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub version: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{} is in use by another process\nfix: stop that process first", .0.display())]
    Locked(PathBuf),
    #[error("{} holds `{found}`, and this release reads `{expected}`", path.display())]
    Format { path: PathBuf, found: String, expected: String },
    #[error("{} belongs to {what} {stored}, not {given}\nfix: use that {what}, or another data_dir", path.display())]
    Mismatch { path: PathBuf, what: &'static str, stored: String, given: String },
    #[error(
        "there is no signing log at {}, so this key's past signatures are unknown\n\
         fix: check data_dir and that its volume is mounted; on a new machine use `quorate history import`, and if \
         the log is lost for good, `quorate history init`",
        .0.display()
    )]
    NoSigningLog(PathBuf),
    #[error(
        "the signing log at {} was exported for another machine, and signs no more\n\
         fix: run the key there; to bring it back, use `quorate history export` there and `quorate history import` here",
        .0.display()
    )]
    MovedAway(PathBuf),
    #[error("a stored record is damaged: {0}")]
    Damaged(String),
    #[error("the database at {} failed: {cause}", path.display())]
    Engine { path: PathBuf, cause: rocksdb::Error },
}

impl From<Malformed> for StoreError {
    fn from(error: Malformed) -> Self {
        Self::Damaged(error.0)
    }
}

impl From<prost::DecodeError> for StoreError {
    fn from(error: prost::DecodeError) -> Self {
        Self::Damaged(error.to_string())
    }
}

pub struct Db(rocksdb::DB);

/// Writes that take effect together or not at all.
#[derive(Default)]
pub struct Changes(WriteBatch);

impl Table {
    fn key(self, key: &[u8]) -> Vec<u8> {
        [&[self.0], key].concat()
    }
}

impl Changes {
    pub fn put(&mut self, table: Table, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> &mut Self {
        self.0.put(table.key(key.as_ref()), value);
        self
    }

    pub fn delete(&mut self, table: Table, key: impl AsRef<[u8]>) -> &mut Self {
        self.0.delete(table.key(key.as_ref()));
        self
    }

    pub fn clear(&mut self, table: Table) -> &mut Self {
        self.0.delete_range([table.0], [table.0 + 1]);
        self
    }
}

impl Db {
    pub fn open_or_create(path: &Path, format: Format) -> Result<Self, StoreError> {
        let db = Self::open_engine(path, true)?;
        // Empty only if it is new, or if its creation was cut short.
        if db.0.iterator(IteratorMode::Start).next().is_none() {
            db.write_synced(Changes::default().put(STAMPS, FORMAT_KEY, format.stamp()))?;
        }
        db.require(format)
    }

    pub fn open(path: &Path, format: Format) -> Result<Self, StoreError> {
        Self::open_engine(path, false)?.require(format)
    }

    /// As it is now. It takes no lock, so another process may have it open.
    pub fn open_read_only(path: &Path, format: Format) -> Result<Self, StoreError> {
        let engine = rocksdb::DB::open_for_read_only(&engine_options(false), path, false);
        Self(engine.map_err(|cause| StoreError::Engine { path: path.into(), cause })?).require(format)
    }

    /// RocksDB makes the folder even when told to create no database, so opening cannot be the test.
    pub fn exists(path: &Path) -> bool {
        // A folder that cannot be searched must not pass for an absent one.
        path.join("CURRENT").try_exists().unwrap_or(true)
    }

    /// Ties the database to `given` the first time, and refuses any other value from then on.
    pub fn bind(&self, what: &'static str, given: impl ToString) -> Result<(), StoreError> {
        let given = given.to_string();
        if self.is_bound(what, &given)? {
            Ok(())
        } else {
            self.write_synced(Changes::default().put(STAMPS, what, given))
        }
    }

    /// An error if it is tied to another value.
    pub fn is_bound(&self, what: &'static str, given: impl ToString) -> Result<bool, StoreError> {
        let given = given.to_string();
        match self.stamp(what.as_bytes())? {
            Some(stored) if stored != given => {
                Err(StoreError::Mismatch { path: self.0.path().into(), what, stored, given })
            }
            stored => Ok(stored.is_some()),
        }
    }

    pub fn get(&self, table: Table, key: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>, StoreError> {
        self.0.get(table.key(key.as_ref())).map_err(|cause| self.failed(cause))
    }

    pub fn put(&self, table: Table, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<(), StoreError> {
        self.write(Changes::default().put(table, key, value))
    }

    /// Survives the process being killed, but not always a power cut.
    pub fn write(&self, changes: &mut Changes) -> Result<(), StoreError> {
        self.0.write(std::mem::take(&mut changes.0)).map_err(|cause| self.failed(cause))
    }

    /// Returns once these and all earlier writes are on disk.
    pub fn write_synced(&self, changes: &mut Changes) -> Result<(), StoreError> {
        let mut options = WriteOptions::default();
        options.set_sync(true);
        self.0.write_opt(std::mem::take(&mut changes.0), &options).map_err(|cause| self.failed(cause))
    }

    /// The keys under `prefix`, without it, and their values. `from` is inclusive, and is without the prefix too.
    pub fn scan<'a>(
        &'a self,
        table: Table,
        prefix: &[u8],
        from: Option<&[u8]>,
        order: Order,
    ) -> impl Iterator<Item = Result<(Vec<u8>, Vec<u8>), StoreError>> + use<'a> {
        let prefix = table.key(prefix);
        let mut options = ReadOptions::default();
        options.set_iterate_range(rocksdb::PrefixRange(prefix.as_slice()));
        let from = from.map(|from| [&prefix, from].concat());
        let mode = match (&from, order) {
            (None, Order::Ascending) => IteratorMode::Start,
            (None, Order::Descending) => IteratorMode::End,
            (Some(key), Order::Ascending) => IteratorMode::From(key, rocksdb::Direction::Forward),
            (Some(key), Order::Descending) => IteratorMode::From(key, rocksdb::Direction::Reverse),
        };
        self.0.iterator_opt(mode, options).map(move |item| {
            let (key, value) = item.map_err(|cause| self.failed(cause))?;
            Ok((key[prefix.len()..].to_vec(), value.into_vec()))
        })
    }

    /// One past the highest key of a table whose keys are big-endian counters.
    pub fn next_counter(&self, table: Table) -> Result<u64, StoreError> {
        let Some((last, _)) = self.scan(table, &[], None, Order::Descending).next().transpose()? else { return Ok(0) };
        Ok(counter(&last)? + 1)
    }

    fn open_engine(path: &Path, create: bool) -> Result<Self, StoreError> {
        rocksdb::DB::open(&engine_options(create), path).map(Self).map_err(|cause| {
            match cause.as_ref().contains("/LOCK") {
                true if !cause.as_ref().contains("While open") => StoreError::Locked(path.into()),
                _ => StoreError::Engine { path: path.into(), cause },
            }
        })
    }

    fn require(self, format: Format) -> Result<Self, StoreError> {
        let (found, expected) = (self.stamp(FORMAT_KEY)?.unwrap_or("no format stamp".into()), format.stamp());
        if found == expected {
            Ok(self)
        } else {
            Err(StoreError::Format { path: self.0.path().into(), found, expected })
        }
    }

    fn stamp(&self, key: &[u8]) -> Result<Option<String>, StoreError> {
        Ok(self.get(STAMPS, key)?.map(|stamp| String::from_utf8_lossy(&stamp).into()))
    }

    fn failed(&self, cause: rocksdb::Error) -> StoreError {
        StoreError::Engine { path: self.0.path().into(), cause }
    }
}

impl Format {
    fn stamp(self) -> String {
        format!("{} version {}", self.name, self.version)
    }
}

fn engine_options(create: bool) -> Options {
    let mut options = Options::default();
    options.create_if_missing(create);
    // The default mode would drop everything after a damaged record and say nothing.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    options.set_track_and_verify_wals_in_manifest(true);
    options.set_max_open_files(192);
    // By default those are spread over 64 shards, and files in one shard keep closing each other.
    options.set_table_cache_num_shard_bits(0);
    options.set_keep_log_file_num(2);
    options.set_max_log_file_size(1 << 20);
    options.set_max_total_wal_size(32 << 20);
    options.set_write_buffer_size(16 << 20);
    // Snapshots and modules are large and never change, so compaction should not copy them.
    options.set_enable_blob_files(true);
    options.set_min_blob_size(256 << 10);
    let mut blocks = rocksdb::BlockBasedOptions::default();
    blocks.set_bloom_filter(10.0, false);
    options.set_block_based_table_factory(&blocks);
    options
}

pub(crate) fn counter(bytes: &[u8]) -> Result<u64, StoreError> {
    Ok(u64::from_be_bytes(quorate_proto::field("counter", bytes)?.0))
}
