//! Applies stored events to a state, going on from the last replay where it can.

use std::error::Error;
use std::sync::Arc;

use alloy_primitives::LogData;
use quorate_rules::necter::registry::Projects;
use quorate_rules::necter::staking::Ledger;

use super::blocking;
use super::history::{History, Prefix};
use crate::{ChainError, decode};

const EVENTS_PER_READ: u64 = 4096;

pub(super) trait State: Clone + Default + Send + Sync + 'static {
    fn apply_log(&mut self, log: &LogData) -> Result<(), Box<dyn Error>>;
}

impl State for Ledger {
    fn apply_log(&mut self, log: &LogData) -> Result<(), Box<dyn Error>> {
        Ok(self.apply(&decode::staking_event(log)?)?)
    }
}

impl State for Projects {
    fn apply_log(&mut self, log: &LogData) -> Result<(), Box<dyn Error>> {
        Ok(self.apply(&decode::project_version(log)?)?)
    }
}

#[derive(Default)]
pub(super) struct Replay<S> {
    state: Arc<S>,
    applied: Prefix,
}

impl<S: State> Replay<S> {
    /// The state after `target`, which is a prefix of `history`.
    pub async fn to(&mut self, history: &mut History, target: Prefix) -> Result<Arc<S>, ChainError> {
        if self.applied != target {
            // Taken out, so that a failed or cancelled replay leaves the empty state and never a partial one.
            let last = std::mem::take(self);
            let reusable = last.applied.len <= target.len && history.starts_with(last.applied)?;
            let (start, events) = (if reusable { last } else { Self::default() }, history.clone());
            *self = match blocking(move || start.advance(&events, target)).await {
                Err(error @ ChainError::Contradiction { .. }) => {
                    // The false event may be any earlier one.
                    history.rewind(0)?;
                    return Err(error);
                }
                result => result?,
            };
        }
        Ok(self.state.clone())
    }

    fn advance(mut self, history: &History, target: Prefix) -> Result<Self, ChainError> {
        let state = Arc::make_mut(&mut self.state);
        for first in (self.applied.len..target.len).step_by(EVENTS_PER_READ as usize) {
            let records = history.read(first, (target.len - first).min(EVENTS_PER_READ) as usize)?;
            for (seq, record) in (first..).zip(records) {
                state.apply_log(&record.log).map_err(|reason| ChainError::Contradiction {
                    stream: history.stream,
                    seq,
                    reason: reason.to_string(),
                })?;
            }
        }
        Ok(Self { state: self.state, applied: target })
    }
}
