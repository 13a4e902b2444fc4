//! Whose turn it is.

use quorate_chain::settlement::submitter;
use quorate_rules::necter::leader::rank;

use crate::{anvil::*, world::*};

#[tokio::test]
async fn each_leader_has_two_minutes_in_rank_order_from_two_minutes_after_the_epoch() {
    let world = World::start(necta(0)).await;
    let (keys, rewards) = (world.validators.set.node_keys(), world.rewards(EPOCH));
    let mut ranked = keys.clone();
    ranked.sort_by_key(|key| rank(key, rewards.project_id, EPOCH));
    let after_the_end = |secs: u64| submitter(&keys, &rewards, (EPOCH + 1) * HOUR + secs);

    assert_eq!((submitter(&keys, &rewards, 0), after_the_end(119)), (None, None));
    for (secs, leader) in [(120, 0), (239, 0), (240, 1), (360, 2), (599, 3), (600, 0), (240 + (480 << 40), 1)] {
        assert_eq!(after_the_end(secs), Some(ranked[leader]), "{secs}");
    }
    assert_eq!(submitter(&[], &rewards, u64::MAX), None);
}
