//! The verifier, the vault and the settler on a real anvil.

#[allow(dead_code, reason = "the `chain` tests use the rest")]
#[path = "../chain/anvil.rs"]
mod anvil;
mod payer;
mod world;

mod bad_vaults;
mod differential;
mod gas;
mod handovers;
mod sending;
mod turns;
mod vault;
