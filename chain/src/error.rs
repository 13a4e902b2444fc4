//! Why the chain could not be read. No text here holds more of a URL than its origin.

use std::io;

use alloy_primitives::Address;

use crate::Stream;
use crate::http::HttpError;

#[derive(Debug, thiserror::Error)]
pub enum ChainError {
    #[error("no RPC endpoint is configured")]
    NoEndpoint,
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
        "{endpoint} has no {stream} contract at {address}\n\
         fix: check the network file, and that the endpoint has finished syncing"
    )]
    NoContract { endpoint: String, stream: Stream, address: Address },
    #[error("{endpoint} is at block {head}, behind block {seen}")]
    Lagging { endpoint: String, head: u64, seen: u64 },
    #[error("{endpoint} does not have block {number}: it lags, or has pruned it")]
    MissingBlock { endpoint: String, number: u64 },
    #[error(
        "{endpoint} counts {expected} {stream} events, but its logs from block {from_block} on lack event {missing}\n\
         fix: use an endpoint that keeps old logs, and check the first block in the network file"
    )]
    Incomplete { endpoint: String, stream: Stream, expected: u64, missing: u64, from_block: u64 },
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
    }

    /// Whether another endpoint might do better.
    pub(crate) fn is_of_endpoint(&self) -> bool {
        !matches!(
            self,
            Self::NotCanonical { .. }
                | Self::NotProven { .. }
                | Self::BeforeGenesis { .. }
                | Self::ForeignStore { .. }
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
