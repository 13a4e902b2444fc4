//! Notices a log that has lost its newest records.
//!
//! RocksDB takes a write-ahead file that was emptied or cut short for one whose last write never finished. So a file
//! beside it says how far the log has been synced. That file needs no sync of its own: an old value only says less.

use std::{fs::File, os::unix::fs::FileExt};

use crate::{Changes, Db, StoreError, format::read_if_there};

const FILE: &str = "EXTENT";

pub fn commit(db: &Db, changes: &mut Changes) -> Result<(), StoreError> {
    db.write_synced(changes)?;
    let path = db.path().join(FILE);
    let file = File::options().write(true).create(true).truncate(false).open(&path);
    file.and_then(|file| file.write_all_at(&db.writes().to_be_bytes(), 0))
        .map_err(|cause| StoreError::File { path, cause })
}

/// To be read before the database is opened, since a running node may write meanwhile.
pub fn read(folder: &std::path::Path) -> Result<u64, StoreError> {
    Ok(read_if_there(&folder.join(FILE))?.try_into().map_or(0, u64::from_be_bytes))
}
