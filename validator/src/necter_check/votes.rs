//! The signed votes in a round: miners' on a task, and validators' on its record or on their own execution.

use std::collections::BTreeMap;

use alloy_primitives::B256;
use quorate_rules::necter::{
    execution::ExecVote,
    finality::{Finality, FinalityVote},
    round_id::RoundId,
    tally::Poll,
    task::Task,
    vote::{Ballot, TaskVote},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Checker,
    Standing::{Inferred, Published},
    Topic,
    network::Network,
    quorums::Signers,
    rounds::Expected,
    subject::{Subject, stated},
};

const FORGED: &str = "a signature, a hash, an id or `kind` does not verify";

impl Subject<'_> {
    /// `None` unless there are votes and all hold. With no `poll`, their seats go unchecked.
    pub fn ballots(&self, served: &Value, task: &Task, poll: Option<&Poll>) -> Option<Vec<Ballot>> {
        let Some(votes) = stated(served) else {
            self.skip("votes and tallies", "the round comes without `votes_detail`");
            return None;
        };
        let admit = |field: &str, vote: &TaskVote| {
            self.same(&format!("{field}.task"), Published, &json!(vote.task), task);
            let ballot = self.accept(field, vote.authenticate())?;
            poll.map_or(Some(()), |poll| self.accept(field, poll.check_seat(&ballot)))?;
            Some(ballot)
        };
        let (ballots, all_hold) = self.each("votes_detail", votes, Topic::Votes, admit);
        if !all_hold {
            self.skip("tallies", "a vote does not hold");
        }
        all_hold.then_some(ballots)
    }

    /// Says whether nothing speaks against the record.
    pub fn finality_votes(&self, served: &Value, record: &Finality, network: &Network) -> bool {
        if is_empty(served) {
            self.skip("finality votes", "the round comes without `finality_votes`");
            return true;
        }
        let verify = |field: &str, vote: &FinalityVote| {
            let holds = self.require(field, Published, vote.counted_for(&[vote.public_key]).is_some(), FORGED);
            holds.then(|| (vote.finality == *record).then_some(vote.public_key))
        };
        let (signers, all_hold) = self.each("finality_votes", served, Topic::FinalityVotes, verify);
        let signers: Signers = signers.into_iter().flatten().collect();
        self.require_quorum("finality_votes", network, &signers);
        self.set_aside();
        all_hold && network.is_quorum(&signers)
    }

    /// What `check` gives for each item that holds, and whether all did.
    fn each<T: DeserializeOwned, R>(
        &self,
        field: &str,
        served: &Value,
        topic: Topic,
        check: impl Fn(&str, &T) -> Option<R>,
    ) -> (Vec<R>, bool) {
        let Some(items) = served.as_array() else {
            self.fault(field, Published, "it is not a list");
            self.set_aside();
            return (Vec::new(), false);
        };
        let one = |(index, item)| {
            let field = format!("{field}[{index}]");
            let result = self.read(&field, item).and_then(|read| check(&field, &read));
            self.conclude(topic).then_some(result).flatten()
        };
        let held: Vec<_> = items.iter().enumerate().filter_map(one).collect();
        let all_hold = held.len() == items.len();
        (held, all_hold)
    }
}

fn is_empty(list: &Value) -> bool {
    list.is_null() || list.as_array().is_some_and(Vec::is_empty)
}

impl Checker<'_> {
    pub(super) fn exec_round(&self, subject: &Subject, round_id: RoundId, served: &Value) -> Option<Expected> {
        if is_empty(&served["exec_votes"]) {
            subject.skip("validators' own executions", "the round comes without `exec_votes`");
            return None;
        }
        let verify = |field: &str, vote: &ExecVote| {
            let (call, receipt) = (&vote.round, &vote.receipt);
            let is_its = (call.module_address, &call.function, call.input_hash)
                == (receipt.module_address, &receipt.function, receipt.input_hash);
            let holds = subject.require(field, Published, vote.counts(&[vote.public_key]), FORGED)
                && subject.require(field, Published, vote.round_id == round_id, "it is for another round")
                && subject.require(field, Inferred, is_its, "its receipt is for another module, function or input");
            holds.then(|| vote.clone())
        };
        let (votes, _) = subject.each("exec_votes", &served["exec_votes"], Topic::ExecVotes, verify);
        let mut signers: BTreeMap<B256, Signers> = BTreeMap::new();
        for vote in &votes {
            signers.entry(vote.receipt_hash).or_default().insert(vote.public_key);
        }
        let leading = votes.iter().max_by_key(|vote| signers[&vote.receipt_hash].len())?;
        let identity = json!({"module_address": leading.round.module_address, "function": leading.round.function});
        if !matches!(served["state"].as_str(), Some("finalized" | "fallback")) {
            subject.skip("finality", "the round is not final");
            return Some(Expected { identity, ..Expected::default() });
        }
        subject.require_quorum("exec_votes", &self.network, &signers[&leading.receipt_hash]);
        let result = json!({"receipt_hash": leading.receipt_hash, "gas_used": leading.receipt.gas_used});
        Some(Expected { identity, result, readings: json!({}) })
    }
}
