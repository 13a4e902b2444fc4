//! The odds against exact sums, and against committees drawn with real hashes.

use alloy_primitives::{Address, U256, keccak256};
use quorate_rules::interfold::{
    Candidate, Candidates, Draw, Entrant,
    odds::{Chance, ERROR_BOUND, Holding, MAX_SEATS, chances, holdings},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::chain::{entrant, owner};

const DRAWS: u32 = 20_000;

fn odds(tickets: impl IntoIterator<Item = U256>, seats: u32, more: u64) -> Vec<Chance> {
    let holdings: Vec<_> =
        tickets.into_iter().map(|tickets| Holding { owner: Address::ZERO, operators: 1, tickets }).collect();
    chances(&holdings, seats, U256::from(more)).unwrap()
}

/// Sums over every order in which the seats can be taken.
fn exact(tickets: &mut [f64], target: usize, seats: u32) -> f64 {
    let total: f64 = tickets.iter().sum();
    let mut chance = tickets[target] / total;
    for other in (0..tickets.len()).filter(|&other| other != target && seats > 1) {
        let held = std::mem::take(&mut tickets[other]);
        chance += if held > 0.0 { held / total * exact(tickets, target, seats - 1) } else { 0.0 };
        tickets[other] = held;
    }
    chance
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= ERROR_BOUND, "{found} is not {expected}");
}

#[test]
fn the_error_bound_holds_for_tickets_of_any_size() {
    for seed in 0..100 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (owners, spread) = (rng.random_range(1..7), [1, 10, 240][seed as usize % 3]);
        let mut held = || U256::from(rng.random_range(1..50)) << rng.random_range(0..spread);
        let tickets: Vec<U256> = (0..owners).map(|_| held()).collect();
        let (seats, more) = (rng.random_range(1..=owners), rng.random_range(0..100));
        for (index, chance) in odds(tickets.clone(), seats, more).into_iter().enumerate() {
            let mut rates: Vec<_> = tickets.iter().map(f64::from).collect();
            assert_close(chance.now, exact(&mut rates, index, seats));
            rates[index] += more as f64;
            assert_close(chance.with_more, exact(&mut rates, index, seats));
        }
    }
}

#[test]
fn the_chances_of_thousands_of_owners_add_up_to_the_seats() {
    assert_close(odds((1..=3_000_u64).map(|n| U256::from(n * n)), 19, 0).iter().map(|chance| chance.now).sum(), 19.0);
    assert_close(odds([U256::MAX; 400], MAX_SEATS, 0)[7].now, f64::from(MAX_SEATS) / 400.0);
}

#[test]
fn too_few_owners_seat_nobody_until_a_newcomer_buys_in() {
    let chances = odds([5, 9, 0].map(U256::from), 3, 1);
    assert_eq!((chances[0], chances[2].now), (Chance::default(), 0.0));
    assert_close(chances[2].with_more, 1.0);
}

/// How often each of the five owners is seated in a committee of two.
fn frequencies(entrants: &[Entrant], capped: bool) -> [f64; 5] {
    let mut seated = [0.0; 5];
    for round in 0..DRAWS {
        let draw = Draw { e3_id: U256::ONE, seed: keccak256(round.to_be_bytes()) };
        let mut candidates = Candidates::new(2, capped);
        for &Entrant { operator, owner, tickets, .. } in entrants {
            let score = draw.best_among(operator, 1..=tickets.to()).unwrap().score;
            candidates.insert(Candidate { operator, owner, score }).unwrap();
        }
        for member in candidates.list() {
            seated[(0..5).position(|index| member.owner == Some(owner(index))).unwrap()] += 1.0 / f64::from(DRAWS);
        }
    }
    seated
}

#[test]
fn splitting_an_owners_tickets_among_operators_changes_nobodys_odds() {
    let pool = |split: &[u64]| -> Vec<_> {
        let holders = split.iter().map(|&tickets| (0, tickets)).chain([(1, 1), (2, 4), (3, 7), (4, 16)]);
        (0..).zip(holders).map(|(index, (owner, tickets))| entrant(index, owner, U256::from(tickets))).collect()
    };
    let whole = chances(&holdings(&pool(&[12])), 2, U256::ONE).unwrap();
    // Four standard deviations of a frequency, at most.
    let noise = 2.0 / f64::from(DRAWS).sqrt();
    for split in [&[12][..], &[1, 11], &[2; 6]] {
        assert_eq!(chances(&holdings(&pool(split)), 2, U256::ONE).unwrap(), whole);
        for (seen, chance) in frequencies(&pool(split), true).into_iter().zip(&whole) {
            assert!((seen - chance.now).abs() < noise, "{split:?}: seated {seen} of the time, not {}", chance.now);
        }
    }
    // The same count does show the gain that splitting brings without the cap.
    assert!(frequencies(&pool(&[2; 6]), false)[0] > whole[0].now + noise);
}
