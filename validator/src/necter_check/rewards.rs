//! An epoch's reward receipt: its signatures, its arithmetic, and its units against the epoch's rounds.

use quorate_rules::{
    duties::ProjectEpoch,
    necter::{canon::Canonical, consensus::Consensus, keys::Purpose, rewards::Rewards, units::MinerUnits},
    sealed::examine::CertifiedEpoch,
};
use serde_json::{Value, json};

use super::{
    Checker,
    Standing::{Inferred, Published},
    Topic,
    manifests::Manifests,
    rounds::Ledger,
    subject::{Subject, stated},
};

impl Checker<'_> {
    pub(super) async fn rewards(
        &self,
        epoch: ProjectEpoch,
        listed: &Value,
        manifests: &Manifests,
        certified: Option<&CertifiedEpoch>,
        ledger: &Ledger,
    ) {
        let route = format!("/v1/explorer/epochs/{}/{}", epoch.project_id, epoch.epoch);
        let Some(served) = self.get("reward receipts", &route).await else { return };
        let name = format!("epoch {} of {}", epoch.epoch, epoch.project_id);
        let (subject, in_list) = (self.findings.about(&name), self.findings.about(format!("{name}, as listed")));
        let rewards = self.receipt(&subject, epoch, &served);
        let consensus =
            rewards.as_ref().and_then(|read| manifests.find(&subject, "reward amounts", read.consensus_hash));
        if let Some(rewards) = &rewards {
            consensus.into_iter().for_each(|consensus| self.amounts(&subject, &served["receipt"], rewards, consensus));
            if let Some(certified) = certified {
                let hash = certified.roster.snapshot.consensus_hash;
                subject.same("receipt.consensus_hash", Inferred, &served["receipt"]["consensus_hash"], hash);
            }
            subject.conclude(Topic::RewardReceipts);
        }
        match rewards.as_ref().zip(consensus) {
            Some((rewards, consensus)) if ledger.is_whole && listed["status"] != "open" => {
                units(&subject, rewards, consensus, ledger);
            }
            Some(_) => subject.skip("reward units", "not every round of the epoch was read and held"),
            None => subject.set_aside(),
        }
        let length = rewards.as_ref().map(|read| read.epoch_secs).or(certified.map(|of| of.consensus.work.epoch_secs));
        for (subject, summary) in [(subject, &served), (in_list, listed)] {
            subject.same("", Published, summary, epoch);
            if let Some(length) = length {
                let (starts_at, ends_at) = (length.start(epoch.epoch), length.start(epoch.epoch.saturating_add(1)));
                let span = json!({"epoch_secs": length, "starts_at": starts_at, "ends_at": ends_at});
                subject.same_if_stated("", Published, summary, span);
            }
            if let Some(read @ Rewards { totals, merkle_root, reward_token, .. }) = &rewards {
                let paid = json!({
                    "totals": totals, "merkle_root": merkle_root, "receipt_hash": read.hash(), "token": {"address": reward_token},
                });
                // An open epoch may have shown running totals.
                if summary["status"] != "open" {
                    subject.same_if_stated("", Published, summary, paid);
                }
            }
            subject.conclude(Topic::Summaries);
        }
    }

    fn receipt(&self, subject: &Subject, epoch: ProjectEpoch, summary: &Value) -> Option<Rewards> {
        let Some(served) = stated(&summary["receipt"]) else {
            subject.skip("reward receipts", "the epoch has none, or none yet");
            return None;
        };
        let (rewards, hash): (Rewards, _) =
            (subject.read("receipt", served)?, subject.read("receipt.receipt_hash", &served["receipt_hash"])?);
        let signers = subject.attesters("receipt.attestations", &served["attestations"], Purpose::Reward, hash);
        match matches!(summary["status"].as_str(), Some("open" | "closed")) && !self.network.is_quorum(&signers) {
            true => subject.skip("reward receipts' quorums", "the epoch is not attested yet"),
            false => subject.require_quorum("receipt.attestations", &self.network, &signers),
        }
        let (project_id, round, chain_id) = (epoch.project_id, epoch.epoch, self.network.chain_id);
        let expected =
            json!({"receipt_hash": rewards.hash(), "project_id": project_id, "round": round, "chain_id": chain_id});
        subject.same("receipt", Published, served, expected);
        Some(rewards)
    }

    /// Pays the receipt's own units again.
    fn amounts(&self, subject: &Subject, served: &Value, rewards: &Rewards, consensus: &Consensus) {
        let rows = rows(rewards);
        let ascend = rows.is_sorted_by(|a, b| a.miner < b.miner);
        subject.require("receipt.compute_units", Inferred, ascend, "its miners do not strictly ascend");
        let paid = Rewards::new(self.network.chain_id, rewards.project_id, rewards.round, consensus, &rows);
        // The root of a tree with no leaves is our choice.
        let rule = if paid.merkle_root.is_zero() { Inferred } else { Published };
        subject.same("receipt", rule, served, paid);
    }
}

fn rows(rewards: &Rewards) -> Vec<MinerUnits> {
    rewards.compute_units.iter().map(|row| MinerUnits { miner: row.miner, units: row.units }).collect()
}

fn units(subject: &Subject, rewards: &Rewards, consensus: &Consensus, ledger: &Ledger) {
    let (economics, mut paid) = (&consensus.economics, rows(rewards));
    let earned = ledger.earnings.capped(economics.max_recipients_per_epoch, economics.max_units_per_epoch);
    // Whom the cap on recipients keeps, and that it comes first, is our reading.
    let is_cut = ledger.earnings.capped(0, 0).len() as u64 > economics.max_recipients_per_epoch;
    paid.sort_by_key(|row| row.miner);
    subject.same("receipt.compute_units", if is_cut { Inferred } else { Published }, &json!(paid), earned);
    subject.conclude(Topic::RewardUnits);
}
