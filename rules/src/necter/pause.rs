//! Pauses, which keep a subscription out of some snapshots. The signed form is ours: Necter publishes none.

use alloy_primitives::{B256, hex};
use quorate_proto::{ed25519, sealed::Pause, wallet};

use super::staking::Subscription;

/// The text that the node key signs, or the owner by EIP-191.
pub fn pause_message(network_id: B256, pause: &Pause) -> String {
    let subscription = hex::encode_prefixed(&pause.subscription_id);
    format!("quorate-pause-v1\n{network_id}\n{subscription}\n{}\n{}", pause.first_epoch, pause.last_epoch)
}

/// Whether `pause`, which names `subscription`, covers the epoch and is signed by its owner or its node.
pub fn pauses(pause: &Pause, subscription: &Subscription, network_id: B256, epoch: u64) -> bool {
    let (message, signature) = (pause_message(network_id, pause), pause.signature.as_ref());
    let by_node = || signature.try_into().is_ok_and(|s| ed25519::verify(&subscription.node_key, &message, &s));
    let by_owner =
        || signature.try_into().is_ok_and(|s| wallet::message_signer(&message, &s) == Some(subscription.owner));
    (pause.first_epoch..=pause.last_epoch).contains(&epoch) && (by_node() || by_owner())
}
