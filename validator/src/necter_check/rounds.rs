//! One round: its task, draw, tally and finality record, and the summaries that the Hub shows of it.

use std::collections::HashSet;

use alloy_primitives::B256;
use quorate_rules::{
    necter::{
        finality::Finality,
        round_id::RoundId,
        tally::{Poll, Tally},
        task::Task,
        units::Earnings,
        vote::Ballot,
    },
    sealed::examine::CertifiedEpoch,
};
use serde_json::{Value, json};

use super::{
    Checker,
    Standing::{Inferred, Published},
    Topic,
    subject::{Subject, stated},
};

/// What the rounds of one epoch add up to.
pub struct Ledger {
    pub earnings: Earnings,
    /// Whether every final round of the epoch is in `earnings`.
    pub is_whole: bool,
    slots: HashSet<u64>,
}

impl Ledger {
    pub fn new(is_whole: bool) -> Self {
        Self { earnings: Earnings::default(), is_whole, slots: HashSet::new() }
    }
}

/// What a round's summaries should say, as far as that follows from signed objects.
#[derive(Default)]
pub struct Expected {
    pub identity: Value,
    pub result: Value,
    /// Necter names these fields and does not define them.
    pub readings: Value,
}

impl Checker<'_> {
    pub(super) fn round(
        &self,
        project_id: B256,
        round_id: RoundId,
        listed: &Value,
        served: Option<&Value>,
        epoch: Option<&CertifiedEpoch>,
        ledger: &mut Ledger,
    ) {
        let subject = self.findings.about(format!("round {round_id}"));
        let is_task = matches!(round_id, RoundId::Task(_));
        let checked = served.and_then(|served| match is_task {
            true => self.committee_round(&subject, round_id, served, epoch, ledger),
            false => self.exec_round(&subject, round_id, served),
        });
        ledger.is_whole &= checked.is_some() || !is_task;
        let Some(served) = served else { return };
        let in_list = self.findings.about(format!("round {round_id}, as listed"));
        subject.set_aside();
        for (subject, summary) in [(&subject, served), (&in_list, listed)] {
            let kind = if is_task { "task" } else { "exec" };
            subject.same("", Published, summary, json!({"round_id": round_id, "kind": kind}));
            subject.same_if_stated("", Published, summary, json!({"project_id": project_id}));
            let Some(Expected { identity, result, readings }) = &checked else { continue };
            subject.same_if_stated("", Published, summary, identity);
            // The list was read first, and may be behind.
            if result.is_object() && (std::ptr::eq(summary, served) || !is_open(summary)) {
                subject.same_if_stated("", Published, summary, result);
                subject.same_if_stated("", Inferred, summary, readings);
            }
            subject.conclude(Topic::Summaries);
        }
    }

    /// `None` if what the round earns is not known.
    fn committee_round(
        &self,
        subject: &Subject,
        round_id: RoundId,
        served: &Value,
        epoch: Option<&CertifiedEpoch>,
        ledger: &mut Ledger,
    ) -> Option<Expected> {
        let Some(task) = stated(&served["task"]).or(stated(&served["votes_detail"][0]["task"])) else {
            subject.skip("rounds", "the round comes without its `task`");
            return None;
        };
        let task: Task = subject.read_exact("task", task)?;
        subject.require("task", Published, task.round_id() == round_id, "it does not hash to the id").then_some(())?;
        subject.require("task.seq", Published, ledger.slots.insert(task.seq), "another round has this slot");
        let epoch = epoch.filter(|CertifiedEpoch { roster, consensus }| {
            subject.accept("task", task.validate(consensus, roster.snapshot.consensus_hash, roster.set_hash)).is_some()
        });
        let poll = epoch.and_then(|epoch| subject.accept("task", Poll::new(&epoch.roster, &task)));
        subject.conclude(Topic::Tasks);
        let mut readings = json!({"state": "finalized"});
        match epoch.map(|epoch| epoch.roster.committee(task.seq)) {
            None => subject.skip("draws, seats and tallies", "the epoch has no usable snapshot and manifest"),
            Some(drawn) => {
                stated(&served["committee"]).into_iter().for_each(|served| subject.draw("committee", served, &drawn));
                readings["committee_size"] = drawn.k_eff.into();
            }
        }
        let ballots = subject.ballots(&served["votes_detail"], &task, poll.as_ref());
        let Task { project_id, epoch, seq, module_address, function, .. } = &task;
        let identity = json!({
            "project_id": project_id, "epoch": epoch, "seq": seq, "module_address": module_address, "function": function,
        });
        let Some(record) = stated(&served["finality"]).or(stated(&served["finality_votes"][0]["finality"])) else {
            subject.skip("finality", "the round has no finality record, or none yet");
            ledger.is_whole &= served["state"] != "finalized";
            return Some(Expected { identity, ..Expected::default() });
        };
        let finality: Finality = subject.read_exact("finality", record)?;
        let of_task =
            json!({"round_id": round_id, "project_id": project_id, "epoch": epoch, "set_hash": task.set_hash});
        subject.same("finality", Published, record, of_task);
        let mut holds = subject.conclude(Topic::FinalityRecords);
        if let Some((poll, ballots)) = poll.zip(ballots.as_ref()) {
            holds &= subject.tally(record, &finality, &poll.tally(ballots), ballots);
            readings["votes"] = ballots.len().into();
        }
        holds &= subject.finality_votes(&served["finality_votes"], &finality, &self.network);
        ledger.earnings.add(&finality, self.network.params.gas_per_unit);
        ledger.is_whole &= holds;
        readings["agreeing"] = finality.voters.len().into();
        let Finality { receipt_hash, gas_used, audited, .. } = finality;
        let result = json!({"receipt_hash": receipt_hash, "gas_used": gas_used, "audited": audited});
        Some(Expected { identity, result, readings })
    }
}

fn is_open(summary: &Value) -> bool {
    matches!(summary["state"].as_str(), Some("pending" | "committee_agreed" | "escalated" | "failed"))
}

impl Subject<'_> {
    /// Whether the record follows from the votes.
    fn tally(&self, served: &Value, record: &Finality, tally: &Tally, ballots: &[Ballot]) -> bool {
        // What an equivocator does to a round is our reading.
        let rule = if tally.equivocators.is_empty() { Published } else { Inferred };
        match tally.agreed {
            _ if record.audited => {}
            Some(agreed) => self.same("finality.receipt_hash", rule, &served["receipt_hash"], agreed.receipt_hash),
            None => self.fault("finality.audited", rule, "the votes shown are contested, so the round needs an audit"),
        }
        let agreeing = tally.counted.iter().filter(|(_, voted)| *voted == record.receipt_hash);
        self.same("finality.voters", rule, &served["voters"], agreeing.map(|(voter, _)| voter).collect::<Vec<_>>());
        match ballots.iter().find(|ballot| ballot.receipt_hash == record.receipt_hash) {
            Some(ballot) => self.same("finality.gas_used", Inferred, &served["gas_used"], ballot.receipt.gas_used),
            None => self.skip("gas", "no vote holds the receipt that the audit gave"),
        }
        self.conclude(Topic::Tallies)
    }
}
