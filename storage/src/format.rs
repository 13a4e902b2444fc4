//! A database's format stamp. It is a file of its own, so that another format is refused before RocksDB, which
//! rewrites files as it opens them, has touched anything.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::Path,
};

use crate::StoreError;

const FILE: &str = "FORMAT";

#[derive(Debug, Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub version: u32,
}

impl Format {
    /// For a folder that holds no database yet. RocksDB syncs the folder when it makes one.
    pub(crate) fn stamp(self, folder: &Path) -> Result<(), StoreError> {
        // Empty if there is none, or if writing it was cut short.
        if !found(folder)?.is_empty() {
            return Ok(());
        }
        let path = folder.join(FILE);
        let write = || {
            fs::create_dir_all(folder)?;
            let mut file = File::create(&path)?;
            file.write_all(format!("{}\n", self.text()).as_bytes())?;
            file.sync_all()
        };
        write().map_err(|cause| StoreError::File { path: path.clone(), cause })
    }

    pub(crate) fn require(self, folder: &Path) -> Result<(), StoreError> {
        match found(folder)? {
            found if found == self.text() => Ok(()),
            found => {
                let found = if found.is_empty() { "no format stamp".into() } else { found };
                Err(StoreError::Format { path: folder.into(), found, expected: self.text() })
            }
        }
    }

    fn text(self) -> String {
        format!("{} version {}", self.name, self.version)
    }
}

fn found(folder: &Path) -> Result<String, StoreError> {
    Ok(String::from_utf8_lossy(&read_if_there(&folder.join(FILE))?).trim().into())
}

pub(crate) fn read_if_there(path: &Path) -> Result<Vec<u8>, StoreError> {
    match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(|cause| StoreError::File { path: path.into(), cause }),
    }
}
