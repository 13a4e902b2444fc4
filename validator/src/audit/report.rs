//! What an audit found.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::seats::SeatReport;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub holds: bool,
    /// The checks that held, in order.
    pub steps: Vec<Step>,
    /// The first thing that does not hold.
    pub failure: Option<Failure>,
    /// Of a committee round.
    pub seats: Vec<SeatReport>,
    /// Of an epoch: up to a hundred rounds whose certified result is not the task's.
    pub wrong_results: Vec<Failure>,
    /// Fields of the bundle that nothing in it vouches for.
    pub unauthenticated: Vec<String>,
    pub hubs_word: Vec<String>,
    /// What only a quorum of validators vouches for.
    pub validators_word: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("`{field}`: {reason}")]
pub struct Failure {
    /// A path into the bundle.
    pub field: String,
    pub reason: String,
}

impl Failure {
    pub fn of(field: impl Display, reason: impl Display) -> Self {
        Self { field: field.to_string(), reason: reason.to_string() }
    }

    pub fn unless(holds: bool, field: impl Display, reason: impl Display) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::of(field, reason)) }
    }
}

impl Report {
    pub(super) fn step(&mut self, name: &str, detail: impl Display) {
        self.steps.push(Step { name: name.into(), detail: detail.to_string() });
    }

    pub(super) fn on_hubs_word(&mut self, facts: &[&str]) {
        self.hubs_word.extend(facts.iter().map(|&fact| fact.into()));
    }
}
