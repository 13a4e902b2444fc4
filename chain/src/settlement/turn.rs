//! Whose turn it is to submit a receipt. Turns only save gas: the vault takes a receipt from anyone, once.

use quorate_proto::ed25519::PublicKey;
use quorate_rules::necter::{leader::leaders, params::PARAMS, rewards::Rewards};

/// The chain time at which attempt 0 starts.
pub fn due_at(rewards: &Rewards) -> u64 {
    rewards.epoch_secs.start(rewards.round.saturating_add(1)).saturating_add(PARAMS.settle)
}

/// The leader at chain time `time`; `None` before the receipt is due.
pub fn submitter(validators: &[PublicKey], rewards: &Rewards, time: u64) -> Option<PublicKey> {
    let attempt = time.checked_sub(due_at(rewards))? / PARAMS.attempt_secs;
    leaders(validators, rewards.project_id, rewards.round).nth(attempt.checked_rem(validators.len() as u64)? as usize)
}
