//! One result: our cost beside a baseline's.

use std::time::Duration;

use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Unit {
    name: &'static str,
    per_second: f64,
}

pub const MICROS: Unit = Unit { name: "us", per_second: 1e6 };
pub const MILLIS: Unit = Unit { name: "ms", per_second: 1e3 };

#[derive(Serialize)]
pub struct Row {
    name: String,
    ours: f64,
    baseline: f64,
    unit: &'static str,
    #[serde(skip)]
    against: &'static str,
}

impl Unit {
    pub fn of(self, time: Duration) -> f64 {
        time.as_secs_f64() * self.per_second
    }
}

impl Row {
    /// `times` are ours and the baseline's, which `against` describes.
    pub fn new(name: impl Into<String>, unit: Unit, times: (Duration, Duration), against: &'static str) -> Self {
        Self { name: name.into(), ours: unit.of(times.0), baseline: unit.of(times.1), unit: unit.name, against }
    }

    pub fn megabytes(name: &str, (ours, baseline): (f64, f64), against: &'static str) -> Self {
        Self { name: name.into(), ours, baseline, unit: "MB", against }
    }

    pub fn print_heading() {
        println!("| Name | Ours | Baseline | Unit | Speedup | The baseline |\n|---|--:|--:|---|--:|---|");
    }

    pub fn print(&self) {
        let Self { name, ours, baseline, unit, against } = self;
        let speedup = baseline / ours;
        println!("| `{name}` | {ours:.1} | {baseline:.1} | {unit} | {speedup:.2} | {against} |");
    }
}
