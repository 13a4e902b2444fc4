//! The order in which validators take turns for an epoch.

use alloy_primitives::{B256, keccak256};
use quorate_proto::ed25519::PublicKey;

pub fn rank(validator: &PublicKey, project_id: B256, epoch: u64) -> B256 {
    keccak256(format!("{validator}:{project_id}:{epoch}"))
}

/// The leaders of attempts 0, 1, 2 and so on, without end.
pub fn leaders(validators: &[PublicKey], project_id: B256, epoch: u64) -> impl Iterator<Item = PublicKey> + use<> {
    let mut ranked = validators.to_vec();
    ranked.sort_by_cached_key(|validator| rank(validator, project_id, epoch));
    ranked.into_iter().cycle()
}
