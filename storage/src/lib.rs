//! What a validator keeps on disk. Claims' bodies are bytes here, so a new kind of claim changes nothing.

mod certificates;
mod db;
mod error;
mod format;
pub mod keystore;
mod signing_log;
pub mod tables;

pub use certificates::{Certificates, Lane, OutboxEntry};
pub use db::{Changes, Db, Order, Table};
pub use error::StoreError;
pub use format::Format;
pub use signing_log::{History, LogTransfer, Merged, Move, Refusal, SigningLog, Standing, Subject};
