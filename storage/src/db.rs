//! A RocksDB database with a format stamp, whose tables are key prefixes.

use std::{path::Path, sync::LazyLock};

use rocksdb::{Cache, DBRecoveryMode, IteratorMode, Options, ReadOptions, WriteBatch, WriteOptions};

use crate::{Format, StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Table(pub u8);

const STAMPS: Table = Table(0);
/// A long run of deletions is written in parts of this size.
const PART_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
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
        if !Self::exists(path) {
            format.stamp(path)?;
        }
        Self::open_engine(path, format, true)
    }

    pub fn open(path: &Path, format: Format) -> Result<Self, StoreError> {
        Self::open_engine(path, format, false)
    }

    /// As it is now. It takes no lock, so another process may have it open.
    pub fn open_read_only(path: &Path, format: Format) -> Result<Self, StoreError> {
        format.require(path)?;
        let engine = rocksdb::DB::open_for_read_only(&engine_options(false), path, false);
        engine.map(Self).map_err(|cause| StoreError::Engine { path: path.into(), cause })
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

    /// Keeps a long run of deletions, which need not take effect together, from filling memory.
    pub fn write_if_large(&self, changes: &mut Changes) -> Result<(), StoreError> {
        if changes.0.size_in_bytes() < PART_BYTES { Ok(()) } else { self.write(changes) }
    }

    /// Deletes the keys under `prefix` that sort before `end`, which is without the prefix.
    pub fn delete_before(&self, table: Table, prefix: &[u8], end: &[u8]) -> Result<(), StoreError> {
        let mut changes = Changes::default();
        for row in self.scan(table, prefix, None, Order::Ascending) {
            let (key, _) = row?;
            if key.as_slice() >= end {
                break;
            }
            self.write_if_large(changes.delete(table, [prefix, &key].concat()))?;
        }
        self.write(&mut changes)
    }

    /// Moves recent writes out of memory. That starts the compaction which gives back the room of deleted records.
    pub fn reclaim(&self) -> Result<(), StoreError> {
        self.0.flush().map_err(|cause| self.failed(cause))
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// Counts every put and delete in the life of the database.
    pub(crate) fn writes(&self) -> u64 {
        self.0.latest_sequence_number()
    }

    fn open_engine(path: &Path, format: Format, create: bool) -> Result<Self, StoreError> {
        format.require(path)?;
        rocksdb::DB::open(&engine_options(create), path).map(Self).map_err(|cause| {
            match cause.as_ref().contains("/LOCK") {
                true if !cause.as_ref().contains("While open") => StoreError::Locked(path.into()),
                _ => StoreError::Engine { path: path.into(), cause },
            }
        })
    }

    fn stamp(&self, key: &[u8]) -> Result<Option<String>, StoreError> {
        Ok(self.get(STAMPS, key)?.map(|stamp| String::from_utf8_lossy(&stamp).into()))
    }

    fn failed(&self, cause: rocksdb::Error) -> StoreError {
        StoreError::Engine { path: self.0.path().into(), cause }
    }
}

fn engine_options(create: bool) -> Options {
    let mut options = Options::default();
    options.create_if_missing(create);
    // The default mode would drop everything after a damaged record and say nothing.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    options.set_track_and_verify_wals_in_manifest(true);
    options.set_max_open_files(quorate_limits::descriptors::database_files() as i32);
    // By default those are spread over 64 shards, and files in one shard keep closing each other.
    options.set_table_cache_num_shard_bits(0);
    options.set_log_level(rocksdb::LogLevel::Warn);
    options.set_keep_log_file_num(2);
    options.set_max_log_file_size(256 << 10);
    options.set_max_total_wal_size(32 << 20);
    options.set_write_buffer_size(16 << 20);
    // Snapshots and modules are large and never change, so compaction should not copy them.
    options.set_enable_blob_files(true);
    options.set_min_blob_size(256 << 10);
    options.set_enable_blob_gc(true);
    // Otherwise a quiet database would hold what was pruned until enough new data had come to compact it.
    options.add_compact_on_deletion_collector_factory(128, 64, 0.1);
    options.set_max_manifest_file_size(64 << 10);
    let mut blocks = rocksdb::BlockBasedOptions::default();
    // Blocks of compacted files stay until a cache is full, so in time any cache is. The kernel caches the files too.
    static CACHE: LazyLock<Cache> = LazyLock::new(|| Cache::new_lru_cache(8 << 20));
    blocks.set_block_cache(&CACHE);
    blocks.set_bloom_filter(10.0, false);
    options.set_block_based_table_factory(&blocks);
    options
}

pub(crate) fn counter(bytes: &[u8]) -> Result<u64, StoreError> {
    Ok(u64::from_be_bytes(quorate_proto::field("counter", bytes)?.0))
}
