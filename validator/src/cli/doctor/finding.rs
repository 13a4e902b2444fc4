//! The outcome of one check. Only a pass can be made without a fix.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::cli::printable;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Warn,
    Fail,
}

#[derive(Serialize)]
pub struct Finding {
    check: &'static str,
    pub verdict: Verdict,
    detail: String,
    fix: Option<String>,
}

impl Finding {
    pub fn ok(check: &'static str, detail: impl Display) -> Self {
        Self { check, verdict: Verdict::Ok, detail: detail.to_string(), fix: None }
    }

    pub fn warn(check: &'static str, detail: impl Display, fix: impl Display) -> Self {
        Self { verdict: Verdict::Warn, ..Self::fail(check, detail, fix) }
    }

    pub fn fail(check: &'static str, detail: impl Display, fix: impl Display) -> Self {
        Self { check, verdict: Verdict::Fail, detail: detail.to_string(), fix: Some(fix.to_string()) }
    }

    pub fn about(self, subject: impl Display) -> Self {
        Self { detail: format!("{subject}: {}", self.detail), ..self }
    }

    /// A failure with the error's own fix, or else with `fix`.
    pub fn of_error(check: &'static str, error: impl Display, fix: &str) -> Self {
        let text = format!("{error:#}");
        let (detail, fix) = text.rsplit_once("\nfix: ").unwrap_or((&text, fix));
        Self::fail(check, detail, fix)
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Ok => "ok",
            Verdict::Warn => "warn",
            Verdict::Fail => "FAIL",
        };
        write!(f, "{verdict:<5} {:<12} {}", self.check, printable(&self.detail))?;
        self.fix.iter().try_for_each(|fix| write!(f, "\n{:18} fix: {}", "", printable(fix)))
    }
}
