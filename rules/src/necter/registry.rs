//! Replays ProjectRegistry events into each project's consensus hash by epoch.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256};

use super::{epoch::EpochLength, staking::ReplayError};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProjectVersion {
    /// Counts the contract's events from 0, without gaps.
    pub seq: u64,
    pub project_id: B256,
    pub developer: Address,
    pub epoch_secs: u64,
    pub version: u32,
    pub consensus_hash: B256,
    pub manifest_hash: B256,
    pub effective_epoch: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    pub epoch_length: EpochLength,
    /// In the order of publication.
    pub versions: Vec<ProjectVersion>,
}

impl Project {
    /// The first in which both it and validators that are active from this time can work.
    pub fn first_epoch(&self, validators_from: u64) -> u64 {
        let first = self.versions.first().map_or(0, |version| version.effective_epoch);
        first.max(validators_from.div_ceil(self.epoch_length.secs()))
    }

    pub fn consensus_hash(&self, epoch: u64) -> Option<B256> {
        self.versions.iter().rfind(|version| version.effective_epoch <= epoch).map(|version| version.consensus_hash)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Projects {
    applied: u64,
    projects: BTreeMap<B256, Project>,
}

impl Projects {
    /// The number of events applied, which is also the next one's `seq`.
    pub fn applied(&self) -> u64 {
        self.applied
    }

    pub fn get(&self, project_id: &B256) -> Option<&Project> {
        self.projects.get(project_id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&B256, &Project)> {
        self.projects.iter()
    }

    /// A project whose epoch length is not allowed can have no snapshot, and is passed over.
    pub fn apply(&mut self, version: &ProjectVersion) -> Result<(), ReplayError> {
        if version.seq != self.applied {
            return Err(ReplayError::Gap { expected: self.applied, found: version.seq });
        }
        if let Ok(epoch_length) = EpochLength::try_from(version.epoch_secs) {
            let project = self.projects.entry(version.project_id).or_insert(Project { epoch_length, versions: vec![] });
            project.versions.push(version.clone());
        }
        self.applied += 1;
        Ok(())
    }
}
