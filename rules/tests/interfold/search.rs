//! The vector lanes against one plain hash for each ticket, and the budget.

use std::{ops::RangeInclusive, sync::Mutex};

use alloy_primitives::{B256, U256};
use quorate_rules::interfold::{
    Conduct, Draw, OperatorChange, Prediction, Search, Ticket, Verdict, operator::Shortlist,
};

use crate::chain::*;

const DRAW: Draw = Draw { e3_id: U256::MAX, seed: B256::repeat_byte(0xa5) };

fn plain_best(index: u8, numbers: RangeInclusive<u64>) -> Option<Ticket> {
    numbers.map(|number| Ticket { score: DRAW.score(operator(index), U256::from(number)), number }).min()
}

#[test]
fn lanes_agree_with_plain_hashing_at_every_count_and_across_byte_boundaries() {
    for first in [1, 250, (1 << 16) - 9, (1 << 32) - 9, (1 << 56) - 9, u64::MAX - 39] {
        for (index, count) in (0..).zip(0..=40) {
            let numbers = first..=first - 1 + count;
            assert_eq!(DRAW.best_among(operator(index), numbers.clone()), plain_best(index, numbers));
        }
    }
}

#[test]
fn equal_scores_go_to_the_lower_number() {
    let ticket = |score, number| Ticket { score: B256::with_last_byte(score), number };
    assert!(ticket(1, 9) < ticket(2, 1) && ticket(2, 1) < ticket(2, 2));
}

#[test]
fn a_search_over_cores_agrees_and_reports_every_hash_once() {
    let counts = [0, 1, 16_383, 16_384, 16_385, 50_000];
    let entrants: Vec<_> = (0..).zip(counts).map(|(index, count)| entrant(index, 0, U256::from(count))).collect();
    let reports = Mutex::new(Vec::new());
    let search = Search { budget: u64::MAX, progress: &|done, planned| reports.lock().unwrap().push((done, planned)) };
    let expected: Vec<_> = (0..).zip(counts).map(|(index, count)| plain_best(index, 1..=count)).collect();
    assert_eq!(search.best_tickets(DRAW, &entrants), expected);
    let (reports, total) = (reports.into_inner().unwrap(), counts.iter().sum());
    assert_eq!((reports.len(), reports.iter().max()), (9, Some(&(total, total))));
}

#[test]
fn the_budget_goes_to_the_smallest_holders() {
    let entrants = [(0, 70), (1, 10), (2, 20)].map(|(index, count)| entrant(index, 0, U256::from(count)));
    let checked = |budget| Search::quiet(budget).best_tickets(DRAW, &entrants).iter().map(Option::is_some).collect();
    let checked: [Vec<_>; 4] = [100, 99, 29, 0].map(checked);
    assert_eq!(checked, [[true, true, true], [false, true, true], [false, true, false], [false; 3]]);
}

#[test]
fn a_holder_of_two_to_the_200_tickets_is_verified_but_not_searched() {
    let (mut chain, giant) = (Chain::five(), U256::ONE << 200);
    chain.update(0, OperatorChange::Balance(giant * U256::from(PRICE)));
    chain.wait(1);
    let id = chain.seeded();
    let draw = chain.sortition(id).draw().unwrap();
    let best = |index| draw.best_among(operator(index), 1..=5).unwrap().number;
    chain.submit(id, 0, giant);
    chain.submit(id, 1, best(1));
    chain.submit(id, 2, best(2) % 5 + 1);
    chain.wait(WINDOW + 1);
    chain.finalize(id);

    let sortition = chain.sortition(id);
    assert_eq!(sortition.verdict(), Verdict::Agrees);
    let prediction = Prediction::new(&sortition, Search::quiet(u64::MAX)).unwrap();
    let conduct: Vec<_> = prediction.entrants.iter().map(|&(_, conduct)| conduct).collect();
    assert_eq!(conduct[..4], [Conduct::NotChecked, Conduct::SentBest, Conduct::SentWorse, Conduct::SentNothing]);
    assert_eq!(prediction.candidates, None);
    let place = Shortlist::of(&sortition, Search::quiet(5_000)).unwrap().place(operator(0)).unwrap();
    assert_eq!(place.ticket, draw.best_among(operator(0), 1..=1_000).unwrap().number);
}
