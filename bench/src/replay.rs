//! Decodes Staking logs that are already in memory, and applies them to a ledger.

use alloy_primitives::{Address, B256, LogData, U256};
use alloy_sol_types::SolEvent;
use quorate_chain::{contracts::Staking, decode::staking_event};
use quorate_rules::necter::staking::Ledger;
use rand::{RngExt, rngs::StdRng};

use crate::{
    miners::{MINERS, PROJECT_ID},
    row::{MILLIS, Row},
    timing::side_by_side,
};

const EVENTS: u64 = 1_000_000;

pub fn measure(rng: &mut StdRng) -> Row {
    let mut bonds: Vec<_> = (0..MINERS).map(|_| (B256::new(rng.random()), U256::ZERO)).collect();
    let logs: Vec<_> = (0..EVENTS).map(|seq| next_log(rng, seq, &mut bonds)).collect();
    let decoded = || logs.iter().map(|log| staking_event(log).expect("a Staking log"));
    let replay = || {
        let mut ledger = Ledger::default();
        decoded().try_for_each(|event| ledger.apply(&event)).map(|()| ledger)
    };
    let (ours, baseline) = side_by_side(5, replay, || decoded().map(std::hint::black_box).count());

    let ledger = ours.result.expect("the events have no gap");
    assert_eq!((ledger.applied(), baseline.result as u64), (EVENTS, EVENTS));
    assert!(bonds.iter().all(|(id, bond)| ledger.get(id).map_or(U256::ZERO, |held| held.collateral) == *bond));
    Row::new("replay-in-memory", MILLIS, (ours.time, baseline.time), "Floor: decoding the logs alone")
}

/// A first bond, a top-up, a new payout address or a withdrawal, for a random subscription.
fn next_log(rng: &mut StdRng, seq: u64, bonds: &mut [(B256, U256)]) -> LogData {
    let (id, collateral) = &mut bonds[rng.random_range(0..MINERS)];
    match if collateral.is_zero() { 0 } else { rng.random_range(0..10) } {
        0..7 => {
            let amount = U256::from(rng.random_range(1..u64::MAX));
            *collateral += amount;
            let (owner, collateral) = (Address::from_word(*id), *collateral);
            Staking::Bonded {
                seq,
                subscriptionId: *id,
                projectId: PROJECT_ID,
                owner,
                nodeKey: !*id,
                amount,
                collateral,
            }
            .encode_log_data()
        }
        7..9 => Staking::PayoutSet { seq, subscriptionId: *id, payout: Address::new(rng.random()) }.encode_log_data(),
        _ => Staking::Withdrawn { seq, subscriptionId: *id, amount: std::mem::take(collateral) }.encode_log_data(),
    }
}
