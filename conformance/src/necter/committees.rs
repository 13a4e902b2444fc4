//! From the beacon to a snapshot and its draws.

use anyhow::{Context, Result};
use quorate_rules::{
    blocks::Boundary,
    necter::{
        Code,
        canon::Canonical,
        epoch::{EpochLength, beacon_value},
        keys::{Purpose, endorsers},
        roster::{committee_hash, seats},
        snapshot::{Entry, Snapshot},
        sortition::{Pick, Weights, seed, weight},
    },
};
use serde_json::{Value, json};

use super::{canonical_text, endorsements};
use crate::input::{Input, unknown};

pub fn beacon(input: Input) -> Result<Value> {
    match input.op()? {
        "select" => {
            let block = Boundary::find(&input.get::<Vec<_>>("blocks")?, input.get("target_time")?).map(|b| b.before);
            Ok(json!({"block": block, "value": block.map(|block| beacon_value(block.hash))}))
        }
        "target_time" => {
            let (length, epoch): (EpochLength, _) = (input.get("epoch_secs")?, input.get("epoch")?);
            let target_time = length.beacon_time(epoch, input.get("beacon_offset_secs")?);
            Ok(json!({"start": length.start(epoch), "target_time": target_time}))
        }
        other => unknown("op", other),
    }
}

pub fn snapshot(input: Input) -> Result<Value> {
    let read = || -> Result<Snapshot> {
        let snapshot: Snapshot = input.exact("snapshot", Code::InvalidSnapshot)?;
        snapshot.validate()?;
        Ok(snapshot)
    };
    match input.op()? {
        "sign" => {
            let snapshot = read()?;
            let attestations = endorsements(input, Purpose::Snapshot, &snapshot)?;
            Ok(
                json!({"attestations": attestations, "canonical": canonical_text(&snapshot)?, "set_hash": snapshot.hash()}),
            )
        }
        "verify" => {
            let well_formed: Vec<_> = input.each("attestations")?.into_iter().flatten().collect();
            let validators: Vec<_> = input.get("validators")?;
            let (signers, valid) = endorsers(&well_formed, Purpose::Snapshot, read()?.hash(), &validators);
            Ok(json!({"signers": signers, "valid": valid}))
        }
        other => unknown("op", other),
    }
}

/// The entries, their weights, and those as decimals.
fn weighed(input: Input) -> Result<(Vec<Entry>, Weights, Vec<String>)> {
    let entries: Vec<Entry> = input.exact("entries", Code::InvalidSnapshot)?;
    let weights = Weights::new(&entries, input.get("weight_cap")?, input.get("weight_unit_wei")?)?;
    let decimals = (0..entries.len()).map(|index| weights.of(index).to_string()).collect();
    Ok((entries, weights, decimals))
}

pub fn weights(input: Input) -> Result<Value> {
    match input.op()? {
        "one" => {
            let (cap, unit) = (input.get("weight_cap")?, input.get("weight_unit_wei")?);
            let weight = weight(input.get("collateral")?, input.get("reputation")?, cap, unit);
            Ok(json!({"w": weight.context("the weight is not defined")?.to_string()}))
        }
        "entries" => {
            let (_, weights, decimals) = weighed(input)?;
            Ok(json!({"W": weights.total().to_string(), "w": decimals}))
        }
        other => unknown("op", other),
    }
}

pub fn sortition(input: Input) -> Result<Value> {
    let (entries, weights, decimals) = weighed(input)?;
    let (beacon, project_id, set_hash) = (input.get("beacon")?, input.get("project_id")?, input.get("set_hash")?);
    let seed = seed(beacon, project_id, input.get("epoch")?, input.get("seq")?, set_hash);
    let draw = weights.draw(seed, input.get("committee")?);
    let seats = seats(&draw, &entries, &weights);
    let step =
        |(j, pick): (usize, &Pick)| json!({"index": pick.index, "j": j, "word": pick.word, "x": pick.x.to_string()});
    Ok(json!({
        "b_eff": draw.b_eff,
        "committee_hash": committee_hash(&seats),
        "draw": seats,
        "draws": draw.picks.iter().enumerate().map(step).collect::<Vec<_>>(),
        "fallback": draw.fallback,
        "k_eff": draw.k_eff,
        "q": draw.quorum,
        "seed": draw.seed,
        "weights": decimals,
    }))
}
