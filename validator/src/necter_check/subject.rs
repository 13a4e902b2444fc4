//! One object under examination, and the ways to compare what a Hub serves with what it should.

use std::{
    fmt::Display,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use quorate_rules::necter::{Code, Invalid, canon};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Standing::{self, Inferred, Published},
    Topic,
    report::Findings,
};

pub struct Subject<'a> {
    findings: &'a Findings,
    /// Made only of our own words and of parsed ids.
    pub name: String,
    has_failed: AtomicBool,
}

pub fn loosely<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

/// Necter leaves out or nulls what it does not know.
pub fn stated(value: &Value) -> Option<&Value> {
    Some(value).filter(|value| !value.is_null())
}

impl Findings {
    pub fn about(&self, name: impl Display) -> Subject<'_> {
        Subject { findings: self, name: name.to_string(), has_failed: AtomicBool::new(false) }
    }
}

impl Subject<'_> {
    /// Ends one group of checks, and counts it if they all held.
    pub fn conclude(&self, topic: Topic) -> bool {
        let held = !self.has_failed.swap(false, Relaxed);
        if held {
            self.findings.held(topic);
        }
        held
    }

    /// Ends a group of checks that is not to be counted.
    pub fn set_aside(&self) {
        self.has_failed.store(false, Relaxed);
    }

    pub fn skip(&self, what: &str, why: impl Display) {
        self.findings.skip(what, why, &self.name);
    }

    pub fn fault(&self, field: &str, rule: Standing, detail: impl Display) {
        self.has_failed.store(true, Relaxed);
        self.findings.mismatch(&self.name, field, rule, detail);
    }

    pub fn require(&self, field: &str, rule: Standing, holds: bool, otherwise: &str) -> bool {
        if !holds {
            self.fault(field, rule, otherwise);
        }
        holds
    }

    pub fn accept<T>(&self, field: &str, result: Result<T, Invalid>) -> Option<T> {
        result.map_err(|invalid| self.fault(field, Standing::of(&invalid), invalid)).ok()
    }

    /// Passes over unknown keys.
    pub fn read<T: DeserializeOwned>(&self, field: &str, value: &Value) -> Option<T> {
        let read = serde_path_to_error::deserialize(value);
        read.map_err(|error| self.fault(field, Published, format!("it is not in Necter's shape: {error}"))).ok()
    }

    /// For an object that is hashed, where an unknown key would change the hash.
    pub fn read_exact<T: Serialize + DeserializeOwned>(&self, field: &str, value: &Value) -> Option<T> {
        self.read::<T>(field, value)?;
        canon::exact(value, Code::InvalidJson).map_err(|invalid| self.fault(field, Inferred, invalid)).ok()
    }

    /// `served` must have all that `expected` has, and may have more keys.
    pub fn same(&self, field: &str, rule: Standing, served: &Value, expected: impl Serialize) {
        self.same_but_for(&[], field, rule, served, expected);
    }

    /// The same, but it may lack the `optional` keys.
    pub fn same_but_for(
        &self,
        optional: &[&str],
        field: &str,
        rule: Standing,
        served: &Value,
        expected: impl Serialize,
    ) {
        self.compare(field, rule, served, &serde_json::json!(expected), &|key| optional.contains(&key));
    }

    /// The same, but it may lack any key.
    pub fn same_if_stated(&self, field: &str, rule: Standing, served: &Value, expected: impl Serialize) {
        self.compare(field, rule, served, &serde_json::json!(expected), &|_| true);
    }

    fn compare(&self, field: &str, rule: Standing, served: &Value, expected: &Value, optional: &dyn Fn(&str) -> bool) {
        match (served, expected) {
            (Value::Object(_), Value::Object(fields)) => {
                let dot = if field.is_empty() { "" } else { "." };
                for (key, expected) in fields.iter().filter(|(key, _)| !(served[key].is_null() && optional(key))) {
                    self.compare(&format!("{field}{dot}{key}"), rule, &served[key], expected, optional);
                }
            }
            (Value::Array(served), Value::Array(expected)) if served.len() == expected.len() => {
                for (index, (served, expected)) in served.iter().zip(expected).enumerate() {
                    self.compare(&format!("{field}[{index}]"), rule, served, expected, optional);
                }
            }
            (Value::Array(served), Value::Array(expected)) => {
                self.fault(field, rule, format!("it has {} items, and should have {}", served.len(), expected.len()));
            }
            _ if served == expected => {}
            _ => {
                let served = self.findings.quote(served);
                self.fault(field, rule, format!("it is {served:.140}, and should be {expected}"));
            }
        }
    }
}
