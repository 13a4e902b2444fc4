//! Which rounds validators execute again.

use alloy_primitives::B256;
use quorate_proto::hash_parts;

/// From 0 to 9999. Two bytes make it uneven, so 1000 basis points audit 10.68% of rounds; Necter's does the same.
pub fn audit_draw(round_hash: B256, audit_block_hash: B256) -> u64 {
    let hash = hash_parts(&[b"necter-audit-v1", &round_hash.0, &audit_block_hash.0]);
    u64::from(u16::from_be_bytes([hash[0], hash[1]])) % 10_000
}

/// Whether a clean round is audited. A contested one always is.
pub fn is_sampled(round_hash: B256, audit_block_hash: B256, audit_bp: u64) -> bool {
    audit_draw(round_hash, audit_block_hash) < audit_bp
}

/// The audit block is the first at or after this time: it is mined once nobody can vote any more.
pub fn audit_time(round_deadline: u64) -> u64 {
    round_deadline.saturating_add(1)
}
