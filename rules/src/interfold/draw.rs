//! Scores tickets. The lowest score wins.

use std::ops::RangeInclusive;

use alloy_primitives::{Address, B256, U256, keccak256};
use keccak::{Backend, BackendClosure, Keccak, ParState1600, State1600};
use serde::{Deserialize, Serialize};

const MESSAGE_BYTES: usize = 116;
/// Keccak-256 absorbs this much in one permutation.
const RATE_BYTES: usize = 136;

/// What every score of one request depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Draw {
    pub e3_id: U256,
    pub seed: B256,
}

/// The better ticket compares lower: by score, then by number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ticket {
    pub score: B256,
    pub number: u64,
}

impl Draw {
    pub fn score(&self, operator: Address, ticket: U256) -> B256 {
        keccak256(self.message(operator, ticket))
    }

    /// Searches on this thread, in as many vector lanes as the CPU has. `None` for an empty range.
    pub fn best_among(&self, operator: Address, numbers: RangeInclusive<u64>) -> Option<Ticket> {
        let mut best = None;
        Keccak::new().with_backend(Scan { blank: self.absorbed(operator), numbers, best: &mut best });
        best
    }

    fn message(&self, operator: Address, ticket: U256) -> [u8; MESSAGE_BYTES] {
        let mut message = [0; MESSAGE_BYTES];
        message[..20].copy_from_slice(operator.as_slice());
        message[20..52].copy_from_slice(&ticket.to_be_bytes::<32>());
        message[52..84].copy_from_slice(&self.e3_id.to_be_bytes::<32>());
        message[84..].copy_from_slice(self.seed.as_slice());
        message
    }

    /// The sponge after absorbing the padded message for ticket 0.
    fn absorbed(&self, operator: Address) -> State1600 {
        let mut block = [0; RATE_BYTES];
        block[..MESSAGE_BYTES].copy_from_slice(&self.message(operator, U256::ZERO));
        block[MESSAGE_BYTES] = 0x01;
        block[RATE_BYTES - 1] = 0x80;
        let mut state = State1600::default();
        state.iter_mut().zip(block.as_chunks().0).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        state
    }
}

struct Scan<'a> {
    blank: State1600,
    numbers: RangeInclusive<u64>,
    best: &'a mut Option<Ticket>,
}

impl BackendClosure for Scan<'_> {
    fn call_once<B: Backend>(self) {
        let Self { blank, numbers, best } = self;
        let (permute, mut lanes) = (B::get_par_f1600(), ParState1600::<B>::default());
        let last = *numbers.end();
        // The first 8 bytes of the best score. Nearly every ticket loses on them alone.
        let mut bar = u64::MAX;
        for first in numbers.step_by(lanes.len()) {
            // Spare lanes repeat the last ticket.
            let number_in = |lane: usize| first.saturating_add(lane as u64).min(last);
            for (lane, state) in lanes.iter_mut().enumerate() {
                // The number's 8 bytes are bytes 44..52 of the message, which straddle two little-endian words.
                let bytes = number_in(lane).swap_bytes();
                *state = blank;
                state[5] |= bytes << 32;
                state[6] |= bytes >> 32;
            }
            permute(&mut lanes);
            for (lane, state) in lanes.iter().enumerate() {
                if state[0].swap_bytes() <= bar {
                    bar = state[0].swap_bytes();
                    let ticket = Ticket { score: squeeze(state), number: number_in(lane) };
                    *best = Some(best.map_or(ticket, |best| best.min(ticket)));
                }
            }
        }
    }
}

fn squeeze(state: &State1600) -> B256 {
    B256::from_slice([state[0], state[1], state[2], state[3]].map(u64::to_le_bytes).as_flattened())
}
