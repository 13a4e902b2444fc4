//! One result, in the form that the main benchmark merges into its table.

use std::time::Duration;

use serde::Serialize;

#[derive(Serialize)]
pub struct Row {
    name: String,
    ours: f64,
    baseline: f64,
    unit: &'static str,
    against: &'static str,
}

impl Row {
    /// `times` are ours and the baseline's, which `against` describes.
    pub fn millis(name: impl Into<String>, times: (Duration, Duration), against: &'static str) -> Self {
        Self {
            name: name.into(),
            ours: times.0.as_secs_f64() * 1e3,
            baseline: times.1.as_secs_f64() * 1e3,
            unit: "ms",
            against,
        }
    }

    pub fn megabytes(name: &str, (ours, baseline): (f64, f64), against: &'static str) -> Self {
        Self { name: name.into(), ours, baseline, unit: "MB", against }
    }
}
