//! Verifies evidence against miners, and keeps one slash for each offence.

use alloy_primitives::B256;
use anyhow::Result;
use axum::{body::Bytes, extract::State, http::StatusCode};
use quorate::{
    api::{ApiError, Json, found, slashes::Slash},
    evidence::offence_id,
    records::{get_json, json},
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{Code, canon, evidence::Evidence, params::PARAMS},
};
use quorate_storage::Changes;

use super::{Hub, routes::Shared, tables::OFFENCES};

pub(super) async fn submit(State(hub): Shared, text: Bytes) -> Result<(StatusCode, Json<Slash>), ApiError> {
    let evidence: Evidence = canon::parse_exact(&text, Code::InvalidEvidence)?;
    let (bp, stale_from) = hub.weigh(&evidence)?;
    let (_, ledger) = hub.ledger().await?;
    let (offence, mut state) = (offence_id(evidence.offence_key()), hub.state.lock());
    if let Some(first) = get_json::<B256>(&hub.db, OFFENCES, offence)? {
        return Ok((StatusCode::OK, Json(found("slash", hub.listings.slash(first)?)?)));
    }
    let is_fresh = state.now < stale_from && ledger.get(&evidence.subscription_id).is_some();
    Code::InvalidEvidence.unless(is_fresh, "it is stale: its epoch ended over a day ago, or the bond is withdrawn")?;
    let (slash, mut changes) = (Slash::recorded(&evidence, bp, state.now), Changes::default());
    changes.put(OFFENCES, offence, json(&slash.evidence_hash));
    hub.listings.add_slash(&slash, &evidence, changes)?;
    state.enforce(&slash);
    Ok((StatusCode::CREATED, Json(slash)))
}

impl Hub {
    /// If the evidence holds: the share that it costs, and when the bond behind the vote may be gone.
    fn weigh(&self, evidence: &Evidence) -> Result<(u64, u64), ApiError> {
        evidence.verify(&self.validators_at(evidence.issued_at()))?;
        let epoch = ProjectEpoch { project_id: evidence.project_id, epoch: evidence.epoch };
        let round = self.archive.by_id(&evidence.round_id)?;
        let valid = round.map_or(Ok(None), |_| self.valid_epoch(epoch))?;
        let valid = valid.ok_or_else(|| Code::InvalidEvidence.because("this Hub sealed no such round"))?;
        // Nothing signs the subscription, and anyone can bond another's key.
        let entries = &valid.roster.snapshot.entries;
        let entry = entries.binary_search_by_key(&evidence.node_key, |entry| entry.node_key).ok();
        let is_theirs = entry.is_some_and(|index| entries[index].subscription_id == evidence.subscription_id);
        Code::InvalidEvidence.unless(is_theirs, "the subscription is not that key's in the epoch's snapshot")?;
        let end = valid.consensus.work.epoch_secs.start(epoch.epoch + 1);
        Ok((evidence.kind.slash_bp(valid.consensus.economics.slashing_bp), end + PARAMS.unbonding_secs))
    }
}
