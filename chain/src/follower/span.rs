//! How much to ask of an endpoint at once. Providers cap blocks, logs, bytes or time, each in words of its own, so
//! no wording is parsed: the span halves on any such failure and grows back while requests succeed.

use crate::http::HttpError;
use crate::{ChainError, Refusal};

const MAX_IN_FLIGHT: usize = 8;
const SUCCESSES_BEFORE_GROWTH: usize = 16;
/// A span that gave more logs than this would, if doubled, pass the usual cap of 10,000.
const MAX_LOGS_FOR_GROWTH: usize = 5000;
/// Time-outs are slow to learn from, so each shrinks the span by more, and a few in a row mean a dead endpoint.
const SHRINK_ON_TIMEOUT: u64 = 8;
const MAX_TIMEOUTS: u32 = 3;

pub(crate) struct Span {
    blocks: u64,
    ceiling: u64,
    /// Since the last failure.
    successes: usize,
    /// Since the last success.
    timeouts: u32,
}

impl Span {
    pub fn new(ceiling: u64) -> Self {
        let ceiling = ceiling.max(1);
        Self { blocks: ceiling, ceiling, successes: 0, timeouts: 0 }
    }

    pub fn blocks(&self) -> u64 {
        self.blocks
    }

    /// One at first, so that a span that is too wide costs one request.
    pub fn in_flight(&self) -> usize {
        self.successes.saturating_add(1).min(MAX_IN_FLIGHT)
    }

    pub fn succeeded(&mut self, blocks: u64, logs: usize) {
        self.timeouts = 0;
        // A shorter range says nothing about the limit.
        if blocks < self.blocks {
            return;
        }
        self.successes = self.successes.saturating_add(1);
        if self.successes.is_multiple_of(SUCCESSES_BEFORE_GROWTH) && logs <= MAX_LOGS_FOR_GROWTH {
            self.blocks = self.blocks.saturating_mul(2).min(self.ceiling);
        }
    }

    /// Shrinks below `blocks`, or hands the error back if asking for less cannot help.
    pub fn failed(&mut self, blocks: u64, error: ChainError) -> Result<(), ChainError> {
        self.successes = 0;
        let divisor = match error {
            _ if blocks == 1 => return Err(error),
            ChainError::Refused { kind: Refusal::Other, method: "eth_getLogs", .. }
            | ChainError::Http { cause: HttpError::TooLarge { .. }, .. } => 2,
            ChainError::Http { cause: HttpError::TimedOut, .. } if self.timeouts + 1 < MAX_TIMEOUTS => {
                self.timeouts += 1;
                SHRINK_ON_TIMEOUT
            }
            _ => {
                self.timeouts = 0;
                return Err(error);
            }
        };
        self.blocks = (blocks / divisor).max(1);
        tracing::debug!(blocks = self.blocks, %error, "narrowed the log range");
        Ok(())
    }
}
