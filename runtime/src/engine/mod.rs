//! Compiles and runs wasm in this process, with no deadline and no confinement. A node uses it only inside a worker.
//!
//! Gas is the fuel of one pinned wasmtime, so each setting here is part of the protocol unless it says otherwise.

mod analysis;
mod guest;
mod host;
mod interface;
mod limiter;
mod rewrite;

use std::{io, thread};

use serde::{Deserialize, Serialize};
use wasmtime::{Config, Engine, InstancePre};

use self::{analysis::Analysis, host::Host};
use crate::{ExecuteError, Outcome, Report, error::printable};

/// Not protocol. Far more than the logical stack can fill, even with a host frame under each guest frame.
const WASM_STACK_BYTES: usize = 32 << 20;
const HOST_STACK_BYTES: usize = 8 << 20;

/// Why the engine gives no report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// Holds the import's name.
    Stateful(String),
    Host(String),
}

impl Fault {
    fn host(error: wasmtime::Error) -> Self {
        Self::Host(format!("{error:#}"))
    }
}

impl From<Fault> for ExecuteError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Stateful(import) => Self::Stateful(printable(&import)),
            Fault::Host(cause) => Self::Host(printable(&cause)),
        }
    }
}

/// One module, compiled once for any number of calls.
pub struct Program(Compiled);

enum Compiled {
    Ready(InstancePre<Host>),
    /// Every call fails for this reason.
    Invalid(String),
}

impl Program {
    pub fn compile(wasm: &[u8]) -> Result<Self, Fault> {
        let invalid = |reason| Ok(Self(Compiled::Invalid(reason)));
        let analysis = match Analysis::of(wasm) {
            Ok(analysis) => analysis,
            Err(reason) => return invalid(reason),
        };
        if let Some(import) = interface::stateful_import(&analysis.types) {
            return Err(Fault::Stateful(import));
        }
        let rewritten = match rewrite::limit_stack(wasm, &analysis) {
            Ok(rewritten) => rewritten,
            Err(error) => return invalid(error.to_string()),
        };
        let engine = Engine::new(&config()).map_err(Fault::host)?;
        match wasmtime::Module::from_binary(&engine, &rewritten) {
            Ok(module) => host::link(&module).map(|linked| Self(Compiled::Ready(linked))).map_err(Fault::host),
            // The rewrite can push a module over a limit of the format. Any other failure may be this host's alone.
            Err(error) => match wasmtime::Module::validate(&engine, &rewritten) {
                Ok(()) => Err(Fault::host(error)),
                Err(reason) => invalid(reason.to_string()),
            },
        }
    }

    /// Runs one call in a fresh instance. The guest uses the caller's stack, so call this from [`spawn`].
    pub fn run(&self, func_id: u32, input: &[u8], gas_limit: u64) -> Result<Report, Fault> {
        match &self.0 {
            Compiled::Ready(linked) => guest::run(linked, func_id, input, gas_limit),
            Compiled::Invalid(reason) => Ok(Report::failure(Outcome::InvalidModule, reason, 0, gas_limit)),
        }
    }
}

/// Starts a thread whose stack is large enough for [`Program::run`].
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<thread::JoinHandle<T>> {
    thread::Builder::new().name("guest".into()).stack_size(WASM_STACK_BYTES + HOST_STACK_BYTES).spawn(work)
}

/// The units of logical stack that each defined function takes. `None` for an invalid module.
pub fn frame_costs(wasm: &[u8]) -> Option<Vec<u32>> {
    Some(Analysis::of(wasm).ok()?.functions.iter().map(|function| function.frame_cost).collect())
}

/// The proposals are those of [`analysis::FEATURES`].
fn config() -> Config {
    let mut config = Config::new();
    config.consume_fuel(true).cranelift_nan_canonicalization(true);
    config.wasm_relaxed_simd(false).wasm_memory64(false).wasm_multi_memory(false);
    // Not protocol. A copy-on-write memory image is a file, which a worker may not open.
    config.max_wasm_stack(WASM_STACK_BYTES).memory_init_cow(false).wasm_backtrace(false).native_unwind_info(false);
    config
}
