//! Whole histories: raw logs go through the node's decoder, and the answers are compared with the contracts' views.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256, LogData, U64, U256};
use anyhow::{Context, Result, ensure};
use quorate_chain::interfold::decode::{self, Deployment};
use quorate_rules::{
    blocks::Block,
    interfold::{
        DEFAULT_BUDGET, Entrant, Event, Finalization, Moment, Prediction, Replay, Search, Sortition, Verdict,
        committee_hash,
    },
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::selection::operators;
use crate::input::Input;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Log {
    address: Address,
    #[serde(flatten)]
    data: LogData,
    block_number: U64,
    log_index: U64,
    transaction_hash: B256,
}

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "camelCase")]
enum Call {
    SubmitTicket { block: u64, e3_id: U256, operator: Address, ticket: U256 },
    FinalizeCommittee { block: u64, e3_id: U256 },
}

struct History {
    replay: Replay,
    blocks: BTreeMap<u64, Block>,
}

pub fn answer(input: Input) -> Result<Value> {
    let history = History::read(input)?;
    let replay = &history.replay;
    let now = Moment::end_of(*history.blocks.values().next_back().context("it has no blocks")?);
    let requests = replay.requests().iter().map(|&e3_id| {
        let answer = replay.sortition(e3_id, now).map_err(Into::into).and_then(|sortition| request(&sortition));
        answer.with_context(|| format!("request {e3_id:#x}"))
    });
    let calls = input.get::<Vec<Call>>("calls")?.into_iter().map(|call| history.call(call));
    Ok(json!({
        "requests": requests.collect::<Result<Value>>()?,
        "randomness_degraded": replay.randomness_degraded(now),
        "calls": calls.collect::<Result<Value>>()?,
    }))
}

impl History {
    fn read(input: Input) -> Result<Self> {
        let addresses = Input(input.value("addresses")?);
        let deployment = Deployment {
            chain_id: input.get("chain_id")?,
            interfold: addresses.get("interfold")?,
            registry: addresses.get("registry")?,
            bonding: addresses.get("bonding")?,
            first_block: 0,
        };
        let blocks = input.get::<Vec<Block>>("blocks")?.into_iter().map(|block| (block.number, block)).collect();
        let mut history = Self { replay: Replay::new(deployment.chain_id), blocks };
        for log in input.get::<Vec<Log>>("logs")? {
            let Some(change) = decode::change(&deployment, log.address, &log.data)? else { continue };
            let at = Moment { log_index: log.log_index.to(), ..history.end_of(log.block_number.to())? };
            history.replay.apply(Event { at, transaction: log.transaction_hash, emitter: log.address, change })?;
        }
        history.blocks.values().for_each(|block| history.replay.learn_block_hash(block.number, block.hash));
        Ok(history)
    }

    fn end_of(&self, number: u64) -> Result<Moment> {
        self.blocks.get(&number).copied().map(Moment::end_of).with_context(|| format!("it has no block {number}"))
    }

    fn call(&self, call: Call) -> Result<String> {
        let answer = match call {
            Call::SubmitTicket { block, e3_id, operator, ticket } => {
                self.replay.submit_ticket(e3_id, operator, ticket, self.end_of(block)?)?.map(|()| "ok")
            }
            Call::FinalizeCommittee { block, e3_id } => {
                self.replay.finalize_committee(e3_id, self.end_of(block)?)?.map(|finalization| match finalization {
                    Finalization::Committee(_) => "finalized",
                    Finalization::Failure(_) => "failed",
                })
            }
        };
        Ok(answer.map_or_else(|revert| format!("{revert:?}"), Into::into))
    }
}

fn request(sortition: &Sortition) -> Result<Value> {
    // These histories come from the real contracts, so a difference is our mistake.
    ensure!(sortition.differences.is_empty(), "we found differences: {:?}", sortition.differences);
    let (outcome, failure_reason) = match sortition.verdict() {
        Verdict::Agrees => ("finalized", None),
        Verdict::Failed { reason, .. } => ("failed", Some(reason.0)),
        Verdict::Open | Verdict::Differs => ("open", None),
    };
    // The committee that we rebuilt, not the one that was logged.
    let rebuilt = sortition.committee.as_ref().and_then(|_| sortition.candidates.committee());
    let prediction = Prediction::new(sortition, Search::quiet(DEFAULT_BUDGET)).filter(Prediction::everyone_sent_best);
    if let (Some(prediction), Some(_)) = (&prediction, &rebuilt) {
        let predicted = prediction.candidates.as_ref().and_then(|candidates| candidates.committee());
        ensure!(predicted == rebuilt, "everyone sent its best ticket, but we predicted {predicted:?}");
    }
    let hash = rebuilt.as_deref().map(|members| committee_hash(&operators(members)));
    let rebuilt = rebuilt.unwrap_or_default();
    let is_expelled =
        |party: &usize| sortition.committee.as_ref().is_some_and(|logged| logged.expelled.contains(party));
    let terms = &sortition.terms;
    Ok(json!({
        "e3_id": B256::from(terms.e3_id),
        "capped": terms.capped,
        "threshold": [terms.threshold.viable, terms.threshold.seats],
        "request_time": terms.at.timestamp,
        "ticket_price": B256::from(terms.ticket_price),
        "seed": sortition.seed(),
        "deadline": sortition.deadline(),
        "eligible": sortition.pool.entrants.iter().map(|entrant| eligible(entrant, terms.capped)).collect::<Result<Value>>()?,
        "submissions": sortition.submissions.len(),
        "everyone_sent_best": prediction.is_some(),
        "outcome": outcome,
        "failure_reason": failure_reason,
        "committee": operators(&rebuilt),
        "scores": rebuilt.iter().map(|member| member.score).collect::<Vec<_>>(),
        "committee_hash": hash,
        "expelled": (0..rebuilt.len()).filter(is_expelled).map(|party| rebuilt[party].operator).collect::<Vec<_>>(),
    }))
}

fn eligible(entrant: &Entrant, capped: bool) -> Result<Value> {
    let tickets = u64::try_from(entrant.tickets).ok().context("a count of tickets does not fit a JSON number")?;
    let mut shown = json!({"operator": entrant.operator, "balance": B256::from(entrant.balance), "tickets": tickets});
    if capped {
        shown["owner"] = json!(entrant.owner.unwrap_or_default());
    }
    Ok(shown)
}
