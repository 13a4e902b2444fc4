//! The read-only HTTP API. [`explorer`] holds Necter's routes, which the testnet's Hub serves too.

mod bundles;
pub mod epochs;
pub mod explorer;
pub mod interfold;
mod page;
mod reply;
pub mod rounds;
mod validator;

pub use page::{Page, Paging};
pub use reply::{ApiError, Json, Path, Query, Reply, with_json_errors};
pub(crate) use validator::routes as validator_routes;
