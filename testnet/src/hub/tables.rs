//! The Hub's own tables. Its submissions, modules and slashes lie in the same tables as a validator's.

use quorate_storage::{Format, Table};

pub const FORMAT: Format = Format { name: "quorate hub", version: 2 };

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
/// Epoch subject ‖ cursor → the hash of a submission.
pub const EPOCH_SUBMISSIONS: Table = Table(140);
/// Project → the last epoch that is closed.
pub const LAST_CLOSED: Table = Table(141);
/// Epoch subject → its certified reputation table.
pub const TABLES: Table = Table(142);
/// Epoch subject → its reward receipt, with a quorum's attestations.
pub const RECEIPTS: Table = Table(143);
/// Offence → the hash of its first evidence.
pub const OFFENCES: Table = Table(146);
/// Project ‖ subscription ‖ first epoch ‖ last epoch → pause.
pub const PAUSES: Table = Table(148);
/// Project → the last interval for which its scheduled task was issued.
pub const SCHEDULED: Table = Table(149);
/// Snapshot subject → when its epoch starts.
pub const EPOCH_STARTS: Table = Table(160);
