//! A local Quorate network. anvil, the Hub, the miners and each validator are processes that share only sockets.

pub mod ciphernodes;
pub mod cli;
pub mod client;
mod clock;
mod developer;
mod drill;
pub mod drive;
mod feed;
mod genesis;
pub mod hub;
pub mod keys;
pub mod layout;
pub mod miners;
mod processes;
pub mod relay;
pub mod sample;
mod story;
mod testnet;

pub use testnet::{Owner, Size, Testnet};
