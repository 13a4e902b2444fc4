//! Why a subscription was slashed.

use alloy_primitives::B256;
use anyhow::{Context, Result};
use quorate_chain::{Chronicle, Logged, contracts::Staking::StakingEvents};
use quorate_rules::necter::{amount::Amount, canon::Canonical, round_id::RoundId};

use super::Answer;
use crate::{evidence::Evidence, node::Node, process::date};

const MAX_SHOWN: usize = 10;

/// Newest first.
pub async fn explain(node: &Node, chronicle: &Chronicle, events: &[Logged]) -> Vec<Answer> {
    let proposals = events.iter().rev().filter_map(|logged| match &logged.event {
        StakingEvents::SlashProposed(proposed) => Some((logged, proposed.clone())),
        _ => None,
    });
    let mut answers = Vec::new();
    for (logged, proposed) in proposals.take(MAX_SHOWN).collect::<Vec<_>>() {
        let (hash, amount) = (proposed.evidenceHash, Amount(proposed.amount).in_necta());
        let ending = events.iter().find_map(|later| match &later.event {
            StakingEvents::Slashed(slashed) if slashed.evidenceHash == hash => {
                let (taken, left) = (Amount(slashed.amount).in_necta(), Amount(slashed.collateral).in_necta());
                Some((
                    later,
                    format!(
                        "The slash took {taken} and left {left}{}.",
                        if slashed.jailed { ", which jailed it" } else { "" }
                    ),
                ))
            }
            StakingEvents::SlashCancelled(cancelled) if cancelled.evidenceHash == hash => {
                Some((later, format!("The arbiter cancelled this slash of {amount}.")))
            }
            _ => None,
        });
        let remedy =
            ending.is_none().then(|| format!("ask the arbiter to cancel it before {}", date(proposed.executableAt)));
        let (latest, outcome) = ending.unwrap_or((logged, format!("A slash of {amount} is pending.")));
        let (why, round_id) = match offence(node, hash).await {
            Ok((deed, round_id)) => (format!("It {deed}; the evidence holds."), Some(round_id)),
            Err(error) => (format!("Its evidence could not be confirmed: {error:#}."), None),
        };
        answers.push(Answer {
            details: vec![outcome, format!("The evidence is {hash}.")],
            transaction: chronicle.transaction(latest).await.ok().flatten(),
            check: round_id.map(|round_id| format!("quorate export round {round_id}")),
            remedy,
            ..Answer::new("slash", format!("Why was a slash proposed in block {}?", logged.block_number), why)
        });
    }
    if answers.is_empty() {
        answers.push(Answer::new("slash", "Was it slashed?", "No slash has ever been proposed against it."));
    }
    answers
}

/// The chain has only the evidence's hash, and one offence can have many, so the Hub is asked for this one.
async fn offence(node: &Node, hash: B256) -> Result<(String, RoundId)> {
    let evidence = Some(node.hub()?.slash_evidence(hash).await?).filter(|evidence| evidence.hash() == hash);
    let evidence = evidence.context("the Hub serves other evidence under its hash")?;
    let round_id = evidence.round_id;
    Ok((Evidence::Miner(evidence.into()).verify(&node.network, &node.lineage())?.deed, round_id))
}
