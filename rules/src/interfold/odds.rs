//! Each owner's chance of a seat under the capped rule, if everyone sends its best ticket.
//!
//! The best of `w` uniform scores is, after a change of scale that keeps the order, an exponential time of rate `w`,
//! however the tickets are split among operators. An owner is seated if fewer than `N` others come before it:
//!
//! ```text
//! chance = ∫ w e^(-wt) G(t) dt        G(t) = P(fewer than N other owners have a time below t)
//! ```
//!
//! In `s = ln t` the integrand is analytic, and along `Im s = a` its absolute integral is at most `1 / cos(a)^N`. The
//! trapezoid rule with step `h` therefore errs by at most `2 / (cos(a)^N (e^(2πa/h) - 1))`.

use std::{collections::BTreeMap, f64::consts::TAU};

use alloy_primitives::{Address, U256};

use super::Entrant;

/// No chance is further than this from the truth. It leaves rounding a thousand times the room of the method.
pub const ERROR_BOUND: f64 = 1e-9;
/// Work grows with owners times seats. Interfold's largest committee has 19.
pub const MAX_SEATS: u32 = 256;
/// Allowed to the step size, and to each end that is cut off.
const TOLERANCE: f64 = 1e-12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Holding {
    pub owner: Address,
    pub operators: usize,
    pub tickets: U256,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Chance {
    pub now: f64,
    /// If this owner alone had the extra tickets.
    pub with_more: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("odds are worked out for 1 to {MAX_SEATS} seats, not {0}")]
pub struct SeatsOutOfRange(pub u32);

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

/// One chance for each holding, which may be empty. With fewer owners than seats, no committee forms.
pub fn chances(holdings: &[Holding], seats: u32, more: U256) -> Result<Vec<Chance>, SeatsOutOfRange> {
    if !(1..=MAX_SEATS).contains(&seats) {
        return Err(SeatsOutOfRange(seats));
    }
    let (seats, more) = (seats as usize, f64::from(more));
    let rates: Vec<f64> = holdings.iter().map(|holding| holding.tickets.into()).collect();
    let mut chances = vec![Chance::default(); rates.len()];
    let mut race = Race::new(&rates, seats);
    let step = step_size(seats);
    // Nobody is likely to come before the first time, and even one ticket has come by the last.
    let (first, last) = ((TOLERANCE / (rates.iter().sum::<f64>() + more + 1.0)).ln(), (-2.0 * TOLERANCE.ln()).ln());
    for index in 0..=((last - first) / step).ceil() as u32 {
        let time = (first + f64::from(index) * step).exp();
        let weight = |rate: f64| step * rate * time * (-rate * time).exp();
        race.each_owner(time, |owner, has_room| {
            chances[owner].now += weight(rates[owner]) * has_room;
            chances[owner].with_more += weight(rates[owner] + more) * has_room;
        });
    }
    let owners = rates.iter().filter(|&&rate| rate > 0.0).count();
    for (chance, &rate) in chances.iter_mut().zip(&rates) {
        let forms = owners + usize::from(rate == 0.0) >= seats;
        let settle = |sum: f64| if forms { sum.min(1.0) } else { 0.0 };
        *chance = Chance { now: settle(chance.now), with_more: settle(chance.with_more) };
    }
    Ok(chances)
}

/// Solves the bound above for `h`. Any `a` below π/2 is valid; this one is near the best.
fn step_size(seats: usize) -> f64 {
    let strip = (4.0 / (seats as f64).sqrt()).min(1.0);
    TAU * strip / ((4.0 / TOLERANCE).ln() - seats as f64 * strip.cos().ln())
}

/// Works out `G` for every owner at once, from the counts of those before it in the list and of those after it.
struct Race<'a> {
    rates: &'a [f64],
    seats: usize,
    /// Row `i`, column `k`: the chance that at most `k` of the owners after `i` have come.
    after: Vec<f64>,
}

impl<'a> Race<'a> {
    fn new(rates: &'a [f64], seats: usize) -> Self {
        Self { rates, seats, after: vec![0.0; rates.len() * seats] }
    }

    fn each_owner(&mut self, time: f64, mut visit: impl FnMut(usize, f64)) {
        let came: Vec<_> = self.rates.iter().map(|rate| -(-rate * time).exp_m1()).collect();
        let mut at_most = vec![1.0; self.seats];
        for (row, &came) in self.after.chunks_exact_mut(self.seats).zip(&came).rev() {
            row.copy_from_slice(&at_most);
            add_owner(&mut at_most, came);
        }
        let mut exactly = vec![0.0; self.seats];
        exactly[0] = 1.0;
        for (owner, (row, &came)) in self.after.chunks_exact(self.seats).zip(&came).enumerate() {
            visit(owner, exactly.iter().zip(row.iter().rev()).map(|(before, after)| before * after).sum());
            add_owner(&mut exactly, came);
        }
    }
}

/// Adds one owner to a distribution of counts, cumulative or not.
fn add_owner(counts: &mut [f64], came: f64) {
    let mut one_fewer = 0.0;
    for count in counts {
        let mixed = *count * (1.0 - came) + one_fewer * came;
        // Subnormal numbers are slow, and far too small to matter.
        one_fewer = std::mem::replace(count, if mixed < 1e-100 { 0.0 } else { mixed });
    }
}
