//! Each owner's chance of a seat under the capped rule, if everyone sends its best ticket.
//!
//! The best of `w` uniform scores is, after a change of scale that keeps the order, an exponential time of rate `w`,
//! however the tickets are split among operators. So owners race with their tickets as weights.

use std::collections::BTreeMap;

use alloy_primitives::{Address, U256};

use super::Entrant;
pub use crate::odds::{Chance, ERROR_BOUND, MAX_SEATS, SeatsOutOfRange};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Holding {
    pub owner: Address,
    pub operators: usize,
    pub tickets: U256,
}

/// By ascending owner. An operator with no owner cannot be seated, and is left out.
pub fn holdings(entrants: &[Entrant]) -> Vec<Holding> {
    let mut holdings = BTreeMap::new();
    for (owner, tickets) in entrants.iter().filter_map(|entrant| Some((entrant.owner?, entrant.tickets))) {
        let holding = holdings.entry(owner).or_insert(Holding { owner, operators: 0, tickets: U256::ZERO });
        holding.operators += 1;
        holding.tickets = holding.tickets.saturating_add(tickets);
    }
    holdings.into_values().collect()
}

/// One chance for each holding, which may be empty.
pub fn chances(holdings: &[Holding], seats: u32, more: U256) -> Result<Vec<Chance>, SeatsOutOfRange> {
    let weights: Vec<f64> = holdings.iter().map(|holding| holding.tickets.into()).collect();
    crate::odds::chances(&weights, seats, more.into())
}
