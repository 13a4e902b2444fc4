//! What goes into the duties and what comes out. An action that names an input is answered by it exactly once.

use std::sync::Arc;

use alloy_primitives::{B256, U256};
use quorate_proto::{Batch, ClaimKey};
use serde::{Deserialize, Serialize};

use super::{Finalized, KnownSets, Report, Ruling};
use crate::{
    blocks::{Block, Boundary},
    necter::{epoch::EpochLength, receipt::Receipt, registry::Projects},
    quorum,
    sealed::{
        close::{Closed, Obstacle},
        examine::Verdict,
        proposal::Comparison,
        round::{Job, Slot},
    },
};

#[derive(Debug, Clone)]
pub enum Input {
    Tick,
    /// Sent only once the events up to `head` are proven complete.
    Head {
        head: Block,
        projects: Arc<Projects>,
    },
    /// Read from the endpoint after it was asked for, and no newer than the last `Head`. `None` if the chain has not
    /// reached that time.
    Located {
        query: Query,
        result: Result<Option<Boundary>, String>,
    },
    /// `None` if the snapshot's certificate is held already.
    Built {
        epoch: ProjectEpoch,
        block: Block,
        result: Result<Option<Comparison>, String>,
    },
    /// `None` if the Hub has sealed nothing new.
    Pulled(Result<Option<Intake>, String>),
    Examined {
        cursor: u64,
        result: Result<Vec<(u32, Verdict)>, String>,
    },
    Executed {
        key: ClaimKey,
        result: Result<Receipt, Setback>,
    },
    /// `None` if the Hub has sealed no new close.
    PulledClose(Result<Option<Notice>, String>),
    /// Without the claims whose certificates are held already.
    Closed {
        cursor: u64,
        result: Result<Closed, Obstacle>,
    },
    /// Sent whenever the finalized block of Interfold's chain moves. No request is missing, but a ticket may be.
    Interfold(Finalized),
    /// For each request, a history that lacks none of its logs, or `None` if its certificate or ruling is stored.
    Confirmed(Vec<(U256, Result<Option<Finalized>, String>)>),
    /// Comes before the first `Head`, and whenever the head has moved.
    Sets(KnownSets),
    /// What lies before this chain time has been pruned, so all work for it ends quietly. It comes at the start, and
    /// whenever it rises.
    Horizon(u64),
    /// For the set with this id.
    Quorum(u64, quorum::Input),
    /// The signing log would not record this claim, so no root over it was signed.
    Refused {
        key: ClaimKey,
        reason: String,
    },
    /// These claims and their bodies are stored.
    Certified(Batch),
    PeerJoined(u32),
    PeerLeft(u32),
    CaughtUp(u32),
}

#[derive(Debug, Clone)]
pub enum Action {
    /// Answered by `Located`.
    Locate(Query),
    /// Replay to `block`, pull the proposal and build the snapshot. Answered by `Built`.
    Build {
        epoch: ProjectEpoch,
        block: Block,
        consensus_hash: B256,
        epoch_length: EpochLength,
    },
    /// Fetch and store the submission at this cursor. Answered by `Pulled`.
    Pull(u64),
    /// Answered by `Examined`, with a verdict for each of `seqs`.
    Examine {
        cursor: u64,
        seqs: Vec<u32>,
        epoch_length: EpochLength,
    },
    /// Answered by `Executed`.
    Execute {
        key: ClaimKey,
        job: Job,
    },
    /// Nothing in this submission needs resuming after a restart.
    Finished(u64),
    /// Fetch and store the close at this cursor. Answered by `PulledClose`.
    PullClose(u64),
    /// Derive the epoch's rewards and reputation table. Answered by `Closed`.
    Close {
        cursor: u64,
        consensus_hash: B256,
    },
    /// This close needs no resuming after a restart.
    CloseFinished(u64),
    /// Store this before performing the actions that follow it.
    Watch(Watch),
    Unwatch(ProjectEpoch),
    /// The beacon block of a snapshot that we signed has been replaced by `now`.
    Alarm {
        watch: Watch,
        now: Block,
    },
    /// Show that no log of these Interfold requests is missing. Answered by `Confirmed`.
    Confirm(Vec<U256>),
    /// Raise an alarm if it holds differences, and then store it.
    Rule(Ruling),
    /// Pull the certificates that this peer has and we lack. Answered by `CaughtUp`.
    CatchUp(u32),
    /// For the set with this id.
    Quorum(u64, quorum::Action),
    Report(Report),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ProjectEpoch {
    pub project_id: B256,
    pub epoch: u64,
}

impl ProjectEpoch {
    pub fn snapshot_key(&self) -> ClaimKey {
        ClaimKey::snapshot(self.project_id, self.epoch)
    }

    pub fn rewards_key(&self) -> ClaimKey {
        ClaimKey::rewards(self.project_id, self.epoch)
    }

    pub fn reputation_key(&self) -> ClaimKey {
        ClaimKey::reputation(self.project_id, self.epoch)
    }

    pub fn slot(&self, seq: u32) -> Slot {
        Slot { project_id: self.project_id, epoch: self.epoch, seq }
    }
}

impl From<Slot> for ProjectEpoch {
    fn from(slot: Slot) -> Self {
        Self { project_id: slot.project_id, epoch: slot.epoch }
    }
}

impl std::fmt::Display for ProjectEpoch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "epoch {} of project {}", self.epoch, self.project_id)
    }
}

/// Asks for the two blocks around `time`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Query {
    pub time: u64,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Beacon(ProjectEpoch),
    Watch,
    Audit,
}

/// The beacon block under a snapshot that we signed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    pub epoch: ProjectEpoch,
    pub beacon_time: u64,
    pub block: Block,
}

/// A stored submission: the well-formed rounds that were the first to take their slots.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intake {
    pub cursor: u64,
    pub epoch: ProjectEpoch,
    pub seqs: Vec<u32>,
    pub bytes: usize,
}

/// A stored close.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub cursor: u64,
    pub epoch: ProjectEpoch,
    /// It waits until the submissions below this cursor are pulled.
    pub next_submission: u64,
    pub unpaid: Vec<u32>,
}

/// Why an execution gave no receipt.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Setback {
    /// The module cannot be had just now.
    #[error("{0}")]
    Unavailable(String),
    /// The worker failed; the task may be the cause, so it gets only a few more tries.
    #[error("{0}")]
    Crashed(String),
    /// The task is refused, or ran past the deadline.
    #[error("{0}")]
    Final(String),
}
