//! Quorate's protocol logic. Nothing here reads a clock, a socket or a disk, so the node and the simulator run the
//! same code.

pub mod blocks;
pub mod duties;
pub mod interfold;
pub mod necter;
pub mod odds;
pub mod quorum;
mod recent;
pub mod retention;
mod schema;
pub mod sealed;

pub use recent::Recent;

/// Monotonic local time. It paces retries and never decides what is signed.
pub type Millis = u64;
