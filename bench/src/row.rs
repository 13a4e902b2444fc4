//! One result: our cost beside a baseline's.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy)]
pub struct Unit {
    name: &'static str,
    per_second: f64,
}

pub const MICROS: Unit = Unit { name: "us", per_second: 1e6 };
pub const MILLIS: Unit = Unit { name: "ms", per_second: 1e3 };

#[derive(Serialize, Deserialize)]
pub struct Row {
    name: String,
    ours: f64,
    baseline: f64,
    unit: String,
    #[serde(skip_serializing)]
    against: String,
}

impl Unit {
    pub fn of(self, time: Duration) -> f64 {
        time.as_secs_f64() * self.per_second
    }
}

impl Row {
    /// `times` are ours and the baseline's, which `against` describes.
    pub fn new(name: impl Into<String>, unit: Unit, times: (Duration, Duration), against: &'static str) -> Self {
        Self {
            name: name.into(),
            ours: unit.of(times.0),
            baseline: unit.of(times.1),
            unit: unit.name.into(),
            against: against.into(),
        }
    }

    pub fn megabytes(name: &str, (ours, baseline): (f64, f64), against: &'static str) -> Self {
        Self { name: name.into(), ours, baseline, unit: "MB".into(), against: against.into() }
    }

    pub fn print_heading() {
        println!("| Name | Ours | Baseline | Unit | Speedup | The baseline |\n|---|--:|--:|---|--:|---|");
    }

    pub fn print(&self) {
        let Self { name, ours, baseline, unit, against } = self;
        let speedup = baseline / ours;
        println!("| `{name}` | {ours:.2} | {baseline:.2} | {unit} | {speedup:.2} | {against} |");
    }
}
