//! The read-only HTTP API. [`explorer`] gathers Necter's routes, which the testnet's Hub serves too.

pub(crate) mod blocks;
mod bundles;
mod committees;
pub mod epochs;
pub mod events;
pub mod explorer;
mod extract;
pub mod interfold;
pub mod listings;
mod miners;
pub mod modules;
mod network;
mod node;
mod openapi;
mod overview;
mod page;
mod receipts;
mod reply;
pub mod rounds;
mod routes;
mod search;
pub mod server;
pub mod slashes;
mod staked_slashes;
pub mod tasks;
mod validator;
pub mod versions;
mod web;

pub use extract::{Path, Query};
pub use page::{Page, Paging};
pub use reply::{ApiError, Json, Reply, found, with_json_errors};
pub use routes::for_browsers;
pub(crate) use validator::routes as validator_routes;
