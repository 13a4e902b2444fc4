//! The snapshot, and histories with holes in them.

use alloy_primitives::{B256, U256};
use quorate_rules::interfold::{
    Change, HistoryError, OperatorChange, RequestChange, Setting, block_hash_seed, e3_id, e3_id_parts,
};

use crate::chain::*;

#[test]
fn nothing_in_the_requests_own_second_shapes_the_pool_but_the_price() {
    let mut chain = Chain::five();
    chain.update(0, OperatorChange::Balance(U256::from(900)));
    chain.update(1, OperatorChange::Active(false));
    chain.wait(0);
    chain.set(Setting::TicketPrice(U256::from(25)));
    let id = chain.request();
    chain.set(Setting::TicketPrice(U256::ONE));
    let tickets: Vec<_> = chain.sortition(id).pool.entrants.iter().map(|entrant| entrant.tickets).collect();
    assert_eq!(tickets, [U256::from(2); 5]);
}

#[test]
fn an_identity_policy_marks_the_pool_as_a_superset_from_the_next_second() {
    let mut chain = Chain::five();
    chain.set(Setting::IdentityRequired(true));
    let before = chain.request();
    chain.wait(1);
    let after = chain.request();
    assert_eq!([before, after].map(|id| chain.sortition(id).pool.is_superset), [false, true]);
}

#[test]
fn a_history_with_a_hole_is_an_error_that_names_it() {
    use {Change::*, HistoryError::*};
    type Hidden = fn(&Change) -> bool;
    let cases: [(Hidden, HistoryError); 8] = [
        (|change| matches!(change, Setting(self::Setting::TicketPrice(_))), NeverSet("ticket price")),
        (|change| matches!(change, Setting(self::Setting::Threshold { .. })), NeverSet("committee thresholds")),
        (|change| matches!(change, Setting(self::Setting::SubmissionWindow(_))), NeverSet("submission window")),
        (|change| matches!(change, Setting(self::Setting::DkgWindow(_))), NeverSet("DKG window")),
        (|change| matches!(change, Operator(..)), TooFewActive { active: 0, seats: 3 }),
        (|change| matches!(change, Request(_, RequestChange::RandomnessRequested { .. })), NoRegistryLog),
        (|change| matches!(change, Request(_, RequestChange::Requested { .. })), NoInterfoldLog),
        (
            |change| matches!(change, Request(id, _) if e3_id_parts(*id).1 == 0),
            EarlierRequestsMissing { counter: 1, seen: 0 },
        ),
    ];
    for (is_hidden, error) in cases {
        let mut chain = Chain::five();
        let [_, id] = [chain.seeded(), chain.seeded()];
        chain.events.retain(|event| !is_hidden(&event.change));
        assert_eq!(chain.rebuild(id), Err(error));
    }
    let unknown = e3_id(INTERFOLD, 7);
    assert_eq!(Chain::five().rebuild(unknown), Err(UnknownRequest(unknown)));
}

#[test]
fn a_repeated_or_earlier_log_is_refused() {
    let chain = Chain::five();
    let mut replay = chain.replay();
    for event in [chain.events.first(), chain.events.last()] {
        assert!(matches!(replay.apply(event.unwrap().clone()), Err(HistoryError::OutOfOrder { .. })));
    }
}

#[test]
fn a_block_hash_seed_waits_for_its_block_and_an_older_scheme_is_refused() {
    let mut chain = Chain::five();
    let (block, deadline, ticket_price) = (chain.now().block + 1, chain.time + WINDOW, U256::from(PRICE));
    let [id, older] = [block, u64::MAX].map(|entropy_block| {
        chain.open(&[RequestChange::BlockHashRequested {
            entropy_block,
            threshold: [2, 3].into(),
            deadline,
            ticket_price,
        }])
    });
    assert_eq!(chain.rebuild(older), Err(HistoryError::Unsupported));
    chain.wait(1);
    assert_eq!(chain.sortition(id).seed(), None);
    chain.wait(1);
    assert_eq!(chain.rebuild(id), Err(HistoryError::BlockHashMissing(block)));

    let (mut replay, hash) = (chain.replay(), B256::repeat_byte(7));
    assert_eq!(replay.missing_block_hashes(chain.now().block), [block]);
    replay.learn_block_hash(block, hash);
    assert_eq!(replay.sortition(id, chain.now()).unwrap().seed(), Some(block_hash_seed(hash, id)));
}
