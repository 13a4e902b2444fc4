//! Builds Necter's evidence against the miners who lied in an audited round, keeps it, and gives it to the Hub.

use anyhow::{Context, Result};
use quorate_proto::Claim;
use quorate_rules::{
    duties::ProjectEpoch,
    necter::finality::Finality,
    sealed::{
        conduct::{Behaviour, FinalRound, judge},
        round::{Form, SealedRound},
    },
};
use tokio::task::block_in_place;

use super::{endorsements, hub_sink::is_settled};
use crate::{
    evidence::{Evidence, offence_id},
    node::Node,
    records::from_json,
};

/// Says whether the round needs no further attempt.
pub async fn deliver(node: &Node, claim: Claim) -> Result<bool> {
    let record: Finality = from_json(&node.certificates.body(&claim)?)?;
    let epoch = ProjectEpoch { project_id: record.project_id, epoch: record.epoch };
    let Some(entry) = node.archive.by_id(&record.round_id)? else {
        // Once the epoch's submissions are all here, this one is missing because the Hub showed us another.
        return node.has_pulled_all_of(epoch);
    };
    if entry.votes <= record.voters.len() {
        return Ok(true);
    }
    let Ok(Some(snapshot)) = node.certified_epoch(epoch).await else { return Ok(false) };
    let (_, submission) = block_in_place(|| node.archive.submission(entry.cursor))?;
    let sealed = submission.rounds.get(entry.index as usize).context("a round is missing from its submission")?;
    let Form::Committee { task, transcript } = SealedRound::read(epoch.project_id, epoch.epoch, sealed)?.form else {
        return Ok(true);
    };
    let deeds = judge(&[FinalRound { task: &task, transcript, record: &record }], &snapshot)?;
    let is_overruled = deeds.iter().any(|deed| matches!(deed.behaviour, Behaviour::Overruled(_)));
    let finality = match is_overruled && endorsements::gather(node, claim).await? {
        true => Some(endorsements::finality_votes(node, claim.digest, &record)?),
        false => None,
    };
    let mut ids = Vec::new();
    for evidence in deeds.iter().filter_map(|deed| deed.evidence(finality.as_deref())) {
        let id = offence_id(evidence.offence_key());
        if let Some(finding) =
            block_in_place(|| node.locker.keep(id, &Evidence::Miner(evidence.into()), &node.network, &node.lineage()))?
        {
            tracing::info!(%id, "evidence: {} {}", finding.accused, finding.deed);
        }
        ids.push(id);
    }
    let mut is_done = finality.is_some() || !is_overruled;
    for id in ids {
        let file = node.locker.file(id)?.context("evidence is missing")?;
        is_done &= is_settled(node, node.hub()?.send_evidence(file).await, format!("the evidence {id}"))?;
    }
    Ok(is_done)
}
