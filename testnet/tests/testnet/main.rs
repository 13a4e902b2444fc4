//! Real processes: anvil, the Hub, the miners and each validator.

mod api;
mod closes;
mod delivery;
mod evidence;
mod harness;
mod interfold;
mod lifecycle;
mod malformed;
mod membership;
mod projects;
mod proxy;
mod rounds;
mod settlement;
mod slashes;
mod snapshots;
