//! Deploys a network's contracts, and checks a deployment against its network file.

mod code;
mod deployer;
mod inspect;
mod record;

pub use code::{Contract, vault_code};
pub(crate) use code::{creation_code, verifier_code};
pub use deployer::{DeployError, Deployer};
pub use inspect::{Finding, inspect, require_chain};
pub use record::{Charter, Contracts, Record, Verifier};
