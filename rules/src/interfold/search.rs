//! Finds each operator's best ticket on all cores. That costs one hash for every ticket held, and a balance has no
//! limit, so a search has a budget.

use std::sync::atomic::{AtomicU64, Ordering};

use alloy_primitives::U256;
use rayon::prelude::*;

use super::{Draw, Entrant, Ticket};

/// Hashes: some ten seconds of one core.
pub const DEFAULT_BUDGET: u64 = 200_000_000;
/// About a millisecond of work, between reports of progress.
const CHUNK: u64 = 16_384;

#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// The most hashes to spend.
    pub budget: u64,
    /// Takes the hashes done and the hashes planned, from any thread.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

impl Search<'_> {
    pub fn quiet(budget: u64) -> Self {
        Self { budget, progress: &|_, _| {} }
    }

    /// One answer for each entrant: `None` if it has no ticket, or if its tickets were not checked. The budget goes
    /// to the smallest holders first, so one giant leaves the rest checked.
    pub fn best_tickets(&self, draw: Draw, entrants: &[Entrant]) -> Vec<Option<Ticket>> {
        let mut smallest_first: Vec<_> = (0..entrants.len()).collect();
        smallest_first.sort_by_key(|&index| entrants[index].tickets);
        let (mut counts, mut left) = (vec![0; entrants.len()], self.budget);
        for index in smallest_first {
            let Some(count) = u64::try_from(entrants[index].tickets).ok().filter(|&count| count <= left) else { break };
            counts[index] = count;
            left -= count;
        }
        self.scan(draw, entrants, &counts)
    }

    /// The same, but a ticket for every holder, since an operator must send something. If the budget falls short,
    /// each gets the best within an equal share of it.
    pub fn good_tickets(&self, draw: Draw, entrants: &[Entrant]) -> Vec<Option<Ticket>> {
        let total = entrants.iter().fold(U256::ZERO, |sum, entrant| sum.saturating_add(entrant.tickets));
        let share = if total <= self.budget { self.budget } else { (self.budget / entrants.len() as u64).max(1) };
        let counts: Vec<_> = entrants.iter().map(|entrant| entrant.tickets.saturating_to::<u64>().min(share)).collect();
        self.scan(draw, entrants, &counts)
    }

    fn scan(&self, draw: Draw, entrants: &[Entrant], counts: &[u64]) -> Vec<Option<Ticket>> {
        let (done, planned) = (AtomicU64::new(0), counts.iter().sum());
        let best_of = |(entrant, &count): (&Entrant, &u64)| {
            let chunks = (0..count.div_ceil(CHUNK)).into_par_iter().filter_map(|chunk| {
                let before = chunk * CHUNK;
                let length = CHUNK.min(count - before);
                let best = draw.best_among(entrant.operator, before + 1..=before + length);
                (self.progress)(done.fetch_add(length, Ordering::Relaxed) + length, planned);
                best
            });
            chunks.min()
        };
        entrants.par_iter().zip(counts).map(best_of).collect()
    }
}
