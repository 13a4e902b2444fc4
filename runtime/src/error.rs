//! Why a module or a call has no receipt. A call that fails still has one: see [`crate::Outcome`].

use std::time::Duration;

use alloy_primitives::B256;

use crate::limits::{MAX_GAS_LIMIT, MAX_INPUT_BYTES};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ModuleError {
    #[error("{part} is over its limit of {limit} bytes")]
    TooLarge { part: &'static str, limit: usize },
    #[error("the .hbc file is not a sound ZIP archive: {0}")]
    Archive(String),
    #[error("the .hbc file holds {0:?}, and may hold only manifest.json and module.wasm")]
    ExtraEntry(String),
    #[error("the .hbc file holds {0} twice")]
    RepeatedEntry(&'static str),
    #[error("the .hbc file has no {0}")]
    MissingEntry(&'static str),
    #[error("manifest.json is invalid: {0}")]
    Manifest(String),
    #[error("manifest.json gives the address {stated}, but the module's is {computed}")]
    Address { stated: B256, computed: B256 },
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ExecuteError {
    #[error("the module has no function {0:?}")]
    UnknownFunction(String),
    #[error("the gas limit {0} is outside 1..{MAX_GAS_LIMIT}")]
    GasLimit(u64),
    #[error("the input has {0} bytes, and the limit is {MAX_INPUT_BYTES}")]
    InputTooLarge(usize),
    #[error("the module imports {0}, so it is stateful and cannot be a committee's worker")]
    Stateful(String),
    #[error("the task was still running at its deadline of {0:?}")]
    Deadline(Duration),
    /// The task never ran, so it cannot be to blame.
    #[error("cannot start a worker from {0}")]
    Start(String),
    #[error("the worker process failed: {0}")]
    Worker(String),
    /// The host ran out of memory or native stack, which another host may not.
    #[error("this host could not run the task: {0}")]
    Host(String),
}

impl ExecuteError {
    /// Whether the request is at fault, so that trying again can never help. Otherwise this node is.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::UnknownFunction(_) | Self::GasLimit(_) | Self::InputTooLarge(_) | Self::Stateful(_) => true,
            Self::Deadline(_) | Self::Start(_) | Self::Worker(_) | Self::Host(_) => false,
        }
    }
}

/// Makes text that a stranger chose fit for one line of a log.
pub(crate) fn printable(text: &str) -> String {
    const MAX_BYTES: usize = 1024;
    text[..text.floor_char_boundary(MAX_BYTES)].replace(char::is_control, " ")
}
