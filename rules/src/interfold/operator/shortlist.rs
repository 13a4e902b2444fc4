//! Which operators submit, and in what order they offer to finalize. Nothing on chain enforces this: it saves gas.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::interfold::{Entrant, Search, Sortition, Terms, Ticket};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shortlist {
    /// An index is a finalization rank, not a party id.
    pub ranked: Vec<(Address, Ticket)>,
    /// An owner was unknown, so everyone submits.
    pub fallback: bool,
}

/// One operator's place on a shortlist.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub ticket: u64,
    pub rank: u64,
}

/// How many spare submitters a committee of `seats` gets.
pub fn buffer(polynomial_threshold: u32, seats: u32) -> u64 {
    let (threshold, seats) = (u64::from(polynomial_threshold), u64::from(seats));
    let margin = match 5 * threshold {
        _ if seats == 0 => 0,
        scaled if scaled >= 4 * seats => 3,
        scaled if scaled >= 3 * seats => 2,
        _ => 1,
    };
    seats.saturating_sub(threshold) + margin
}

/// The terms of a request that decide its shortlist.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub capped: bool,
    pub polynomial_threshold: u32,
    pub seats: u32,
}

impl From<&Terms> for Shape {
    fn from(terms: &Terms) -> Self {
        Self { capped: terms.capped, polynomial_threshold: terms.polynomial_threshold(), seats: terms.threshold.seats }
    }
}

impl Shortlist {
    /// `None` while there is no seed.
    pub fn of(sortition: &Sortition, search: Search) -> Option<Self> {
        let entrants = &sortition.pool.entrants;
        Some(Self::new(entrants, &search.good_tickets(sortition.draw()?, entrants), (&sortition.terms).into()))
    }

    /// `tickets` holds each entrant's best.
    pub fn new(entrants: &[Entrant], tickets: &[Option<Ticket>], shape: Shape) -> Self {
        let length = u64::from(shape.seats) + buffer(shape.polynomial_threshold, shape.seats);
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        let tickets = entrants.iter().zip(tickets.iter().copied());
        let mut holders: Vec<_> = tickets.filter_map(|(entrant, ticket)| Some((entrant, ticket?))).collect();
        let fallback = shape.capped && holders.iter().any(|(entrant, _)| entrant.owner.is_none());
        if shape.capped && !fallback {
            holders = by_owner(holders, length);
        } else {
            holders.sort_by_key(|(entrant, ticket)| (*ticket, entrant.operator));
            holders.truncate(if fallback { usize::MAX } else { length });
        }
        Self { ranked: holders.into_iter().map(|(entrant, ticket)| (entrant.operator, ticket)).collect(), fallback }
    }

    pub fn place(&self, operator: Address) -> Option<Place> {
        let mut ranked = self.ranked.iter().zip(0..);
        ranked
            .find(|((listed, _), _)| *listed == operator)
            .map(|((_, ticket), rank)| Place { ticket: ticket.number, rank })
    }
}

/// Every operator of the best `owners` owners: first each owner's best, then each one's second best, and so on.
fn by_owner(mut holders: Vec<(&Entrant, Ticket)>, owners: usize) -> Vec<(&Entrant, Ticket)> {
    holders.sort_by_key(|(entrant, ticket)| (ticket.score, entrant.operator));
    let (mut seen, mut kept) = (BTreeMap::new(), BTreeMap::new());
    for holder in holders {
        let next_owner = seen.len();
        let (owner_rank, member_rank) = seen.entry(holder.0.owner).or_insert((next_owner, 0_usize));
        if *owner_rank < owners {
            kept.insert((*member_rank, *owner_rank), holder);
        }
        *member_rank += 1;
    }
    kept.into_values().collect()
}
