//! Maps logs to domain events. The events are Quorate's own; contracts with another ABI would replace this file alone.

use alloy_primitives::{B256, LogData};
use alloy_sol_types::{Error, SolEventInterface};
use quorate_rules::necter::registry::ProjectVersion;
use quorate_rules::necter::staking::{Change, StakingEvent};

use crate::Stream;
use crate::contracts::ProjectRegistry::ProjectRegistryEvents;
use crate::contracts::Staking::StakingEvents;

pub fn staking_event(log: &LogData) -> Result<StakingEvent, Error> {
    let (seq, subscription_id, change) = match StakingEvents::decode_raw_log(log.topics(), &log.data)? {
        StakingEvents::Bonded(e) => (
            e.seq,
            e.subscriptionId,
            Change::Bonded { project_id: e.projectId, owner: e.owner, node_key: e.nodeKey, collateral: e.collateral },
        ),
        StakingEvents::PayoutSet(e) => (e.seq, e.subscriptionId, Change::PayoutSet { payout: e.payout }),
        StakingEvents::UnbondStarted(e) => (e.seq, e.subscriptionId, Change::UnbondStarted { release_at: e.releaseAt }),
        StakingEvents::Withdrawn(e) => (e.seq, e.subscriptionId, Change::Withdrawn),
        StakingEvents::SlashProposed(e) => {
            (e.seq, e.subscriptionId, Change::SlashProposed { evidence_hash: e.evidenceHash })
        }
        StakingEvents::SlashCancelled(e) => {
            (e.seq, e.subscriptionId, Change::SlashCancelled { evidence_hash: e.evidenceHash })
        }
        StakingEvents::Slashed(e) => (
            e.seq,
            e.subscriptionId,
            Change::Slashed { evidence_hash: e.evidenceHash, collateral: e.collateral, jailed: e.jailed },
        ),
        StakingEvents::Unjailed(e) => (e.seq, e.subscriptionId, Change::Unjailed),
    };
    Ok(StakingEvent { seq, subscription_id, change })
}

pub fn project_version(log: &LogData) -> Result<ProjectVersion, Error> {
    let ProjectRegistryEvents::VersionPublished(e) = ProjectRegistryEvents::decode_raw_log(log.topics(), &log.data)?;
    Ok(ProjectVersion {
        seq: e.seq,
        project_id: e.projectId,
        developer: e.developer,
        epoch_secs: e.epochSecs.into(),
        version: e.version,
        consensus_hash: e.consensusHash,
        manifest_hash: e.manifestHash,
        effective_epoch: e.effectiveEpoch,
    })
}

/// The first topic of each numbered event.
pub fn signatures(stream: Stream) -> Vec<B256> {
    let selectors = match stream {
        Stream::Staking => StakingEvents::SELECTORS,
        Stream::Projects => ProjectRegistryEvents::SELECTORS,
    };
    selectors.iter().map(B256::from).collect()
}

/// Decodes the whole event, so that no log is stored that a replay could not read.
pub(crate) fn seq(stream: Stream, log: &LogData) -> Result<u64, Error> {
    match stream {
        Stream::Staking => staking_event(log).map(|event| event.seq),
        Stream::Projects => project_version(log).map(|version| version.seq),
    }
}
