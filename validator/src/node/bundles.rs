//! Gathers bundles for auditors from what the node has stored.

use alloy_primitives::B256;
use anyhow::{Context, Result};
use quorate_proto::{
    ClaimKey, Version,
    evidence::DocumentKind,
    sealed::{self, Document, Submission},
};
use quorate_rules::{
    blocks::{Block, Boundary},
    duties::ProjectEpoch,
    necter::{audit::audit_time, canon::Canonical, consensus::Consensus, rewards::Rewards},
    sealed::{
        body::RoundBody,
        examine::{CertifiedEpoch, Hearing, Verdict, examine},
        round::{Form, SealedRound},
    },
};
use serde_json::value::to_raw_value;
use tokio::task::block_in_place;

use super::Node;
use crate::{
    api::blocks::Blocks,
    archive::{RoundEntry, epoch_of},
    audit::bundle::{Base64, Bundle, Certified, Close, Manifest, Outcome, Part, Round},
    records::from_json,
};

impl Node {
    /// With the epoch's snapshot and manifest, if it has a snapshot.
    pub async fn snapshot_bundle(&self, epoch: ProjectEpoch) -> Result<Bundle> {
        let consensus =
            self.certified_epoch(epoch).await?.map(|certified| manifest(&certified.consensus)).transpose()?;
        let snapshot = block_in_place(|| self.certified(epoch.snapshot_key()))?.filter(|_| consensus.is_some());
        Ok(Bundle { snapshot, manifest: consensus, ..self.empty_bundle()? })
    }

    /// `None` while the round has no certificate.
    pub async fn round_bundle(&self, entry: &RoundEntry) -> Result<Option<Bundle>> {
        let (epoch, sealed) =
            (ProjectEpoch::from(entry.slot), self.archive.seals().numbered(DocumentKind::Submission, entry.cursor)?);
        let submission = Submission::reopen(&sealed)?;
        let round = submission.rounds.get(entry.index as usize).context("a round is missing from its submission")?;
        let round = SealedRound::read(epoch.project_id, epoch.epoch, round)?;
        let basis = match round.form {
            Form::Committee { .. } => self.snapshot_bundle(epoch).await?,
            Form::Fallback(_) => self.empty_bundle()?,
        };
        let (round_id, job) = (round.round_id, round.job.clone());
        let Some(Outcome { audit_block, result, .. }) = self.outcomes(epoch, vec![round]).await?.pop() else {
            return Ok(None);
        };
        let module = Base64(self.module(job.module_address).await?.to_hbc().into());
        let round =
            Round { round_id, submission: Base64(sealed), input: Base64(job.input), module, audit_block, result };
        Ok(Some(Bundle { round: Some(round), ..basis }))
    }

    /// The first part of an epoch's bundle. `None` until its close is certified.
    pub async fn epoch_bundle(&self, epoch: ProjectEpoch) -> Result<Option<Bundle>> {
        let (Some(cursor), Some(rewards), Some(reputation)) = (
            self.archive.first_close(epoch)?,
            self.certified(epoch.rewards_key())?,
            self.certified(epoch.reputation_key())?,
        ) else {
            return Ok(None);
        };
        let sealed = self.archive.seals().numbered(DocumentKind::Close, cursor)?;
        let earlier = sealed::Close::reopen(&sealed)?.reputation_epoch.map(|of| ProjectEpoch { epoch: of, ..epoch });
        let earlier = earlier
            .map(|of| self.certified(of.reputation_key())?.context("an earlier table is missing"))
            .transpose()?;
        let consensus = self.consensus(from_json::<Rewards>(rewards.body.get().as_bytes())?.consensus_hash).await?;
        let close = Close { sealed: Base64(sealed), earlier_reputation: earlier, rewards, reputation };
        Ok(Some(Bundle {
            manifest: Some(manifest(&consensus)?),
            close: Some(close),
            ..self.snapshot_bundle(epoch).await?
        }))
    }

    pub async fn submission_part(&self, hash: B256) -> Result<Option<Part>> {
        let Some(sealed) = self.archive.seals().by_hash(hash)? else { return Ok(None) };
        let Ok(submission) = self.hub()?.open::<Submission>(&sealed) else { return Ok(None) };
        let epoch = epoch_of(&submission)?;
        let mut read: Vec<_> = submission
            .rounds
            .iter()
            .filter_map(|round| SealedRound::read(epoch.project_id, epoch.epoch, round).ok())
            .collect();
        read.sort_by_key(|round| round.slot.seq);
        read.dedup_by_key(|round| round.slot.seq);
        Ok(Some(Part::Submission { rounds: self.outcomes(epoch, read).await?, sealed: Base64(sealed) }))
    }

    /// Of those that are certified with this very task.
    async fn outcomes(&self, epoch: ProjectEpoch, rounds: Vec<SealedRound<'_>>) -> Result<Vec<Outcome>> {
        let (snapshot, mut outcomes, mut last) = (self.certified_epoch(epoch).await?, Vec::new(), None);
        for round in rounds {
            let Some(result) = self.certified(round.slot.key())? else { continue };
            let body: RoundBody = from_json(result.body.get().as_bytes())?;
            if body.round_id() == round.round_id {
                let audit_block = match snapshot.as_deref().and_then(|snapshot| drawn_at(&round, &body, snapshot)) {
                    Some(time) => Some(self.audit_block(time, &mut last).await?),
                    None => None,
                };
                outcomes.push(Outcome { seq: round.slot.seq, audit_block, result });
            }
        }
        Ok(outcomes)
    }

    async fn audit_block(&self, time: u64, last: &mut Option<Boundary>) -> Result<Block> {
        if last.is_none_or(|last| !last.is_around(time)) {
            *last = Blocks::open(self).await?.around(time).await?;
        }
        Ok(last.context("the endpoint has not reached the round's audit block")?.after)
    }

    fn certified(&self, key: ClaimKey) -> Result<Option<Certified>> {
        let Some(certificate) = self.certificates.certificate(self.network_id, key)? else { return Ok(None) };
        Ok(Some(Certified { body: from_json(&self.certificates.body(&certificate.claim)?)?, certificate }))
    }

    fn empty_bundle(&self) -> Result<Bundle> {
        let handovers = to_raw_value(&self.handovers()?.handovers)?;
        Ok(Bundle { v: Version, handovers, snapshot: None, manifest: None, round: None, close: None })
    }
}

fn manifest(consensus: &Consensus) -> Result<Manifest> {
    Ok(Manifest { consensus: from_json(&consensus.canonical())? })
}

/// The time that picks a clean round's audit block. Only an audited round may have been contested.
fn drawn_at(round: &SealedRound, body: &RoundBody, epoch: &CertifiedEpoch) -> Option<u64> {
    let (Form::Committee { task, .. }, RoundBody::Committee(record)) = (&round.form, body) else { return None };
    let is_clean = || match examine(std::slice::from_ref(round), epoch.roster.snapshot.epoch_secs, Some(epoch)).pop() {
        Some(Verdict::Valid(case)) => {
            matches!(case.hearing, Hearing::Committee { tally, .. } if tally.agreed.is_some())
        }
        _ => false,
    };
    (!record.audited || is_clean()).then(|| audit_time(task.deadline(epoch.consensus.work.round_secs)))
}
