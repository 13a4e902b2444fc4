//! Proposes each epoch's snapshot once, and collects validators' attestations of it.

use std::sync::Arc;

use alloy_primitives::{B256, U256, keccak256};
use anyhow::{Context, Result};
use bytes::Bytes;
use quorate::{
    api::{ApiError, explorer::AttestedSnapshot},
    records::{all_json, from_json, get_json, json},
};
use quorate_chain::Follower;
use quorate_proto::{
    field,
    sealed::{Document, Proposal},
    to_bytes,
};
use quorate_rules::{
    blocks::Block,
    duties::{ProjectEpoch, Settings},
    necter::{
        Code,
        binding::in_force,
        canon::{self, Canonical},
        consensus::Consensus,
        eligibility::{Facts, candidates},
        keys::{Endorsement, Purpose},
        params::PARAMS,
        roster::Roster,
        snapshot::Snapshot,
        staking::Ledger,
    },
    sealed::examine::CertifiedEpoch,
};
use quorate_storage::Changes;
use serde::{Deserialize, Serialize};

use super::{
    Hub,
    tables::{ATTESTATIONS, EPOCH_STARTS, PROPOSALS, SNAPSHOTS},
};

/// Ways in which a drill makes the Hub misbehave.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Faults {
    /// The epoch whose proposal overstates one bond.
    pub wrong_collateral: Option<u64>,
}

impl Hub {
    pub(super) async fn propose_due(&self, follower: &mut Follower, head: Block) -> Result<()> {
        for (&project_id, project) in follower.projects().iter() {
            let length = project.epoch_length;
            let epoch = ProjectEpoch { project_id, epoch: length.epoch_at(head.timestamp) + 1 };
            let beacon_time = length.beacon_time(epoch.epoch, PARAMS.beacon_offset_secs);
            let in_time =
                (beacon_time..=length.start(epoch.epoch) - PARAMS.snapshot_lead_secs).contains(&head.timestamp);
            if in_time
                && self.db.get(PROPOSALS, epoch.snapshot_key().subject)?.is_none()
                && let Some(consensus_hash) = project.consensus_hash(epoch.epoch)
                && let Some(signed) = self.manifest(consensus_hash)?
                && let Some(boundary) = follower.locate(beacon_time).await?
                // There is one proposal for an epoch, so it waits as long as validators do for a reorg.
                && head.number >= boundary.before.number + Settings::default().confirmations
            {
                let ledger = follower.ledger_at(boundary.before).await?;
                self.propose(epoch, &signed.manifest.consensus, boundary.before, &ledger)?;
            }
        }
        Ok(())
    }

    fn propose(&self, epoch: ProjectEpoch, consensus: &Consensus, beacon_block: Block, ledger: &Ledger) -> Result<()> {
        let state = self.state.lock();
        let bonded = candidates(ledger, epoch.project_id, consensus.economics.min_collateral);
        let known: Vec<_> =
            bonded.filter_map(|(_, bond)| state.bindings.get(&bond.node_key)).flatten().copied().collect();
        let bindings: Vec<_> = in_force(&known).into_values().copied().collect();
        let pauses = self.pauses_in(epoch)?;
        let (reputation_epoch, reputations) = self.table_by(ProjectEpoch { epoch: epoch.epoch - 2, ..epoch })?;
        let facts = Facts {
            network: &self.network.name,
            network_id: self.network_id,
            project_id: epoch.project_id,
            epoch: epoch.epoch,
            consensus,
            beacon_block,
            ledger,
            bindings: &bindings,
            pauses: &pauses,
            reputations: &reputations.0,
        };
        let mut snapshot = facts.snapshot()?;
        if let Some(entry) = snapshot.entries.first_mut().filter(|_| state.faults.wrong_collateral == Some(epoch.epoch))
        {
            entry.collateral.0 += U256::from(10_u64.pow(18));
        }
        let (body, subject) = (snapshot.canonical(), epoch.snapshot_key().subject);
        let set_hash = keccak256(&body);
        let proposal = Proposal {
            project_id: to_bytes(epoch.project_id),
            epoch: epoch.epoch,
            set_hash: to_bytes(set_hash),
            bindings: bindings.iter().flat_map(|binding| binding.hash).collect(),
            pauses,
            reputation_epoch,
        };
        let mut changes = Changes::default();
        changes.put(EPOCH_STARTS, subject, json(&snapshot.epoch_secs.start(epoch.epoch)));
        changes.put(PROPOSALS, subject, proposal.seal(self.network_id, &self.sealer));
        self.db.write_synced(changes.put(SNAPSHOTS, subject, [set_hash.as_slice(), &body].concat()))?;
        tracing::info!(%set_hash, entries = snapshot.entries.len(), "proposed {epoch}");
        Ok(())
    }

