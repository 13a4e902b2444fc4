//! Necter's rules, byte for byte. `docs/necter.md` says which are proven by its vectors and which are our reading.

pub mod amount;
pub mod audit;
pub mod binding;
pub mod canon;
pub mod consensus;
pub mod eligibility;
pub mod epoch;
pub mod evidence;
pub mod execution;
pub mod finality;
mod invalid;
pub mod keys;
pub mod leader;
pub mod manifest;
pub mod params;
pub mod pause;
pub mod project;
pub mod receipt;
pub mod registry;
pub mod reputation;
pub mod request;
pub mod rewards;
pub mod roster;
pub mod round_id;
pub mod snapshot;
pub mod sortition;
pub mod staking;
pub mod tally;
pub mod task;
pub mod units;
pub mod vote;

pub use invalid::{Code, Invalid};
