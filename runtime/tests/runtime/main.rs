//! The engine and the module format, in process. Real workers need a binary, so `conformance/tests` runs the pool.

mod container;
mod gas;
mod guests;
mod host;
mod manifest;
mod mutation;
#[cfg(target_os = "linux")]
mod sandbox;
mod validation;
