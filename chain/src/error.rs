//! Why the chain could not be read. No text here holds more of a URL than its origin.

use std::io;

use alloy_primitives::Address;
use quorate_rules::interfold::HistoryError;

use crate::http::HttpError;
use crate::{MAX_ENDPOINTS, Stream};

#[derive(Debug, thiserror::Error)]
pub enum ChainError {
    #[error("no RPC endpoint is configured")]
    NoEndpoint,
    #[error("{count} RPC endpoints are configured, and the limit is {MAX_ENDPOINTS}")]
    TooManyEndpoints { count: usize },
    #[error("RPC endpoint {endpoint}: {cause}")]
    Http { endpoint: String, cause: HttpError },
    #[error("{endpoint} refused {method}: {message}")]
    Refused { endpoint: String, method: &'static str, kind: Refusal, message: String },
    #[error("{endpoint} sent a malformed reply: {reason}")]
    Malformed { endpoint: String, reason: String },
    #[error(
        "{endpoint} serves chain {served}, but the network is on chain {expected}\n\
         fix: use an endpoint of chain {expected}"
    )]
    WrongChain { endpoint: String, expected: u64, served: u64 },
    #[error(
        "{endpoint} has no {contract} contract at {address}\n\
         fix: check that address, and that the endpoint has finished syncing"
    )]
    NoContract { endpoint: String, contract: &'static str, address: Address },
    #[error("{address} is not the {contract} contract: it does not answer {view}\nfix: check that address")]
    WrongContract { contract: &'static str, address: Address, view: &'static str },
    #[error("{bonding} is not the bonding contract of the registry {registry}\nfix: check both addresses")]
    ForeignBonding { bonding: Address, registry: Address },
    #[error("{endpoint} is at block {head}, behind block {seen}")]
    Lagging { endpoint: String, head: u64, seen: u64 },
    #[error("{endpoint} does not have block {number}: it lags, or has pruned it")]
    MissingBlock { endpoint: String, number: u64 },
    #[error(
        "{endpoint} counts {expected} {stream} events, but its logs from block {from_block} on lack event {missing}\n\
         fix: use an endpoint that keeps old logs, and check the first block in the network file"
    )]
    Incomplete { endpoint: String, stream: Stream, expected: u64, missing: u64, from_block: u64 },
    #[error(
        "{endpoint} has no log of the {contract} contract's set-up from block {first_block} on: it hides old logs, \
         or the contract is older than that block\n\
         fix: use an endpoint that keeps old logs, and check the first block"
    )]
    NoEarlyLog { endpoint: String, contract: &'static str, first_block: u64 },
    #[error(
        "{endpoint} hides old logs: it leaves out those of block {block}\nfix: use an endpoint that keeps old logs"
    )]
    HidesLogs { endpoint: String, block: u64 },
    #[error(
        "logs are missing from {endpoint}, even when asked for again: {evidence}\n\
         fix: use an endpoint that keeps old logs, and check the first block"
    )]
    LogsMissing { endpoint: String, evidence: String },
    #[error(
        "{endpoint} claims a head of {head}, and has no log in blocks {from} to {to}; the next try goes on from there\n\
         fix: check that the chain has such a block, and that the first block is not far too early"
    )]
    Barren { endpoint: String, from: u64, to: u64, head: u64 },
    #[error("{endpoint} serves more Interfold logs than the {limit} that can be held")]
    TooManyLogs { endpoint: String, limit: usize },
    #[error(transparent)]
    History(#[from] HistoryError),
    #[error("{endpoint} replaced block {number} while it was being read")]
    Reorganized { endpoint: String, number: u64 },
    #[error("the {stream} events contradict each other at event {seq}, and will be fetched again: {reason}")]
    Contradiction { stream: Stream, seq: u64, reason: String },
    #[error("block {number} is not on the canonical chain")]
    NotCanonical { number: u64 },
    #[error("the events up to block {number} are not yet proven complete")]
    NotProven { number: u64 },
    #[error("the chain has no block before time {time}")]
    BeforeGenesis { time: u64 },
    #[error(
        "the stored {stream} events are of another chain or contract\n\
         fix: use the network file that they were fetched for, or a new data directory for this network"
    )]
    ForeignStore { stream: Stream },
    #[error("cannot use the stored events: {0}")]
    Store(io::Error),
}

/// What an endpoint's refusal means for the caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// Ask again later.
    RateLimited,
    /// No request of this kind will succeed: the key is wrong, or the history is pruned.
    Lasting,
    /// Anything else, which includes each provider's own way of saying "ask for less".
    Other,
}

impl ChainError {
    /// Whether an endpoint sent something undecodable or inconsistent.
    pub fn is_malformed(&self) -> bool {
        matches!(self, Self::Malformed { .. } | Self::Incomplete { .. } | Self::Contradiction { .. })
            || self.suggests_missing_logs()
    }

    /// Whether Interfold's logs should be fetched again.
    pub(crate) fn suggests_missing_logs(&self) -> bool {
        match self {
            Self::History(error) => !matches!(error, HistoryError::UnknownRequest(_) | HistoryError::Unsupported),
            _ => matches!(self, Self::NoEarlyLog { .. } | Self::LogsMissing { .. }),
        }
    }

    /// Whether a sound endpoint gives it now and then, as the chain moves under a request.
    pub(crate) fn is_passing(&self) -> bool {
        matches!(self, Self::Lagging { .. } | Self::MissingBlock { .. } | Self::Reorganized { .. })
    }

    /// Whether another endpoint might do better.
    pub(crate) fn is_of_endpoint(&self) -> bool {
        !matches!(
            self,
            Self::NotCanonical { .. }
                | Self::NotProven { .. }
                | Self::BeforeGenesis { .. }
                | Self::ForeignStore { .. }
                | Self::History(HistoryError::UnknownRequest(_) | HistoryError::Unsupported)
                | Self::Store(_)
        )
    }
}

// Not `#[from]`: that would also make it the source, and a report that prints sources would say it twice.
impl From<io::Error> for ChainError {
    fn from(error: io::Error) -> Self {
        Self::Store(error)
    }
}
