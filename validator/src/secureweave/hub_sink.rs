//! The `hub` sink: attestations, votes and reward receipts exactly as Necter signs them, and reputation tables.

use anyhow::{Context, Result};
use quorate_proto::{Claim, ClaimKey, Kind};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        keys::{Endorsement, Purpose},
        rewards::RewardReceipt,
    },
    sealed::body::RoundBody,
};
use quorate_storage::OutboxEntry;
use reqwest::StatusCode;
use tokio::task::block_in_place;

use super::endorsements;
use crate::{
    hub::{CertifiedTable, HubError, Votes},
    node::Node,
    records::from_json,
};

/// Returns the entries that need no further attempt, or an error if the Hub cannot be reached at all.
pub async fn deliver(node: &Node, owed: &[OutboxEntry]) -> Result<Vec<OutboxEntry>> {
    let key = node.identity.node_key();
    let (snapshots, rounds): (Vec<_>, Vec<_>) =
        owed.iter().cloned().partition(|entry| entry.claim.kind == Kind::Snapshot);
    let mut done = Vec::new();
    for entry in snapshots {
        let epoch: ProjectEpoch = block_in_place(|| from_json(&node.certificates.body(&entry.claim)?))?;
        let sent =
            node.hub()?.endorse_snapshot(epoch, &Endorsement::sign(key, Purpose::Snapshot, entry.claim.digest)).await;
        if is_settled(node, sent, format!("our attestation of {epoch}"))? {
            done.push(entry);
        }
    }
    let mut votes = Votes::default();
    block_in_place(|| {
        for entry in &rounds {
            match from_json(&node.certificates.body(&entry.claim)?)? {
                RoundBody::Committee(finality) => votes.finality_votes.push(finality.sign(key)),
                RoundBody::Fallback { receipt, round } => {
                    votes.exec_votes.push(round.vote(key, receipt, node.config.payout_address, Vec::new()));
                }
            }
        }
        anyhow::Ok(())
    })?;
    if !rounds.is_empty() && is_settled(node, node.hub()?.send_votes(&votes).await, "our votes".into())? {
        done.extend(rounds);
    }
    Ok(done)
}

/// With the attestations that are held.
pub fn reward_receipt(node: &Node, claim: &Claim) -> Result<RewardReceipt> {
    let (body, receipt_hash) = (from_json(&node.certificates.body(claim)?)?, claim.digest);
    Ok(RewardReceipt { body, attestations: endorsements::attestations(node, receipt_hash)?, receipt_hash })
}

pub fn certified_table(node: &Node, key: ClaimKey) -> Result<Option<CertifiedTable>> {
    let Some(certificate) = node.certificates.certificate(node.network_id, key)? else { return Ok(None) };
    Ok(Some(CertifiedTable { table: from_json(&node.certificates.body(&certificate.claim)?)?, certificate }))
}

/// Delivers one of a close's two claims, and says whether it needs no further attempt.
pub async fn deliver_close(node: &Node, claim: Claim) -> Result<bool> {
    let sent = if claim.kind == Kind::Reputation {
        let table = block_in_place(|| certified_table(node, claim.key()))?;
        node.hub()?.send_table(&table.context("a table's certificate is missing")?).await
    } else if endorsements::gather(node, claim).await? {
        node.hub()?.send_receipt(&block_in_place(|| reward_receipt(node, &claim))?).await
    } else {
        return Ok(false);
    };
    is_settled(node, sent, claim.key().to_string())
}

pub fn is_settled(node: &Node, sent: Result<(), HubError>, what: String) -> Result<bool> {
    let (result, failure) = match sent {
        Ok(()) | Err(HubError::Status(StatusCode::CONFLICT)) => ("accepted", None),
        // The Hub read it and will never take it.
        Err(HubError::Status(StatusCode::UNPROCESSABLE_ENTITY)) => {
            node.report(format!("the Hub rejected {what}"));
            ("rejected", None)
        }
        Err(error) => ("failed", Some(error)),
    };
    node.metrics.delivered(result);
    let problem = failure.as_ref().map(|error| match error {
        HubError::Status(StatusCode::UNAUTHORIZED) => format!("{error}; is this machine's clock over 300 s off?"),
        _ => error.to_string(),
    });
    let before = std::mem::replace(&mut *node.delivery_problem.lock(), problem.clone());
    if let (None, Some(problem)) = (before, problem) {
        tracing::warn!("cannot deliver {what}, and will keep trying: {problem}");
    }
    match failure {
        None => Ok(true),
        // It may concern this entry alone.
        Some(HubError::Status(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND)) => Ok(false),
        Some(error) => Err(error.into()),
    }
}
