//! A task: one call of a project's worker module, in one slot.

use alloy_primitives::B256;
use quorate_proto::Version;
use serde::{Deserialize, Serialize};

use super::{Code, Invalid, canon::Canonical, consensus::Consensus, round_id::RoundId};

pub const MAX_GAS_LIMIT: u64 = 10_000_000_000;
pub const MAX_INPUT_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Task {
    pub consensus_hash: B256,
    pub epoch: u64,
    pub function: String,
    pub gas_limit: u64,
    pub input_hash: B256,
    pub issued_at: u64,
    pub module_address: B256,
    pub project_id: B256,
    pub seq: u64,
    pub set_hash: B256,
    pub v: Version<1>,
}

impl Canonical for Task {}

impl Task {
    pub fn round_id(&self) -> RoundId {
        RoundId::Task(self.hash())
    }

    pub fn deadline(&self, round_secs: u64) -> u64 {
        self.issued_at.saturating_add(round_secs)
    }

    /// Checks the task against its epoch's consensus object and snapshot.
    pub fn validate(&self, consensus: &Consensus, consensus_hash: B256, set_hash: B256) -> Result<(), Invalid> {
        let (refuse, work) = (Code::InvalidTask, &consensus.work);
        refuse.unless(work.epoch_secs.epoch_at(self.issued_at) == self.epoch, "`issued_at` is outside the epoch")?;
        refuse.unless(work.functions.contains(&self.function), "the project does not list the function")?;
        refuse
            .unless((1..=work.max_gas_limit).contains(&self.gas_limit), "`gas_limit` is outside the project's range")?;
        refuse.unless(self.module_address == consensus.modules.worker, "the module is not the project's worker")?;
        refuse.unless(self.consensus_hash == consensus_hash, "`consensus_hash` is not the epoch's")?;
        refuse.unless(self.set_hash == set_hash, "`set_hash` is not the epoch's")?;
        refuse.unless(self.seq <= u32::MAX.into(), "`seq` is over 2^32-1")
    }
}
