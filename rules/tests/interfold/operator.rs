//! The operator's machine, from the seed to finalization.

use alloy_primitives::U256;
use quorate_rules::interfold::{
    Change, Reason, RequestChange, Search, Stage,
    operator::{Action, Budgets, Input, Operator, Place, STEP_SECS, Shortlist},
};

use crate::chain::*;

/// Performs ranking and storage, and hands back the other actions.
pub struct Node {
    machine: Operator,
    disk: String,
    disk_works: bool,
    rankings: usize,
}

impl Node {
    pub fn new(index: u8) -> Self {
        let machine = Operator::new(operator(index), Budgets::default());
        Self { disk: serde_json::to_string(&machine).unwrap(), machine, disk_works: true, rankings: 0 }
    }

    pub fn restart(&mut self) {
        self.machine = serde_json::from_str(&self.disk).unwrap();
    }

    pub fn give(&mut self, chain: &Chain, input: Input) -> Vec<Action> {
        let actions = self.machine.step(chain.time, input);
        let perform = |action| match action {
            Action::Rank { e3_id } => {
                self.rankings += 1;
                self.give(chain, Input::Ranked { e3_id, place: self.place(chain, e3_id) })
            }
            Action::Store { revision } if self.disk_works => {
                self.disk = serde_json::to_string(&self.machine).unwrap();
                self.give(chain, Input::Stored { revision })
            }
            Action::Store { .. } => vec![],
            other => vec![other],
        };
        actions.into_iter().flat_map(perform).collect()
    }

    pub fn see(&mut self, chain: &Chain, id: U256) -> Vec<Action> {
        self.give(chain, Input::Chain(&chain.sortition(id)))
    }

    /// Lets time pass.
    pub fn after(&mut self, chain: &mut Chain, seconds: u64) -> Vec<Action> {
        chain.wait(seconds);
        self.give(chain, Input::Tick)
    }

    fn place(&self, chain: &Chain, id: U256) -> Option<Place> {
        Shortlist::of(&chain.sortition(id), Search::quiet(1_000)).unwrap().place(self.machine.address())
    }

    fn submission(&self, chain: &Chain, e3_id: U256) -> [Action; 1] {
        [Action::SubmitTicket { e3_id, ticket: self.place(chain, e3_id).unwrap().ticket }]
    }
}

#[test]
fn no_ticket_leaves_until_its_reservation_is_stored() {
    let (mut chain, mut node) = (Chain::five(), Node::new(0));
    let id = chain.seeded();
    node.disk_works = false;
    assert_eq!(node.see(&chain, id), []);
    assert_eq!(node.give(&chain, Input::Stored { revision: 1 }), [], "that write predates the reservation");
    node.disk_works = true;
    assert_eq!(node.after(&mut chain, 1), node.submission(&chain, id));
    node.restart();
    assert_eq!(node.machine.active_jobs(), 1);
}

#[test]
fn a_lost_ticket_is_resent_after_a_restart_without_ranking_again() {
    let (mut chain, mut node) = (Chain::five(), Node::new(0));
    let id = chain.seeded();
    let submission = node.submission(&chain, id);
    assert_eq!(node.see(&chain, id), submission);
    node.restart();
    assert_eq!(node.see(&chain, id), []);
    assert_eq!(node.after(&mut chain, STEP_SECS), submission);
    chain.submit(id, 0, 1);
    assert_eq!(node.see(&chain, id), []);
    assert_eq!((node.after(&mut chain, STEP_SECS), node.rankings), (vec![], 1));
}

#[test]
fn a_reorg_that_changes_the_seed_ranks_again() {
    let (mut chain, mut node) = (Chain::five(), Node::new(0));
    let id = chain.seeded();
    assert_eq!(node.see(&chain, id), node.submission(&chain, id));
    chain.events.pop();
    let response =
        RequestChange::RandomnessFulfilled { request_id: U256::ONE, word: U256::ZERO, fulfilled_at: chain.time };
    chain.emit(PROVIDER, Change::Request(id, response));
    assert_eq!(node.see(&chain, id), node.submission(&chain, id));
    assert_eq!((node.rankings, node.machine.active_jobs()), (2, 1));
}

