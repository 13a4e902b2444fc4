//! A snapshot made ready to draw committees from.

use alloy_primitives::B256;
use quorate_proto::ed25519::PublicKey;
use serde::{Deserialize, Serialize};

use super::{
    Invalid,
    canon::Canonical,
    keys::node_id,
    params::PARAMS,
    snapshot::{Entry, Snapshot},
    sortition::{CommitteeShape, Draw, Weights, seed},
};

#[derive(Debug, Clone)]
pub struct Roster {
    pub snapshot: Snapshot,
    pub set_hash: B256,
    shape: CommitteeShape,
    weights: Weights,
}

/// A slot's draw, as Necter's API shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Committee {
    pub project_id: B256,
    pub epoch: u64,
    pub seq: u64,
    pub set_hash: B256,
    pub seed: B256,
    pub k_eff: usize,
    pub b_eff: usize,
    pub quorum: usize,
    pub draw: Vec<Seat>,
    pub fallback: bool,
    pub committee_hash: B256,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Seat {
    pub position: usize,
    pub role: Role,
    pub node_key: PublicKey,
    pub node_id: String,
    /// A decimal of up to 128 bits.
    pub weight: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Primary,
    Backup,
}

impl Roster {
    pub fn new(snapshot: Snapshot, shape: CommitteeShape) -> Result<Self, Invalid> {
        snapshot.validate()?;
        let weights = Weights::new(&snapshot.entries, snapshot.weight_cap, PARAMS.weight_unit_wei)?;
        Ok(Self { set_hash: snapshot.hash(), snapshot, shape, weights })
    }

    pub fn draw(&self, seq: u64) -> Draw {
        let Snapshot { beacon, project_id, epoch, .. } = self.snapshot;
        self.weights.draw(seed(beacon.value, project_id, epoch, seq, self.set_hash), self.shape)
    }

    /// In the order of the entries.
    pub fn weights(&self) -> impl Iterator<Item = u128> {
        (0..self.snapshot.entries.len()).map(|index| self.weights.of(index))
    }

    /// The drawn entries, by position.
    pub fn members(&self, draw: &Draw) -> Vec<&Entry> {
        draw.picks.iter().map(|pick| &self.snapshot.entries[pick.index]).collect()
    }

    pub fn committee(&self, seq: u64) -> Committee {
        let draw = self.draw(seq);
        let seats = seats(&draw, &self.snapshot.entries, &self.weights);
        let Draw { seed, k_eff, b_eff, quorum, fallback, .. } = draw;
        let (project_id, epoch, set_hash) = (self.snapshot.project_id, self.snapshot.epoch, self.set_hash);
        let committee_hash = committee_hash(&seats);
        Committee {
            project_id,
            epoch,
            seq,
            set_hash,
            seed,
            k_eff,
            b_eff,
            quorum,
            draw: seats,
            fallback,
            committee_hash,
        }
    }
}

/// `draw` must come from `weights`, and those from `entries`.
pub fn seats(draw: &Draw, entries: &[Entry], weights: &Weights) -> Vec<Seat> {
    let seats = draw.picks.iter().enumerate().map(|(position, pick)| Seat {
        position,
        role: if position < draw.k_eff { Role::Primary } else { Role::Backup },
        node_key: entries[pick.index].node_key,
        node_id: node_id(&entries[pick.index].node_key),
        weight: weights.of(pick.index).to_string(),
    });
    seats.collect()
}

pub fn committee_hash(seats: &[Seat]) -> B256 {
    seats.iter().map(|seat| seat.node_key).collect::<Vec<_>>().hash()
}
