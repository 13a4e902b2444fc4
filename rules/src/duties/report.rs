//! Why a validator signed nothing.

use alloy_primitives::U256;
use quorate_proto::ClaimKey;

use super::ProjectEpoch;
use crate::sealed::round::Slot;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Report {
    #[error("refused the Hub's snapshot for {epoch}: {}", differences.join("; "))]
    ProposalDiffers { epoch: ProjectEpoch, differences: Vec<String> },
    #[error("{epoch} began with no certified snapshot here: {cause}")]
    SnapshotMissed { epoch: ProjectEpoch, cause: String },
    #[error("round {} of {} failed: {cause}", slot.seq, ProjectEpoch::from(*slot))]
    RoundFailed { slot: Slot, cause: String },
    #[error("refused the Hub's close of {epoch}: {cause}")]
    CloseRefused { epoch: ProjectEpoch, cause: String },
    #[error("the Hub's close of {epoch} {remark}")]
    CloseDoubted { epoch: ProjectEpoch, remark: String },
    #[error("cannot check Interfold's request {e3_id:#x}: {cause}")]
    RequestUnchecked { e3_id: U256, cause: String },
    #[error("the signing log refused {key}: {reason}")]
    Refused { key: ClaimKey, reason: String },
}
