//! The Hub's own tables. Its submissions and modules lie in the same tables as a validator's.

use quorate_storage::{Format, Table};

pub const FORMAT: Format = Format { name: "quorate hub", version: 1 };

/// Hash → binding.
pub const BINDINGS: Table = Table(128);
/// Consensus hash → signed manifest.
pub const MANIFESTS: Table = Table(129);
/// Snapshot subject → sealed proposal.
pub const PROPOSALS: Table = Table(130);
/// Snapshot subject → set hash ‖ canonical snapshot.
pub const SNAPSHOTS: Table = Table(131);
/// Snapshot subject ‖ validator → attestation.
pub const ATTESTATIONS: Table = Table(132);
/// Snapshot subject → the next `seq`.
pub const NEXT_SEQ: Table = Table(133);
/// Slot → a submission of that one round, as it stands.
pub const UNSEALED: Table = Table(134);
/// Round id → a sealed round that has no outcome yet.
pub const AWAITED: Table = Table(135);
/// Round id ‖ digest ‖ validator → its vote.
pub const VOTES: Table = Table(136);
/// Round id → what a quorum of validators voted for.
pub const RESULTS: Table = Table(137);
/// Receipt hash → the output that a miner sent with it.
pub const OUTPUTS: Table = Table(138);
/// Project ‖ idempotency key → round id.
pub const IDEMPOTENCY: Table = Table(139);