#[test]
fn a_full_node_submits_only_once_a_job_ends() {
    let (mut chain, mut node) = (Chain::new(&[(0, 1), (1, 1), (2, 1)]), Node::new(0));
    let [first, second] = [chain.seeded(), chain.seeded()];
    assert_eq!(node.see(&chain, first), node.submission(&chain, first));
    node.restart();
    assert_eq!(node.see(&chain, second), []);
    chain.log(first, RequestChange::Failed { reason: Reason::CANCELLED.0 });
    assert_eq!(node.see(&chain, first), node.submission(&chain, second));
}

#[test]
fn finalization_keeps_the_reservations_of_members_until_the_e3_ends() {
    let (mut chain, mut nodes) = (Chain::five(), [0, 1, 2, 3, 4].map(Node::new));
    let id = chain.ripe(0..5);
    let mut jobs = |chain: &Chain| -> usize {
        nodes.iter_mut().for_each(|node| _ = node.see(chain, id));
        nodes.iter().map(|node| node.machine.active_jobs()).sum()
    };
    assert_eq!(jobs(&chain), 5);
    chain.finalize(id);
    assert_eq!(jobs(&chain), 3);
    chain.log(id, RequestChange::Stage(Stage::COMPLETE));
    assert_eq!(jobs(&chain), 0);
}

#[test]
fn only_the_shortlist_submits() {
    let mut chain = Chain::new(&(0..9).map(|owner| (owner, 3)).collect::<Vec<_>>());
    let id = chain.seeded();
    assert_eq!((0..9).filter(|&index| !Node::new(index).see(&chain, id).is_empty()).count(), 6);
}

#[test]
fn each_rank_waits_its_turn_to_finalize_and_retries_until_the_chain_is_done() {
    for index in 0..5 {
        let (mut chain, mut node) = (Chain::five(), Node::new(index));
        let e3_id = chain.seeded();
        (0..5).for_each(|index| chain.submit(e3_id, index, 1));
        assert_eq!([node.see(&chain, e3_id), node.see(&chain, e3_id)].concat(), []);
        node.restart();
        let rank = node.place(&chain, e3_id).unwrap().rank;
        assert_eq!(node.after(&mut chain, WINDOW + STEP_SECS * rank), []);
        assert_eq!(node.after(&mut chain, 1), [Action::Preflight { e3_id }]);
        assert_eq!(node.give(&chain, Input::Preflight { e3_id, succeeds: false }), []);
        assert_eq!(node.after(&mut chain, STEP_SECS - 1), []);
        assert_eq!(node.after(&mut chain, 1), [Action::Preflight { e3_id }]);
        assert_eq!(node.give(&chain, Input::Preflight { e3_id, succeeds: true }), [Action::Finalize { e3_id }]);
        chain.finalize(e3_id);
        assert_eq!([node.see(&chain, e3_id), node.after(&mut chain, 1_000)].concat(), []);
        assert_eq!(node.give(&chain, Input::Preflight { e3_id, succeeds: true }), []);
    }
}

#[test]
fn a_request_without_a_seed_is_finalized_and_one_past_its_dkg_deadline_is_not() {
    let (mut chain, mut node) = (Chain::five(), Node::new(1));
    let e3_id = chain.request();
    chain.wait(TIMEOUT + 1);
    assert_eq!(node.see(&chain, e3_id), []);
    assert_eq!(node.after(&mut chain, 1 + STEP_SECS), [Action::Preflight { e3_id }]);

    let (mut node, id) = (Node::new(1), chain.ripe(0..3));
    chain.wait(DKG_WINDOW);
    assert_eq!([node.see(&chain, id), node.see(&chain, id), node.after(&mut chain, 1_000)].concat(), []);
}

#[test]
fn a_state_of_another_format_is_refused() {
    let error = serde_json::from_str::<Operator>(&Node::new(0).disk.replace(r#""v":1"#, r#""v":2"#)).unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
}
