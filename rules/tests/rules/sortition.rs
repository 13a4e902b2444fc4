//! Snapshots, the beacon, and the draw.

use alloy_primitives::{B256, U256, keccak256};
use quorate_proto::word;
use quorate_rules::{
    blocks::{Block, Boundary},
    necter::{
        Code,
        amount::Amount,
        params::PARAMS,
        roster::{Role, Roster},
        snapshot::{Entry, Exclusion, MAX_ENTRIES, Reason, Snapshot},
        sortition::{CommitteeShape, Weights},
    },
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::world::{consensus, entry, snapshot};

/// The draw as Necter describes it.
fn linear_walk(weights: &[u128], seed: B256, positions: usize) -> Vec<usize> {
    let mut remaining: Vec<_> = (0..weights.len()).collect();
    let draw = |position: u32| {
        let total: u128 = remaining.iter().map(|&index| weights[index]).sum();
        let x = U256::from_be_bytes(keccak256([&seed[..], &position.to_be_bytes()].concat()).0) % U256::from(total);
        let mut sum = 0;
        let passed = remaining.iter().position(|&index| {
            sum += weights[index];
            U256::from(sum) > x
        });
        remaining.remove(passed.unwrap())
    };
    (0..positions as u32).map(draw).collect()
}

#[test]
fn the_draw_equals_the_linear_walk() {
    for seed in 0..600 {
        let mut rng = StdRng::seed_from_u64(seed);
        // Tiny weights put `x` on the edges between entries; huge ones need all 128 bits.
        let (most, reputations) = [(3, 1), (1000, 10_000), (1 << 100, 10_000)][seed as usize % 3];
        let (cap, unit) = (most * 5, 7);
        let bonds: Vec<(u128, u64)> = (0..rng.random_range(0..80))
            .map(|_| (rng.random_range(unit..=most * unit), rng.random_range(1..=reputations)))
            .collect();
        let entries: Vec<_> =
            bonds.iter().map(|&(wei, reputation)| entry(B256::ZERO, Amount::wei(wei), reputation)).collect();
        let weights: Vec<_> =
            bonds.iter().map(|&(wei, reputation)| wei.min(cap) / unit * u128::from(reputation)).collect();
        let size = rng.random_range(3..=31);
        let shape = CommitteeShape { size, min_size: rng.random_range(3..=size), backups: rng.random_range(0..=16) };

        let draw = Weights::new(&entries, Amount::wei(cap), Amount::wei(unit)).unwrap().draw(word(seed), shape);
        let positions = if entries.len() < shape.min_size { 0 } else { entries.len().min(size + shape.backups) };
        let drawn: Vec<_> = draw.picks.iter().map(|pick| pick.index).collect();
        assert_eq!(
            (drawn, draw.fallback),
            (linear_walk(&weights, word(seed), positions), positions == 0),
            "seed {seed}"
        );
    }
}

#[test]
fn weights_that_cannot_be_drawn_from_are_refused() {
    let one = Amount::wei(1);
    let weigh = |bond, count, unit| Weights::new(&vec![entry(B256::ZERO, bond, 1); count], Amount(U256::MAX), unit);
    assert!(weigh(Amount::wei(u128::MAX), 1, one).is_ok());
    assert!(weigh(Amount::wei(u128::MAX), 2, one).is_err());
    assert!(weigh(Amount(U256::MAX), 1, one).is_err());
    assert!(weigh(one, 1, PARAMS.weight_unit_wei).is_err());
    assert!(weigh(one, 1, Amount::ZERO).is_err());
}

#[test]
fn each_slot_has_its_own_committee_with_primaries_first() {
    let roster = Roster::new(snapshot(), consensus().shape()).unwrap();
    let roles: Vec<_> = roster.committee(0).draw.iter().map(|seat| seat.role).collect();
    assert_eq!(roles, [[Role::Primary; 4].as_slice(), &[Role::Backup; 2]].concat());
    assert_ne!(roster.committee(0).committee_hash, roster.committee(1).committee_hash);
}

#[test]
fn the_beacon_block_is_strictly_before_its_time_and_needs_a_successor() {
    let blocks = [0, 1, 2].map(|number| Block { number, hash: word(number), timestamp: 100 + 12 * number });
    let chosen =
        [100, 101, 112, 113, 124, 125].map(|time| Boundary::find(&blocks, time).map(|found| found.before.number));
    assert_eq!(chosen, [None, Some(0), Some(0), Some(1), Some(1), None]);
}

#[test]
fn a_snapshot_that_breaks_any_rule_is_refused() {
    fn exclusion(key: u64, subscription_id: B256) -> Exclusion {
        Exclusion { node_key: word(key), reason: Reason::Paused, subscription_id }
    }
    fn crowd(size: usize) -> Vec<Entry> {
        (0..size as u64).map(|key| entry(word(key), Amount::tokens(10), 1000)).collect()
    }
    let verdict = |change: fn(&mut Snapshot)| {
        let mut snapshot = snapshot();
        change(&mut snapshot);
        snapshot.validate().map_err(|invalid| invalid.code)
    };
    assert_eq!(verdict(|s| s.entries = crowd(MAX_ENTRIES)), Ok(()));
    assert_eq!(verdict(|s| s.excluded = vec![exclusion(1, word(1)), exclusion(1, word(2))]), Ok(()));
    let breaks: [fn(&mut Snapshot); 11] = [
        |s| s.entries = crowd(MAX_ENTRIES + 1),
        |s| s.entries.swap(0, 1),
        |s| s.entries[1] = s.entries[0].clone(),
        |s| s.entries[0].reputation = 999,
        |s| s.entries[0].reputation = 10_001,
        |s| s.entries[0].collateral = Amount(s.min_collateral.0 - U256::ONE),
        |s| s.entries[0].subscription_id = B256::ZERO,
        |s| s.beacon.value = B256::ZERO,
        |s| s.excluded = vec![exclusion(1, word(2)), exclusion(1, word(1))],
        |s| s.excluded = vec![exclusion(1, word(1)), exclusion(2, word(1))],
        |s| s.excluded = vec![exclusion(1, s.entries[0].subscription_id)],
    ];
    for (index, change) in breaks.into_iter().enumerate() {
        assert_eq!(verdict(change), Err(Code::InvalidSnapshot), "change {index}");
    }
}
