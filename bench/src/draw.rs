//! Draws the largest committee from the largest snapshot, whose weights have been worked out once for the epoch.

use alloy_primitives::{B256, U256};
use quorate_proto::hash_parts;
use quorate_rules::necter::{
    params::PARAMS,
    snapshot::Snapshot,
    sortition::{CommitteeShape, Weights},
};
use rand::{RngExt, rngs::StdRng};

use crate::{
    row::{MICROS, Row},
    timing::side_by_side,
};

const SHAPE: CommitteeShape = CommitteeShape { size: 31, min_size: 3, backups: 16 };
/// Enough seeds that no run is served from the path of the one before.
const DRAWS: u32 = 64;

pub fn measure(rng: &mut StdRng, snapshot: &Snapshot) -> Row {
    let weights = Weights::new(&snapshot.entries, snapshot.weight_cap, PARAMS.weight_unit_wei).expect("valid weights");
    let mut plain: Vec<_> = (0..snapshot.entries.len()).map(|index| weights.of(index)).collect();
    let seeds: Vec<_> = (0..DRAWS).map(|_| B256::new(rng.random())).collect();
    let draw = |&seed| weights.draw(seed, SHAPE).picks.iter().map(|pick| pick.index).collect::<Vec<_>>();
    let (ours, baseline) = side_by_side(
        9,
        || seeds.iter().map(draw).collect::<Vec<_>>(),
        || seeds.iter().map(|&seed| linear_walk(&mut plain, weights.total(), seed)).collect::<Vec<_>>(),
    );
    assert_eq!(ours.result, baseline.result);
    Row::new("draw", MICROS, (ours.time / DRAWS, baseline.time / DRAWS), "A linear walk for each position")
}

/// Leaves `weights` as it found them. A drawn entry's weight is zeroed meanwhile, which costs less than removing it.
fn linear_walk(weights: &mut [u128], mut remaining: u128, seed: B256) -> Vec<usize> {
    let mut drawn = Vec::new();
    for position in 0..(SHAPE.size + SHAPE.backups) as u32 {
        let word = U256::from_be_bytes(hash_parts(&[&seed.0, &position.to_be_bytes()]).0);
        let (x, mut sum): (u128, u128) = ((word % U256::from(remaining)).to(), 0);
        let passes = |weight: &u128| {
            sum += weight;
            sum > x
        };
        let index = weights.iter().position(passes).expect("x is below the remaining weight");
        remaining -= weights[index];
        drawn.push((index, std::mem::take(&mut weights[index])));
    }
    drawn.iter().for_each(|&(index, weight)| weights[index] = weight);
    drawn.into_iter().map(|(index, _)| index).collect()
}
