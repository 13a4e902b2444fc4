//! Units, amounts, the reward root, leaders and reputation.

use alloy_primitives::{Address, B256, U256, U512};
use quorate_proto::merkle::root_from_proof;
use quorate_rules::necter::{
    amount::Amount,
    consensus::{Economics, FeeSplit, RewardModel},
    epoch::EpochLength,
    finality::{Finality, Voter},
    leader::leaders,
    reputation::Conduct,
    rewards::{Distribution, Rewards, reward_leaf, reward_tree},
    units::{Earnings, MinerUnits},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::world::{EPOCH, PROJECT, Round, consensus, validator_keys};

fn rows(units: &[(u8, u64)]) -> Vec<MinerUnits> {
    units.iter().map(|&(miner, units)| MinerUnits { miner: Address::with_last_byte(miner), units }).collect()
}

#[test]
fn units_round_up_add_up_and_are_capped_by_recipients_then_by_total() {
    let (round, mut earnings) = (Round::new(0), Earnings::default());
    let record = Finality::new(&round.task, &round.tally(&[]), Some(&round.receipt(0))).unwrap();
    let voter = |&miner: &u8| Voter { payout_address: Address::with_last_byte(miner), public_key: B256::ZERO };
    for (gas_used, miners) in [(0, [1, 2]), (100, [3, 4]), (101, [3, 4]), (900, [5, 5])] {
        earnings.add(&Finality { gas_used, voters: miners.iter().map(voter).collect(), ..record.clone() }, 100);
    }
    assert_eq!(earnings.capped(0, 0), rows(&[(1, 1), (2, 1), (3, 3), (4, 3), (5, 18)]));
    assert_eq!(earnings.capped(2, 21), rows(&[(3, 3), (5, 18)]));
    assert_eq!(earnings.capped(2, 7), rows(&[(3, 1), (5, 6)]));
    assert_eq!(earnings.capped(0, 13), rows(&[(3, 1), (4, 1), (5, 9)]));
}

#[test]
fn amounts_follow_the_formula_up_to_the_largest_emission() {
    for seed in 0..400 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut amount = || Amount(U256::MAX >> [0, 20, 130, 200, 250][rng.random_range(0..5)]);
        let (daily_emission, reward_per_unit) = (amount(), amount());
        let miner = rng.random_range(5000..=10_000);
        let developer = rng.random_range(0..=10_000 - miner);
        let fee_split_bp = FeeSplit { developer, miner, treasury: 10_000 - miner - developer };
        let reward_model = if seed % 3 == 0 { RewardModel::EpochPool } else { RewardModel::PerUnit };
        let economics =
            Economics { daily_emission, reward_per_unit, fee_split_bp, reward_model, ..consensus().economics };
        let secs = [3600, 86_400][rng.random_range(0..2)];
        let rows =
            rows(&(0..rng.random_range(0..9)).map(|id| (id, rng.random_range(1..100_000_000))).collect::<Vec<_>>());
        let paid = Distribution::new(&economics, EpochLength::try_from(secs).unwrap(), &rows);

        let (wide, big) = (|amount: Amount| U512::from(amount.0), U512::from::<u64>);
        let (cap, price) = (wide(daily_emission) * big(secs) / big(86_400), wide(reward_per_unit));
        let total = big(rows.iter().map(|row| row.units).sum());
        let at_price = reward_model == RewardModel::PerUnit && total * price <= cap;
        let gross = rows.iter().map(|row| if at_price { big(row.units) * price } else { cap * big(row.units) / total });
        let expected: Vec<_> = gross.map(|gross| (gross * big(miner) / big(10_000), gross)).collect();
        let found: Vec<_> = paid.shares.iter().map(|(payment, gross)| (wide(payment.amount), wide(*gross))).collect();
        assert_eq!(found, expected, "seed {seed}");

        let totals = paid.totals;
        assert_eq!(wide(totals.gross), expected.iter().map(|(_, gross)| gross).sum::<U512>(), "seed {seed}");
        assert_eq!(wide(totals.developer), wide(totals.gross) * big(developer) / big(10_000), "seed {seed}");
        assert_eq!(
            wide(totals.miner) + wide(totals.developer) + wide(totals.treasury),
            wide(totals.gross),
            "seed {seed}"
        );
        assert!(totals.gross <= paid.epoch_cap, "seed {seed}");
    }
}

#[test]
fn every_payment_but_a_zero_is_proven_by_the_receipts_root() {
    let receipt =
        Rewards::new(1, PROJECT, EPOCH, &consensus(), &rows(&[(1, 1), (2, 400_000), (3, 500_000), (4, 600_000)]));
    let tree = reward_tree(PROJECT, EPOCH, receipt.compute_units.iter().map(|row| (row.miner, row.amount)));
    let proven = receipt.compute_units.iter().map(|row| {
        let leaf = reward_leaf(PROJECT, EPOCH, row.miner, row.amount);
        tree.proof(leaf).map(|proof| root_from_proof(leaf, &proof))
    });
    let root = Some(receipt.merkle_root);
    assert_eq!(proven.collect::<Vec<_>>(), [None, root, root, root]);
    assert_eq!(Rewards::new(1, PROJECT, EPOCH, &consensus(), &[]).merkle_root, B256::ZERO);
}

#[test]
fn every_validator_leads_in_turn_whatever_order_they_are_listed_in() {
    let mut keys = validator_keys();
    let order: Vec<_> = leaders(&keys, PROJECT, EPOCH).take(8).collect();
    assert!(order[..4] == order[4..] && keys.iter().all(|key| order.contains(key)));
    keys.reverse();
    assert!(leaders(&keys, PROJECT, EPOCH).take(8).eq(order));
}

#[test]
fn reputation_is_clamped_once_after_all_gains_and_losses() {
    let next = |from, agreed, missed, unanswered, invalid| {
        Conduct { agreed, missed, unanswered, invalid }.next_reputation(from)
    };
    assert_eq!(next(5000, 2, 1, 1, 1), 5000 + 50 - 150 - 25 - 2500);
    assert_eq!([next(5000, 41, 0, 0, 0), next(5000, 0, 0, 41, 0)], [6000, 4000]);
    assert_eq!([next(10_000, 40, 1, 0, 0), next(1000, 40, 0, 0, 1)], [10_000, 1000]);
    assert_eq!(next(10_000, u64::MAX, u64::MAX, u64::MAX, u64::MAX), 1000);
}
