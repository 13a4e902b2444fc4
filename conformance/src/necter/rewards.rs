//! An epoch's close: reputation, units, amounts and the reward receipt.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256};
use anyhow::Result;
use quorate_proto::ed25519::PublicKey;
use quorate_rules::necter::{
    Code,
    amount::Amount,
    canon::Canonical,
    finality::Finality,
    keys::Purpose,
    leader::{leaders, rank},
    reputation::Conduct,
    rewards::{Distribution, Payment, RewardReceipt, Rewards, reward_leaf, reward_tree},
    units::{Earnings, MinerUnits},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{canonical_text, endorsements};
use crate::input::Input;

pub fn reputation(input: Input) -> Result<Value> {
    Ok(json!({"reputation": Conduct::deserialize(input.0)?.next_reputation(input.get("reputation")?)}))
}

pub fn units(input: Input) -> Result<Value> {
    let (mut earnings, gas_per_unit) = (Earnings::default(), input.get("gas_per_unit")?);
    for record in input.exact::<Vec<Finality>>("records", Code::InvalidVote)? {
        earnings.add(&record, gas_per_unit);
    }
    let capped = earnings.capped(input.get("max_recipients_per_epoch")?, input.get("max_units_per_epoch")?);
    Ok(json!({"capped": capped, "units": earnings}))
}

pub fn amounts(input: Input) -> Result<Value> {
    let economics = input.exact("economics", Code::InvalidManifest)?;
    let Distribution { epoch_cap, shares, totals } =
        Distribution::new(&economics, input.get("epoch_secs")?, &input.get::<Vec<_>>("units")?);
    let row = |(Payment { amount, miner, units }, g)| json!({"amount": amount, "g": g, "miner": miner, "units": units});
    Ok(json!({"epoch_cap": epoch_cap, "shares": shares.into_iter().map(row).collect::<Vec<_>>(), "totals": totals}))
}

pub fn merkle(input: Input) -> Result<Value> {
    #[derive(Deserialize)]
    struct Row {
        amount: Amount,
        miner: Address,
    }
    let (project_id, epoch) = (input.get("project_id")?, input.get("epoch")?);
    let mut rows: Vec<Row> = input.get("entries")?;
    let tree = reward_tree(project_id, epoch, rows.iter().map(|row| (row.miner, row.amount)));
    rows.sort_by_key(|row| row.miner);
    let in_tree = rows.into_iter().filter_map(|Row { amount, miner }| {
        let leaf = reward_leaf(project_id, epoch, miner, amount);
        tree.proof(leaf).map(|proof| json!({"amount": amount, "leaf": leaf, "miner": miner, "proof": proof}))
    });
    Ok(json!({"leaves": in_tree.collect::<Vec<_>>(), "root": tree.root()}))
}

/// Each validator's rank, and the leader of each attempt.
pub fn leader_order(input: Input, subject_key: &str) -> Result<(BTreeMap<PublicKey, B256>, Vec<PublicKey>)> {
    let (subject, epoch) = (input.get(subject_key)?, input.get("epoch")?);
    let validators: Vec<PublicKey> = input.get("validators")?;
    let ranks = validators.iter().map(|validator| (*validator, rank(validator, subject, epoch))).collect();
    Ok((ranks, leaders(&validators, subject, epoch).take(input.get::<u16>("attempts")?.into()).collect()))
}

pub fn leader(input: Input) -> Result<Value> {
    let (ranks, leaders) = leader_order(input, "subject")?;
    Ok(json!({"leaders": leaders, "ranks": ranks}))
}

pub fn receipt(input: Input) -> Result<Value> {
    let (project_id, epoch) = (input.get("project_id")?, input.get("epoch")?);
    let mut rows: Vec<MinerUnits> = input.get("units")?;
    rows.sort_by_key(|row| row.miner);
    let consensus = input.exact("consensus", Code::InvalidManifest)?;
    let body = Rewards::new(input.get("chain_id")?, project_id, epoch, &consensus, &rows);
    let (attestations, receipt_hash) = (endorsements(input, Purpose::Reward, &body)?, body.hash());
    let first_leaders: Vec<_> = leaders(&input.get::<Vec<_>>("validators")?, project_id, epoch).take(4).collect();
    Ok(json!({
        "canonical": canonical_text(&body)?,
        "epoch_round_id": body.round_id(0),
        "epoch_vote_round_message": body.round_message(0),
        "leaders_attempts_0_3": first_leaders,
        "receipt": RewardReceipt { body, attestations, receipt_hash },
        "receipt_hash": receipt_hash,
    }))
}
