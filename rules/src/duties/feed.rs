//! Pulls one kind of the Hub's numbered documents, in order and one at a time.

use super::retry::Retry;
use crate::Millis;

pub(super) struct Feed {
    pub next_cursor: u64,
    pub problem: Option<String>,
    retry: Retry,
}

impl Feed {
    pub fn resume(next_cursor: u64) -> Self {
        Self { next_cursor, problem: None, retry: Retry::default() }
    }

    /// The cursor to pull, if a pull is due.
    pub fn start(&mut self, now: Millis) -> Option<u64> {
        self.retry.start(now).then_some(self.next_cursor)
    }

    pub fn on_pulled<T>(&mut self, now: Millis, result: Result<Option<T>, String>) -> Option<T> {
        self.problem = result.as_ref().err().cloned();
        let Ok(Some(pulled)) = result else {
            if self.problem.is_none() {
                self.retry.hurry();
            }
            self.retry.failed(now);
            return None;
        };
        self.retry.succeeded();
        self.next_cursor += 1;
        Some(pulled)
    }
}
