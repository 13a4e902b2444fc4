//! The weighted draw of a slot's committee, without replacement.

use alloy_primitives::{B256, U256};
use quorate_proto::{hash_parts, quorum};
use serde::Deserialize;

use super::{Code, Invalid, amount::Amount, snapshot::Entry};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub struct CommitteeShape {
    pub size: usize,
    pub min_size: usize,
    pub backups: usize,
}

/// `None` past 128 bits, or for a unit of zero.
pub fn weight(collateral: Amount, reputation: u64, cap: Amount, unit: Amount) -> Option<u128> {
    u128::try_from(collateral.min(cap).0.checked_div(unit.0)?).ok()?.checked_mul(reputation.into())
}

/// Entries laid end to end, each as long as its weight.
#[derive(Debug, Clone)]
pub struct Weights {
    /// Where each entry starts, and last the total.
    starts: Vec<u128>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Draw {
    pub seed: B256,
    pub k_eff: usize,
    pub b_eff: usize,
    pub quorum: usize,
    /// Too few entries: nobody is drawn.
    pub fallback: bool,
    /// By position: first the primaries, then the backups.
    pub picks: Vec<Pick>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pick {
    /// Into the snapshot's entries.
    pub index: usize,
    pub word: B256,
    pub remaining: u128,
    /// `word` modulo the weight that remained.
    pub x: u128,
}

pub fn seed(beacon: B256, project_id: B256, epoch: u64, seq: u64, set_hash: B256) -> B256 {
    let (epoch, seq) = (epoch.to_be_bytes(), seq.to_be_bytes());
    hash_parts(&[b"necter-sortition-v1", &beacon.0, &project_id.0, &epoch, &seq, &set_hash.0])
}

impl Weights {
    pub fn new(entries: &[Entry], cap: Amount, unit: Amount) -> Result<Self, Invalid> {
        let (mut starts, mut total) = (vec![0], 0_u128);
        for entry in entries {
            let weight = weight(entry.collateral, entry.reputation, cap, unit).filter(|weight| *weight > 0);
            let sum = weight.and_then(|weight| total.checked_add(weight));
            total =
                sum.ok_or_else(|| Code::InvalidSnapshot.because("a weight is zero, or the sum is over 128 bits"))?;
            starts.push(total);
        }
        Ok(Self { starts })
    }

    /// The weight of the entry at `index`.
    pub fn of(&self, index: usize) -> u128 {
        self.starts[index + 1] - self.starts[index]
    }

    pub fn total(&self) -> u128 {
        self.starts[self.starts.len() - 1]
    }

    /// Gives what a walk over the remaining entries would, without the walk: `x` steps over those already drawn,
    /// and a binary search finds its entry.
    pub fn draw(&self, seed: B256, shape: CommitteeShape) -> Draw {
        let entries = self.starts.len() - 1;
        let k_eff = shape.size.min(entries);
        let b_eff = shape.backups.min(entries - k_eff);
        let fallback = k_eff < shape.min_size;
        let positions = if fallback { 0 } else { k_eff + b_eff };
        let (mut picks, mut drawn) = (Vec::with_capacity(positions), Vec::with_capacity(positions));
        let mut remaining = self.total();
        for position in 0..positions as u32 {
            let word = hash_parts(&[&seed.0, &position.to_be_bytes()]);
            let x: u128 = (U256::from_be_bytes(word.0) % U256::from(remaining)).to();
            let point = drawn.iter().fold(x, |at, &gone| if at >= self.starts[gone] { at + self.of(gone) } else { at });
            let index = self.starts.partition_point(|&start| start <= point) - 1;
            drawn.insert(drawn.partition_point(|&gone| gone < index), index);
            picks.push(Pick { index, word, remaining, x });
            remaining -= self.of(index);
        }
        Draw { seed, k_eff, b_eff, quorum: quorum(k_eff), fallback, picks }
    }
}
