//! The one verdict that ends every drill.

mod ending;
mod record;
#[cfg(test)]
mod tests;
mod watch;

use std::fmt;

pub use ending::reach;
pub use record::Record;
use serde::{Deserialize, Serialize};
pub use watch::copy_files;

const BREACHES_SHOWN: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Promise {
    Fault,
    Agreement,
    NothingLost,
    OneDigest,
    NoPanic,
    NewWork,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    drill: String,
    size: u32,
    seed: u64,
    secs: u64,
    pub held: bool,
    checks: Vec<Check>,
}

#[derive(Serialize, Deserialize)]
struct Check {
    promise: Promise,
    held: bool,
    /// What was examined.
    seen: Option<String>,
    breaches: Vec<String>,
}

impl fmt::Display for Promise {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Fault => "the fault happened, and was met as it should be",
            Self::Agreement => "all serve the same digests, with no step but clearing an alarm",
            Self::NothingLost => "no certificate that was served is lost",
            Self::OneDigest => "no validator signed two digests, or anything unrecorded",
            Self::NoPanic => "no log has a panic",
            Self::NewWork => "new work is certified",
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Check { promise, held, seen, breaches } in &self.checks {
            writeln!(f, "{:<8}{promise}", if *held { "held" } else { "FAILED" })?;
            let more =
                (breaches.len() > BREACHES_SHOWN).then(|| format!("and {} more", breaches.len() - BREACHES_SHOWN));
            let details = seen.iter().chain(breaches.iter().take(BREACHES_SHOWN)).chain(&more);
            details.flat_map(|detail| detail.lines()).try_for_each(|line| writeln!(f, "          {line}"))?;
        }
        let Self { drill, size, seed, secs, held, .. } = self;
        write!(f, "drill {drill} --size {size} --seed {seed} {} in {secs} s", if *held { "held" } else { "FAILED" })
    }
}
