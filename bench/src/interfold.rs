//! Finds an operator's best Interfold ticket, beside the way that Interfold's node does it.

use alloy_primitives::{Address, B256, U256, keccak256};
use alloy_sol_types::SolValue;
use quorate_rules::interfold::{DEFAULT_BUDGET, Draw, Entrant, Search, Ticket};
use rand::{RngExt, rngs::StdRng};
use rayon::ThreadPoolBuilder;

use crate::{
    row::{MILLIS, Row},
    timing::side_by_side,
};

/// Short runs, and many: on a busy machine some then go undisturbed.
const TICKETS: u64 = 100_000;
const RUNS: usize = 40;
/// Enough for every core to have several pieces of work.
const TICKETS_FOR_ALL_CORES: u64 = 1_000_000;

pub fn measure(rng: &mut StdRng) -> Vec<Row> {
    let draw = Draw { e3_id: U256::from_be_bytes::<32>(rng.random()), seed: B256::new(rng.random()) };
    let operator = Address::new(rng.random());
    let search = |tickets: u64| {
        let entrant = Entrant { operator, owner: None, balance: U256::from(tickets), tickets: U256::from(tickets) };
        Search::quiet(DEFAULT_BUDGET).best_tickets(draw, &[entrant])[0]
    };
    let one_thread = ThreadPoolBuilder::new().num_threads(1).build().expect("a thread");

    let (ours, packed) = one_thread.install(|| side_by_side(RUNS, || search(TICKETS), || one_by_one(draw, operator)));
    assert_eq!(ours.result, packed.result);
    let (all, one) =
        side_by_side(RUNS, || search(TICKETS_FOR_ALL_CORES), || one_thread.install(|| search(TICKETS_FOR_ALL_CORES)));
    assert_eq!(all.result, one.result);
    vec![
        Row::new("best-ticket", MILLIS, (ours.time, packed.time), "alloy's packed encoding and keccak256 per ticket"),
        Row::new("best-ticket-all-cores", MILLIS, (all.time, one.time), "Our search on one thread"),
    ]
}

fn one_by_one(draw: Draw, operator: Address) -> Option<Ticket> {
    let score = |number| keccak256((operator, U256::from(number), draw.e3_id, draw.seed).abi_encode_packed());
    (1..=TICKETS).map(|number| Ticket { score: score(number), number }).min()
}
