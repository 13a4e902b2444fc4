//! What the engine says about one call. The receipt is computed from it, outside the worker.

use quorate_rules::necter::{canon, receipt::Effects};
use serde::{Deserialize, Serialize};

use crate::{
    error::printable,
    limits::{MAX_EVENT_DATA_BYTES, MAX_EVENTS, MAX_OUTPUT_BYTES, is_event_name},
};

/// How a call ended. Each of these has a receipt, which says only whether it succeeded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    Trap,
    StackLimit,
    Abort,
    /// The entry point returned a negative number.
    ErrorCode,
    /// The guest handed the host a bad range, length or content.
    HostCheck,
    OutOfGas,
    InvalidModule,
    Instantiation,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub effects: Effects,
    pub outcome: Outcome,
    pub error: Option<String>,
}

impl Report {
    /// `spent` counts only for outcomes that do not fix the gas themselves.
    pub(crate) fn failure(outcome: Outcome, error: &str, spent: u64, gas_limit: u64) -> Self {
        let gas_used = match outcome {
            Outcome::OutOfGas => gas_limit,
            Outcome::InvalidModule | Outcome::Instantiation => 0,
            _ => spent,
        };
        Self { effects: Effects { gas_used, ..Effects::default() }, outcome, error: Some(printable(error)) }
    }

    /// Whether any call with this limit could have ended so.
    pub(crate) fn is_possible(&self, gas_limit: u64) -> bool {
        let Effects { success, gas_used, output, events } = &self.effects;
        let shaped = match self.outcome {
            Outcome::Ok => {
                let fits = |data| canon::encode(data).is_ok_and(|text| text.len() <= MAX_EVENT_DATA_BYTES);
                *success
                    && self.error.is_none()
                    && output.len() <= MAX_OUTPUT_BYTES
                    && events.len() <= MAX_EVENTS
                    && events.iter().all(|event| is_event_name(&event.name) && fits(&event.data))
            }
            failed => self.effects == Self::failure(failed, "", *gas_used, gas_limit).effects,
        };
        shaped && *gas_used <= gas_limit
    }
}
