//! Aggregator failover, as party 1 of three sees it.

use alloy_primitives::U256;
use quorate_rules::interfold::{
    RequestChange,
    operator::{Action, Input, Phase, Turn},
};

use crate::{chain::*, operator::Node};

fn seated() -> (Chain, Node, U256) {
    let (mut chain, mut node) = (Chain::five(), Node::new(1));
    let id = chain.ripe(0..3);
    chain.finalize(id);
    assert_eq!(node.see(&chain, id), []);
    (chain, node, id)
}

fn turn(e3_id: U256, phase: Phase, party: usize, deadline: u64) -> [Action; 1] {
    [Action::Aggregator { e3_id, turn: Turn { phase, party, deadline }, is_us: party == 1 }]
}

#[test]
fn a_stalled_aggregator_is_replaced_on_time_across_restarts_and_the_last_stays() {
    let (mut chain, mut node, e3_id) = seated();
    assert_eq!(node.after(&mut chain, 9_999), [], "no clock runs before the inputs are stored");
    let (phase, start) = (Phase::PublicKey, chain.time);
    for party in 0..3 {
        let expected = turn(e3_id, phase, party, start + 2_400 * (party as u64 + 1));
        let input = if party == 0 { Input::PhaseReady { e3_id, phase } } else { Input::Tick };
        assert_eq!(node.give(&chain, input), expected);
        assert_eq!(node.after(&mut chain, 2_399), []);
        node.restart();
        assert_eq!(node.give(&chain, Input::PhaseReady { e3_id, phase }), expected);
        chain.wait(1);
    }
    assert_eq!([node.give(&chain, Input::Tick), node.after(&mut chain, 9_999)].concat(), []);
    node.restart();
    assert_eq!(node.give(&chain, Input::Tick), turn(e3_id, phase, 2, start + 7_200));
}

#[test]
fn a_new_phase_forgives_timeouts_but_not_expulsions_or_exclusions() {
    let (mut chain, mut node, e3_id) = seated();
    let [roster, key, plaintext] = [Phase::DkgRoster, Phase::PublicKey, Phase::Plaintext];
    let ready = |phase| Input::PhaseReady { e3_id, phase };
    assert_eq!(node.give(&chain, ready(roster)), turn(e3_id, roster, 0, chain.time + 600));
    assert_eq!(node.after(&mut chain, 600), turn(e3_id, roster, 1, chain.time + 600));
    assert_eq!(node.give(&chain, ready(key)), turn(e3_id, key, 0, chain.time + 2_400));
    chain.log(e3_id, RequestChange::Expelled { operator: operator(0), active_after: 2 });
    assert_eq!(node.see(&chain, e3_id), turn(e3_id, key, 1, chain.time + 2_400));

    assert_eq!(node.give(&chain, Input::PhaseDone { e3_id, phase: key }), []);
    assert_eq!([node.give(&chain, ready(key)), node.after(&mut chain, 9_999)].concat(), []);
    assert_eq!(node.give(&chain, Input::Exclude { e3_id, party: 1 }), []);
    assert_eq!(node.give(&chain, ready(plaintext)), turn(e3_id, plaintext, 2, chain.time + 600));
}