    /// The `set_hash` and the canonical snapshot.
    pub(super) fn proposed(&self, epoch: ProjectEpoch) -> Result<Option<(B256, Bytes)>> {
        let Some(mut stored) = self.db.get(SNAPSHOTS, epoch.snapshot_key().subject)?.map(Bytes::from) else {
            return Ok(None);
        };
        Ok(Some((field("set_hash", &stored.split_to(stored.len().min(32)))?, stored)))
    }

    pub(super) fn attested_snapshot(&self, epoch: ProjectEpoch) -> Result<Option<AttestedSnapshot>> {
        let attestations = self.attestations(epoch)?;
        self.proposed(epoch)?
            .map(|(set_hash, body)| AttestedSnapshot::new(self.quorum_of(epoch)?, &body, set_hash, attestations))
            .transpose()
    }

    pub(super) fn add_attestation(&self, epoch: ProjectEpoch, text: &[u8]) -> Result<AttestedSnapshot, ApiError> {
        let attestation: Endorsement = canon::parse_exact(text, Code::InvalidSnapshot)?;
        let (set_hash, body) = self.proposed(epoch)?.ok_or_else(|| ApiError::not_found("snapshot"))?;
        let holds = attestation.holds(Purpose::Snapshot, set_hash, &self.validators_at(self.start_of(epoch)?));
        Code::InvalidSnapshot.unless(holds, "this is not a validator's attestation of the proposed snapshot")?;
        self.db.put(
            ATTESTATIONS,
            [epoch.snapshot_key().subject, attestation.public_key].concat(),
            json(&attestation),
        )?;
        Ok(AttestedSnapshot::new(self.quorum_of(epoch)?, &body, set_hash, self.attestations(epoch)?)?)
    }

    /// `None` until a quorum has attested the epoch's snapshot.
    pub(super) fn valid_epoch(&self, epoch: ProjectEpoch) -> Result<Option<Arc<CertifiedEpoch>>> {
        if let Some(known) = self.epochs.lock().get(&epoch) {
            return Ok(Some(known.clone()));
        }
        if self.attestations(epoch)?.len() < self.quorum_of(epoch)? {
            return Ok(None);
        }
        let snapshot: Snapshot = from_json(&self.proposed(epoch)?.context("an attested snapshot is missing")?.1)?;
        let consensus =
            self.manifest(snapshot.consensus_hash)?.context("a snapshot's manifest is missing")?.manifest.consensus;
        let valid = Arc::new(CertifiedEpoch { roster: Roster::new(snapshot, consensus.shape())?, consensus });
        self.epochs.lock().insert(epoch, valid.clone());
        Ok(Some(valid))
    }

    /// 0 for an epoch with no proposal.
    fn start_of(&self, epoch: ProjectEpoch) -> Result<u64> {
        Ok(get_json(&self.db, EPOCH_STARTS, epoch.snapshot_key().subject)?.unwrap_or(0))
    }

    fn quorum_of(&self, epoch: ProjectEpoch) -> Result<usize> {
        Ok(self.sets.lineage().serving(self.start_of(epoch)?).quorum())
    }

    fn attestations(&self, epoch: ProjectEpoch) -> Result<Vec<Endorsement>> {
        Ok(all_json(&self.db, ATTESTATIONS, epoch.snapshot_key().subject.as_slice())?)
    }
}
