//! Interfold's vectors, which go by their file's `kind`.

mod replay;
mod selection;

use alloy_primitives::Address;
use anyhow::Result;
use quorate_rules::interfold::{
    AdmissionPolicy, Draw, Moment, Response, VrfRequest, aggregator, block_hash_seed, committee_hash, operator,
    vrf_seed,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::input::{Input, unknown};

/// Only Interfold's files name a kind.
pub fn kind(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct File {
        kind: String,
    }
    let file: File = serde_json::from_str(text).ok().filter(|_| text.trim_start().starts_with('{'))?;
    Some(file.kind)
}

pub fn answer(kind: &str, input: Input) -> Result<Value> {
    Ok(match kind {
        "admission" => {
            let policy: AdmissionPolicy = input.get("policy")?;
            json!({"admitted": policy.admits(input.get("since")?, input.get("time")?, input.get("active_at_pause")?)})
        }
        "aggregator" => json!({"active": aggregator(input.get("n")?, &input.get("skipped")?)}),
        "best_ticket" => selection::best_ticket(input)?,
        "buffer" => json!({"buffer": operator::buffer(input.get("t")?, input.get("n")?)}),
        "committee" => selection::committee(input)?,
        "committee_hash" => json!({"hash": committee_hash(&input.get::<Vec<_>>("committee")?)}),
        "replay" => replay::answer(input)?,
        "response" => response(input)?,
        "score" => json!({"score": draw(input)?.score(input.get("operator")?, input.get("ticket")?)}),
        "seed" if input.has("block_hash") => {
            json!({"seed": block_hash_seed(input.get("block_hash")?, input.get("e3_id")?)})
        }
        "seed" => json!({"seed": seed_of(input)?}),
        "shortlist" => selection::shortlist(input)?,
        "timer" => {
            let (deadline, now) = (input.get("deadline")?, input.get("now")?);
            json!({"delay": operator::finalization_delay(deadline, now, input.get("rank")?, input.get("max_rank")?)})
        }
        other => unknown("kind", other)?,
    })
}

fn draw(input: Input) -> Result<Draw> {
    Ok(Draw { e3_id: input.get("e3_id")?, seed: input.get("seed")? })
}

fn seed_of(input: Input) -> Result<Value> {
    let (word, chain_id, registry) = (input.get("word")?, input.get("chain_id")?, input.get("registry")?);
    Ok(json!(vrf_seed(word, chain_id, registry, input.get("e3_id")?, input.get("request_id")?)))
}

fn response(input: Input) -> Result<Value> {
    let moment = |block, time| -> Result<_> {
        Ok(Moment { block: input.get(block)?, log_index: 0, timestamp: input.get(time)? })
    };
    let (requested, now) = (moment("request_block_number", "request_time")?, moment("head", "now")?);
    let request = VrfRequest {
        provider: Address::ZERO,
        request_id: input.get("request_id")?,
        response_deadline: input.get("randomness_deadline")?,
        window: input.get("window")?,
    };
    let response = Response {
        word: input.get("word")?,
        fulfilled_at: input.get("fulfilled_at")?,
        block: input.get("fulfilled_block")?,
    };
    let ready = input.get("fulfilled")? && request.check(requested, &response, now).is_ok();
    let seed = ready.then(|| seed_of(input)).transpose()?;
    Ok(json!({"ready": ready, "seed": seed, "deadline": request.ticket_deadline(ready.then_some(&response))}))
}
