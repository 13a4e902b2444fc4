//! Re-executes `hive-wasm-v1` tasks, and gives the receipt that every honest miner gets, or none.
//!
//! Tasks are strangers' code on a pinned engine, so a node runs them through a [`WorkerPool`]: the wasm is parsed,
//! compiled and run only in confined processes. `docs/runtime.md` has the format, the gas rules and the limits.

mod call;
mod container;
pub mod engine;
mod error;
pub mod limits;
mod manifest;
mod module;
mod pool;
mod report;
mod slow_lane;
pub mod worker;

pub use call::{Call, Execution};
pub use error::{ExecuteError, ModuleError};
pub use limits::MAX_HBC_BYTES;
pub use module::Module;
pub use pool::WorkerPool;
pub use report::{Outcome, Report};
pub use slow_lane::{MAX_SLOW_CALLS, MAX_SLOW_CALLS_OF_MODULE};
