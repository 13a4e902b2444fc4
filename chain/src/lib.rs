//! Follows an EVM chain through endpoints that may lag, drop logs or reorganize, and proves each replay complete.
//!
//! [`Follower`] is the way in. `docs/contracts.md` describes the contracts and the proof, and `docs/endpoints.md`
//! the ranking of endpoints and the limits.

mod account;
pub mod announce;
pub mod contracts;
pub mod decode;
mod deployment;
pub mod dev;
mod endpoints;
mod error;
mod follower;
pub mod founding;
pub mod http;
pub mod intent;
pub mod interfold;
mod rpc;
pub mod sets;
pub mod settlement;
mod store;

pub use account::{Account, SendError};
pub use deployment::{Deployment, Stream};
pub use endpoints::{Condition, EndpointHealth, Endpoints, Health, MAX_ENDPOINTS};
pub use error::{ChainError, Refusal};
pub use follower::Follower;
pub use follower::chronicle::{Career, Chronicle, Index, Logged};
pub use rpc::{Rpc, Secrets};
pub use store::{EventStore, FileEvents, Journal, MemoryEvents};
