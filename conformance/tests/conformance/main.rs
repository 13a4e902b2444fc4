//! The runner itself, and what needs its binary or its dependencies: real workers, and keystores.

mod keystore;
mod pool;
mod runner;
#[cfg(target_os = "linux")]
mod workers;

const BINARY: &str = env!("CARGO_BIN_EXE_quorate-conformance");
