//! Each entrant's chance of a seat, when seats go one by one to those left, in proportion to their weights.
//!
//! That draw has the law of a race in which an entrant of weight `w` comes at an exponential time of rate `w`. It is
//! seated if fewer than `N` others come before it:
//!
//! ```text
//! chance = ∫ w e^(-wt) G(t) dt        G(t) = P(fewer than N other entrants have a time below t)
//! ```
//!
//! In `s = ln t` the integrand is analytic, and along `Im s = a` its absolute integral is at most `1 / cos(a)^N`. The
//! trapezoid rule with step `h` therefore errs by at most `2 / (cos(a)^N (e^(2πa/h) - 1))`.

use std::f64::consts::TAU;

/// No chance is further than this from the truth. It leaves rounding a thousand times the room of the method.
pub const ERROR_BOUND: f64 = 1e-9;
/// Work grows with entrants times seats. A committee has at most 47.
pub const MAX_SEATS: u32 = 256;
/// Allowed to the step size, and to each end that is cut off.
const TOLERANCE: f64 = 1e-12;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Chance {
    pub now: f64,
    /// If this entrant alone had the extra weight.
    pub with_more: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("odds are worked out for 1 to {MAX_SEATS} seats, not {0}")]
pub struct SeatsOutOfRange(pub u32);

/// One chance for each weight, which is 0 or at least 1. With fewer entrants than seats, no committee forms.
pub fn chances(rates: &[f64], seats: u32, more: f64) -> Result<Vec<Chance>, SeatsOutOfRange> {
    if !(1..=MAX_SEATS).contains(&seats) {
        return Err(SeatsOutOfRange(seats));
    }
    let seats = seats as usize;
    let mut chances = vec![Chance::default(); rates.len()];
    let mut race = Race::new(rates, seats);
    let step = step_size(seats);
    // Nobody is likely to come before the first time, and even a weight of 1 has come by the last.
    let (first, last) = ((TOLERANCE / (rates.iter().sum::<f64>() + more + 1.0)).ln(), (-2.0 * TOLERANCE.ln()).ln());
    for index in 0..=((last - first) / step).ceil() as u32 {
        let time = (first + f64::from(index) * step).exp();
        let weight = |rate: f64| step * rate * time * (-rate * time).exp();
        race.each_entrant(time, |entrant, has_room| {
            chances[entrant].now += weight(rates[entrant]) * has_room;
            chances[entrant].with_more += weight(rates[entrant] + more) * has_room;
        });
    }
    let entrants = rates.iter().filter(|&&rate| rate > 0.0).count();
    for (chance, &rate) in chances.iter_mut().zip(rates) {
        let forms = entrants + usize::from(rate == 0.0) >= seats;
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

/// Works out `G` for every entrant at once, from the counts of those before it in the list and of those after it.
struct Race<'a> {
    rates: &'a [f64],
    seats: usize,
    /// Row `i`, column `k`: the chance that at most `k` of the entrants after `i` have come.
    after: Vec<f64>,
}

impl<'a> Race<'a> {
    fn new(rates: &'a [f64], seats: usize) -> Self {
        Self { rates, seats, after: vec![0.0; rates.len() * seats] }
    }

    fn each_entrant(&mut self, time: f64, mut visit: impl FnMut(usize, f64)) {
        let came: Vec<_> = self.rates.iter().map(|rate| -(-rate * time).exp_m1()).collect();
        let mut at_most = vec![1.0; self.seats];
        for (row, &came) in self.after.chunks_exact_mut(self.seats).zip(&came).rev() {
            row.copy_from_slice(&at_most);
            add_entrant(&mut at_most, came);
        }
        let mut exactly = vec![0.0; self.seats];
        exactly[0] = 1.0;
        for (entrant, (row, &came)) in self.after.chunks_exact(self.seats).zip(&came).enumerate() {
            visit(entrant, exactly.iter().zip(row.iter().rev()).map(|(before, after)| before * after).sum());
            add_entrant(&mut exactly, came);
        }
    }
}

/// Adds one entrant to a distribution of counts, cumulative or not.
fn add_entrant(counts: &mut [f64], came: f64) {
    let mut one_fewer = 0.0;
    for count in counts {
        let mixed = *count * (1.0 - came) + one_fewer * came;
        // Subnormal numbers are slow, and far too small to matter.
        one_fewer = std::mem::replace(count, if mixed < 1e-100 { 0.0 } else { mixed });
    }
}
