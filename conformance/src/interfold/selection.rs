//! Best tickets, shortlists and candidate insertion.

use alloy_primitives::{Address, B256, U256};
use anyhow::{Context, Result};
use quorate_rules::interfold::{
    Candidate, Candidates, DEFAULT_BUDGET, Entrant, Insertion, Search,
    operator::{Shape, Shortlist},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::draw;
use crate::input::Input;

#[derive(Deserialize)]
struct Holder {
    operator: Address,
    owner: Option<Address>,
    tickets: U256,
}

impl From<Holder> for Entrant {
    fn from(Holder { operator, owner, tickets }: Holder) -> Self {
        Self { operator, owner, tickets, balance: tickets }
    }
}

pub fn best_ticket(input: Input) -> Result<Value> {
    let entrant = Holder::deserialize(input.0)?.into();
    let best = Search::quiet(DEFAULT_BUDGET).best_tickets(draw(input)?, &[entrant]).pop().flatten();
    let best = best.context("it holds no ticket, or more than the budget")?;
    Ok(json!({"score": best.score, "ticket": best.number}))
}

pub fn shortlist(input: Input) -> Result<Value> {
    let entrants: Vec<_> = input.get::<Vec<Holder>>("operators")?.into_iter().map(Entrant::from).collect();
    let shape = Shape { capped: input.get("capped")?, polynomial_threshold: input.get("t")?, seats: input.get("n")? };
    let tickets = Search::quiet(DEFAULT_BUDGET).good_tickets(draw(input)?, &entrants);
    let Shortlist { ranked, fallback } = Shortlist::new(&entrants, &tickets, shape);
    let ranked =
        ranked.iter().map(|(operator, best)| json!({"operator": operator, "score": best.score, "ticket": best.number}));
    Ok(json!({"fallback": fallback, "ranked": ranked.collect::<Value>()}))
}

pub fn committee(input: Input) -> Result<Value> {
    #[derive(Deserialize)]
    struct Submission {
        operator: Address,
        owner: Option<Address>,
        score: B256,
    }
    let mut candidates = Candidates::new(input.get("n")?, input.get("capped")?);
    let step = |Submission { operator, owner, score }| match candidates.insert(Candidate { operator, owner, score }) {
        Ok(Insertion::Added) => json!({"result": "inserted", "displaced": null}),
        Ok(Insertion::Displaced(displaced)) => json!({"result": "inserted", "displaced": displaced}),
        Ok(Insertion::Outscored | Insertion::OwnerSeated(_)) => json!({"result": "ignored", "displaced": null}),
        Err(revert) => json!({"result": format!("{revert:?}"), "displaced": null}),
    };
    let steps: Value = input.get::<Vec<_>>("submissions")?.into_iter().map(step).collect();
    let committee = candidates.committee().as_deref().map(operators);
    Ok(json!({"steps": steps, "candidates": operators(candidates.list()), "committee": committee}))
}

pub fn operators(candidates: &[Candidate]) -> Vec<Address> {
    candidates.iter().map(|candidate| candidate.operator).collect()
}
