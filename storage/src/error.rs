//! What can go wrong with a database, and how to put it right.

use std::path::PathBuf;

use quorate_proto::Malformed;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{} is in use by another process\nfix: stop that process first", .0.display())]
    Locked(PathBuf),
    #[error("{} holds `{found}`, and this release reads `{expected}`; nothing was changed", path.display())]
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
    #[error(
        "the signing log at {} has lost its newest records, so this key's last signatures are unknown\n\
         fix: check the disk, and then run `quorate history init`",
        .0.display()
    )]
    CutShort(PathBuf),
    #[error("a stored record is damaged: {0}")]
    Damaged(String),
    /// Pruning can remove a record between two reads.
    #[error("{0} is no longer stored")]
    Missing(String),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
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
