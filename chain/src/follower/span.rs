//! How much to ask of an endpoint at once. Providers cap blocks, logs, bytes or time, each in words of its own, so
//! no wording is parsed: the span halves on any such failure and grows back while requests succeed.

use crate::http::HttpError;
use crate::{ChainError, Refusal};

pub(super) const MAX_IN_FLIGHT: usize = 16;
/// Before the span doubles. Each time that the wider one is refused at once, the wait doubles up to the second.
const SUCCESSES_BEFORE_GROWTH: (usize, usize) = (16, 1024);
/// Once the endpoint has spoken of a rate limit, before one more range may be in flight.
const SUCCESSES_BEFORE_HASTE: usize = 32;
/// A span that gave more logs than this would, if doubled, pass the usual cap of 10,000.
const MAX_LOGS_FOR_GROWTH: usize = 5000;
/// Time-outs are slow to learn from, so each shrinks the span by more, and a few in a row mean a dead endpoint.
const SHRINK_ON_TIMEOUT: u64 = 8;
const MAX_TIMEOUTS: u32 = 3;

pub(crate) struct Span {
    blocks: u64,
    ceiling: u64,
    /// One at first, so that a span that is too wide costs one request.
    in_flight: usize,
    /// How many rate limits the endpoint had sent at the last look.
    rate_limits: u64,
    /// Since the last failure.
    successes: usize,
    grows_after: usize,
    /// Whether the span has grown, and not succeeded since.
    is_untried: bool,
    /// Since the last success.
    timeouts: u32,
}

impl Span {
    pub fn new(ceiling: u64) -> Self {
        let (ceiling, grows_after) = (ceiling.max(1), SUCCESSES_BEFORE_GROWTH.0);
        Self {
            blocks: ceiling,
            ceiling,
            in_flight: 1,
            rate_limits: 0,
            successes: 0,
            grows_after,
            is_untried: false,
            timeouts: 0,
        }
    }

    pub fn blocks(&self) -> u64 {
        self.blocks
    }

    /// How many ranges to ask for at once, given the number of rate limits that the endpoint has ever sent.
    pub fn in_flight(&mut self, rate_limits: u64) -> usize {
        if std::mem::replace(&mut self.rate_limits, rate_limits) != rate_limits {
            self.in_flight = self.in_flight.div_ceil(2);
        }
        if self.is_untried { 1 } else { self.in_flight }
    }

    pub fn succeeded(&mut self, blocks: u64, logs: usize) {
        self.timeouts = 0;
        // A shorter range says nothing about the limit.
        if blocks < self.blocks {
            return;
        }
        self.successes = self.successes.saturating_add(1);
        if self.rate_limits == 0 || self.successes.is_multiple_of(SUCCESSES_BEFORE_HASTE) {
            self.in_flight = (self.in_flight + 1).min(MAX_IN_FLIGHT);
        }
        if std::mem::take(&mut self.is_untried) {
            self.grows_after = SUCCESSES_BEFORE_GROWTH.0;
        }
        if self.successes.is_multiple_of(self.grows_after) && logs <= MAX_LOGS_FOR_GROWTH && self.blocks < self.ceiling
        {
            (self.blocks, self.is_untried) = (self.blocks.saturating_mul(2).min(self.ceiling), true);
        }
    }

    pub fn slow_down(&mut self) {
        (self.in_flight, self.successes) = (1, 0);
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
        if std::mem::take(&mut self.is_untried) {
            self.grows_after = (self.grows_after * 2).min(SUCCESSES_BEFORE_GROWTH.1);
        } else if blocks <= self.blocks {
            self.in_flight = self.in_flight.div_ceil(2);
        }
        // The range may have been asked for before the span last shrank.
        self.blocks = (blocks / divisor).clamp(1, self.blocks);
        tracing::debug!(blocks = self.blocks, %error, "narrowed the log range");
        Ok(())
    }
}
