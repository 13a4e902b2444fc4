//! The names of rounds.

use std::{fmt, str::FromStr};

use alloy_primitives::B256;
use serde::{Deserialize, Serialize, Serializer};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum RoundId {
    /// Run by a committee of miners.
    Task(B256),
    /// Run by the validators.
    Exec(B256),
    /// One leader's attempt at an epoch's reward receipt.
    Epoch { project_id: B256, epoch: u64, attempt: u64 },
}

impl fmt::Display for RoundId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Task(hash) => write!(f, "task:{hash}"),
            Self::Exec(hash) => write!(f, "exec:{hash}"),
            Self::Epoch { project_id, epoch, attempt } => write!(f, "epoch:{project_id}:{epoch}:{attempt}"),
        }
    }
}

impl FromStr for RoundId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || match text.splitn(4, ':').collect::<Vec<_>>()[..] {
            ["task", hash] => hash.parse().ok().map(Self::Task),
            ["exec", hash] => hash.parse().ok().map(Self::Exec),
            ["epoch", project_id, epoch, attempt] => Some(Self::Epoch {
                project_id: project_id.parse().ok()?,
                epoch: epoch.parse().ok()?,
                attempt: attempt.parse().ok()?,
            }),
            _ => None,
        };
        parse().ok_or("a round id is task:<hash>, exec:<hash> or epoch:<project>:<epoch>:<attempt>")
    }
}

impl TryFrom<String> for RoundId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Serialize for RoundId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
