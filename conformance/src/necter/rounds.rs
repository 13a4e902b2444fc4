//! From a task to its votes, its finality record and evidence.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use anyhow::{Result, bail};
use quorate_rules::necter::{
    Code,
    amount::Amount,
    audit::{audit_draw, is_sampled},
    canon::Canonical,
    consensus::Consensus,
    evidence::Evidence,
    execution::{ExecRound, exec_round_message},
    finality::{Finality, finalized},
    receipt::{Effects, Receipt},
    roster::Roster,
    round_id::RoundId,
    tally::{Poll, Tally},
    task::Task,
    vote::{Ballot, TaskVote, task_round_message},
};
use serde_json::{Value, json};

use super::canonical_text;
use crate::input::{Input, unknown};

fn read_task(input: Input) -> Result<Task> {
    input.exact("task", Code::InvalidTask)
}

fn roster(input: Input) -> Result<Roster> {
    Ok(Roster::new(input.exact("snapshot", Code::InvalidSnapshot)?, input.get("committee")?)?)
}

pub fn task(input: Input) -> Result<Value> {
    match input.op()? {
        "derive" => {
            let task = read_task(input)?;
            let deadline = task.deadline(input.get("round_secs")?);
            Ok(json!({"canonical": canonical_text(&task)?, "round_deadline": deadline, "round_id": task.round_id()}))
        }
        "validate" => {
            let consensus: Consensus = input.exact("consensus", Code::InvalidManifest)?;
            read_task(input)?.validate(&consensus, consensus.hash(), input.get("set_hash")?)?;
            Ok(json!({"valid": true}))
        }
        other => unknown("op", other),
    }
}

pub fn task_vote(input: Input) -> Result<Value> {
    match input.op()? {
        "sign" => {
            let (task, key, payout) = (read_task(input)?, input.node_key("node_seed")?, input.get("payout_address")?);
            let receipt = input.exact("receipt", Code::InvalidVote)?;
            let vote = Ballot::sign(&key, &task.round_id(), input.get("position")?, payout, receipt).to_vote(&task);
            Ok(json!({
                "receipt_hash": vote.receipt_hash,
                "round_message": task_round_message(&vote.round_id, vote.receipt_hash, payout),
                "round_signature": vote.round_signature,
                "signature": vote.signature,
                "vote": vote,
            }))
        }
        "verify" => {
            let (roster, vote): (_, TaskVote) = (roster(input)?, input.exact("vote", Code::InvalidVote)?);
            Poll::new(&roster, &vote.task)?.admit(&vote)?;
            Ok(json!({"valid": true}))
        }
        other => unknown("op", other),
    }
}

/// The receipt of a call whose effects the case states.
pub fn receipt(input: Input) -> Result<(Receipt, Effects)> {
    let effects = Effects {
        success: input.get("success")?,
        gas_used: input.get("gas_used")?,
        output: input.get("output_utf8")?,
        events: input.exact("events", Code::InvalidJson)?,
    };
    let (function, call_input) = (input.text("function")?, input.text("input_utf8")?);
    Ok((Receipt::new(input.get("module_address")?, function, call_input.as_bytes(), &effects), effects))
}

/// An execution vote may name none, as null or as the empty line that it signs.
pub fn payout(input: Input) -> Result<Option<Address>> {
    if input.value("payout_address")? == "" { Ok(None) } else { input.get("payout_address") }
}

pub fn execution(input: Input) -> Result<Value> {
    match input.op()? {
        "receipt" => Ok(json!({"receipt_hash": receipt(input)?.0.hash()})),
        "vote" => {
            let round: ExecRound = input.exact("round", Code::InvalidVote)?;
            let (receipt, state) =
                (input.exact("receipt", Code::InvalidVote)?, input.exact("state", Code::InvalidVote)?);
            let vote = round.vote(&input.node_key("node_seed")?, receipt, payout(input)?, state);
            Ok(json!({
                "receipt_hash": vote.receipt_hash,
                "round_id": vote.round_id,
                "round_message": exec_round_message(&vote.round_id, vote.receipt_hash, vote.payout_address, &vote.state),
                "round_signature": vote.round_signature,
                "signature": vote.signature,
            }))
        }
        other => unknown("op", other),
    }
}

/// The tally of the case's votes, and the indexes of those rejected.
fn tally(input: Input, task: &Task) -> Result<(Tally, Vec<usize>)> {
    let roster = roster(input)?;
    // A task of another snapshot has no poll, so none of its votes is admitted.
    let poll = Poll::new(&roster, task).ok();
    let admit = |vote: Option<TaskVote>| poll.as_ref()?.admit(&vote?).ok();
    let ballots: Vec<_> = input.each("votes")?.into_iter().map(admit).collect();
    let rejected = (0..ballots.len()).filter(|&index| ballots[index].is_none()).collect();
    Ok((poll.map(|poll| poll.tally(ballots.iter().flatten())).unwrap_or_default(), rejected))
}

pub fn committee_tally(input: Input) -> Result<Value> {
    let (Tally { counted, equivocators, agreed }, rejected) = tally(input, &read_task(input)?)?;
    let mut counts = BTreeMap::new();
    counted.iter().for_each(|(_, receipt_hash)| *counts.entry(receipt_hash).or_insert(0) += 1);
    Ok(json!({
        "clean": agreed.is_some(),
        "contested": agreed.is_none(),
        "counted": counted.iter().map(|(voter, _)| voter.public_key).collect::<Vec<_>>(),
        "equivocators": equivocators,
        "hash": agreed.map(|agreed| agreed.receipt_hash),
        "rejected": rejected,
        "tally": counts,
    }))
}

pub fn audit(input: Input) -> Result<Value> {
    let (RoundId::Task(round) | RoundId::Exec(round)) = input.get("round_id")? else {
        bail!("`round_id` does not name a task");
    };
    let block_hash = input.get("audit_block_hash")?;
    let audit = input.get("contested")? || is_sampled(round, block_hash, input.get("audit_bp")?);
    Ok(json!({"audit": audit, "audit_draw": audit_draw(round, block_hash)}))
}

pub fn finality(input: Input) -> Result<Value> {
    match input.op()? {
        "sign" => {
            let vote = input.exact::<Finality>("record", Code::InvalidVote)?.sign(&input.node_key("validator_seed")?);
            let record = &vote.finality;
            Ok(json!({
                "canonical": canonical_text(record)?,
                "finality_hash": record.hash(),
                "round_message": record.round_message(record.hash()),
                "round_signature": vote.round_signature,
                "signature": vote.signature,
                "vote": vote,
            }))
        }
        "build" => {
            let (task, audit): (_, Option<Receipt>) = (read_task(input)?, input.get("audit_receipt")?);
            let record = Finality::new(&task, &tally(input, &task)?.0, audit.as_ref())?;
            Ok(json!({"finality_hash": record.hash(), "record": record}))
        }
        "certify" => {
            let well_formed: Vec<_> = input.each("votes")?.into_iter().flatten().collect();
            let record = finalized(&well_formed, &input.get::<Vec<_>>("validators")?);
            Ok(json!({"finality_hash": record.map(Finality::hash)}))
        }
        other => unknown("op", other),
    }
}

pub fn evidence(input: Input) -> Result<Value> {
    let evidence: Evidence = input.exact("evidence", Code::InvalidEvidence)?;
    evidence.verify(&input.get::<Vec<_>>("validators")?)?;
    let amount = input.get::<Amount>("bonded")?.basis_points(input.get("bp")?);
    Ok(json!({"amount": amount, "evidence_hash": evidence.hash(), "valid": true}))
}
