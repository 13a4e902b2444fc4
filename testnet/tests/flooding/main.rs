//! Floods a validator of a real network, which must go on signing within bounded memory and descriptors.

#[allow(dead_code, reason = "shared with other test programs")]
#[path = "../testnet/harness.rs"]
mod harness;
#[allow(dead_code, reason = "shared with other test programs")]
#[path = "../../../p2p/tests/p2p/raw.rs"]
mod raw;

mod members;
mod strangers;
mod target;
