//! Candidate insertion.

use std::collections::BTreeSet;

use alloy_primitives::B256;
use quorate_rules::interfold::{Candidate, Candidates, Insertion};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::chain::{operator, owner};

fn candidate(index: u8, owner_index: u8, score: u8) -> Candidate {
    Candidate { operator: operator(index), owner: Some(owner(owner_index)), score: B256::with_last_byte(score) }
}

#[test]
fn the_capped_committee_does_not_depend_on_the_order_of_submission() {
    for seed in 0..500 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (seats, count) = (rng.random_range(1..8), rng.random_range(0..30));
        // So few scores that ties are common.
        let mut tickets: Vec<_> =
            (0..count).map(|index| candidate(index, rng.random_range(0..10), rng.random_range(0..6))).collect();

        tickets.sort_by_key(|ticket| (ticket.score, ticket.operator));
        let mut owners = BTreeSet::new();
        let mut best: Vec<_> =
            tickets.iter().copied().filter(|ticket| owners.insert(ticket.owner)).take(seats).collect();
        best.sort_by_key(|ticket| ticket.operator);
        let expected = (best.len() == seats).then_some(best);

        for _ in 0..20 {
            tickets.shuffle(rng);
            let mut candidates = Candidates::new(seats as u32, true);
            tickets.iter().for_each(|&ticket| _ = candidates.insert(ticket).unwrap());
            assert_eq!(candidates.committee(), expected, "seed {seed}");
        }
    }
}

#[test]
fn without_the_cap_a_tie_keeps_the_holder_and_the_first_of_the_worst_goes() {
    let mut candidates = Candidates::new(2, false);
    let effects = [(5, 7), (6, 7), (0, 7), (1, 6)].map(|(index, score)| candidates.insert(candidate(index, 0, score)));
    let displaced = Insertion::Displaced(operator(5));
    assert_eq!(effects, [Insertion::Added, Insertion::Added, Insertion::Outscored, displaced].map(Ok));
}
