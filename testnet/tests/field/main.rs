//! What goes wrong around a validator in the field, on real processes. `docs/field-failures.md` lists every case.

#[allow(dead_code, reason = "shared with other test programs")]
#[path = "../operating/endpoint.rs"]
mod endpoint;
#[allow(dead_code, reason = "shared with other test programs")]
#[path = "../testnet/harness.rs"]
mod harness;

mod data;
mod endpoints;
mod host;
mod node;
mod portable;
mod provider;
