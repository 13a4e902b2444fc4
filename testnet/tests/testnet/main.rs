//! Real processes: anvil, the Hub, the miners and each validator.

mod api;
mod delivery;
mod harness;
mod lifecycle;
mod malformed;
mod proxy;
mod rounds;
mod snapshots;
