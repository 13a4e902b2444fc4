//! The contracts and the follower on a real anvil. A loopback proxy in front of it plays the faulty provider.

mod anvil;
mod proxy;
mod synthetic;

mod dev_chain;
mod endpoints;
mod failover;
mod following;
mod intents;
mod interfold;
mod limits;
mod log_faults;
mod project_registry;
mod providers;
mod reorgs;
mod replay;
mod secrets;
mod staking;
mod validator_registry;
