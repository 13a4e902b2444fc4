//! Why a history gives no answer. None of these says that the contracts did wrong: that is a `Difference`.

use alloy_primitives::U256;

use super::Moment;

const WHOLE_HISTORY: &str = "fix: check the contract addresses and the first block, and use an endpoint that serves \
                             every log since the deployment";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HistoryError {
    #[error(
        "log {} of block {} (time {}) cannot follow log {} of block {} (time {})\nfix: use another endpoint",
        found.log_index, found.block, found.timestamp, last.log_index, last.block, last.timestamp
    )]
    OutOfOrder { last: Moment, found: Moment },
    #[error("no request has the id {0:#x}")]
    UnknownRequest(U256),
    #[error("the registry logged no request for this E3\n{WHOLE_HISTORY}")]
    NoRegistryLog,
    #[error("the Interfold contract logged no E3Requested in this request's transaction\n{WHOLE_HISTORY}")]
    NoInterfoldLog,
    #[error("this is request number {counter}, but the logs hold only {seen} before it\n{WHOLE_HISTORY}")]
    EarlierRequestsMissing { counter: u128, seen: usize },
    #[error("no log sets the {0}\n{WHOLE_HISTORY}")]
    NeverSet(&'static str),
    #[error("the logs set the {0} to zero, which no request can use\n{WHOLE_HISTORY}")]
    Zero(&'static str),
    #[error("a request needs {seats} active operators, but the logs show {active} at its snapshot\n{WHOLE_HISTORY}")]
    TooFewActive { active: usize, seats: u32 },
    #[error("this request predates block-hash seeds, and is not supported")]
    Unsupported,
    #[error("the seed needs the hash of block {0}, which was not read")]
    BlockHashMissing(u64),
}
