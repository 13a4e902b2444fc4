//! One case, and the comparison of its whole `expected` with our answer.

use std::panic::{self, AssertUnwindSafe};

use anyhow::{Context, Result, anyhow, bail};
use quorate_rules::necter::{Invalid, canon};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::input::Input;

const SHOWN_BYTES: usize = 200;

pub struct Case {
    pub name: Option<String>,
    pub input: Value,
    pub expected: Value,
}

/// Marks an error as the product's refusal, which is an answer, under the code that vectors give it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub &'static str);

impl Case {
    /// Reads an array of cases, or an object with one under `cases`. Each is read alone, and so fails alone.
    pub fn list(text: &str, read: fn(&str) -> Result<Self>) -> Result<Vec<Result<Self>>> {
        #[derive(Deserialize)]
        struct Wrapped<'a> {
            #[serde(borrow)]
            cases: Vec<&'a RawValue>,
        }
        let is_wrapped = text.trim_start().starts_with('{');
        let cases = if is_wrapped { serde_json::from_str::<Wrapped>(text)?.cases } else { serde_json::from_str(text)? };
        Ok(cases.iter().map(|case| read(case.get())).collect())
    }

    /// Reads `{"name", "input", "expected"}`.
    pub fn standard(text: &str) -> Result<Self> {
        let mut case = parse(text)?;
        let name = case.get("name").and_then(Value::as_str).map(Into::into);
        Ok(Self { name, input: take(&mut case, "input")?, expected: take(&mut case, "expected")? })
    }

    pub fn check(&self, answer: impl FnOnce(Input) -> Result<Value>) -> Result<()> {
        let answered = panic::catch_unwind(AssertUnwindSafe(|| answer(Input(&self.input))));
        let (found, cause) = match answered.map_err(|_| anyhow!("it panicked"))? {
            Ok(found) => (found, String::new()),
            Err(error) => match refusal_code(&error) {
                Some(code) => (json!({"error": code}), format!(" (refused: {})", error.root_cause())),
                None => return Err(error.context("it cannot be run")),
            },
        };
        match canon::differences(&self.expected, &found, 1).pop() {
            None => Ok(()),
            Some(canon::Difference { path, left, right }) => {
                bail!("at `{path}`, expected {} but got {}{cause}", show(left), show(right))
            }
        }
    }
}

/// Strictly where possible, since serde_json's own reader gives one key a special meaning. A case may also hold a
/// float or a huge integer on purpose.
pub fn parse(text: &str) -> Result<Value> {
    Ok(canon::parse(text.as_bytes()).or_else(|_| serde_json::from_str(text))?)
}

pub fn take(object: &mut Value, key: &str) -> Result<Value> {
    object.as_object_mut().and_then(|object| object.remove(key)).with_context(|| format!("it has no `{key}`"))
}

fn refusal_code(error: &anyhow::Error) -> Option<Value> {
    let by_rules = error.downcast_ref::<Invalid>().map(|invalid| json!(invalid.code));
    by_rules.or_else(|| error.downcast_ref::<Refusal>().map(|refusal| refusal.0.into()))
}

fn show(value: Option<Value>) -> String {
    let text = value.map_or_else(|| "nothing".into(), |value| value.to_string());
    if text.len() > SHOWN_BYTES { format!("{}...", &text[..text.floor_char_boundary(SHOWN_BYTES)]) } else { text }
}
