//! Slashes: whether each one's evidence proves the offence, against that miner, at that price.

use alloy_primitives::B256;
use quorate_proto::ed25519::PublicKey;
use quorate_rules::{
    necter::{
        canon::Canonical,
        evidence::{Evidence, Offence},
        keys::node_id,
    },
    sealed::examine::CertifiedEpoch,
};
use serde_json::{Value, json};

use super::{
    Checker,
    Standing::Published,
    Topic,
    manifests::Manifests,
    report::Findings,
    subject::{Subject, stated},
};

/// Evidence that holds. Nothing signs its subscription, so that waits for the epoch's snapshot.
pub struct Accusation {
    name: String,
    pub epoch: u64,
    node_key: PublicKey,
    subscription_id: B256,
}

impl Checker<'_> {
    pub(super) async fn accusations(&self, project_id: B256, manifests: &Manifests) -> Vec<Accusation> {
        let (listed, mut accusations) = (self.newest("slashes", project_id, self.bounds.slashes).await.0, Vec::new());
        for (done, item) in listed.iter().enumerate() {
            (self.progress)(done, listed.len(), "slashes");
            let in_list = self.findings.about(format!("the list of slashes of {project_id}"));
            let Some(hash) = in_list.read::<B256>("evidence_hash", &item["evidence_hash"]) else { continue };
            let Some(served) = self.get("slashes", &format!("/v1/slashes/{hash}")).await else { continue };
            let subject = self.findings.about(format!("slash {hash}"));
            let Some(evidence) = self.evidence(&subject, project_id, hash, &served) else { continue };
            let Evidence { kind, epoch, node_key, subscription_id, round_id, consensus_hash, .. } = evidence;
            let mut expected = json!({
                "evidence_hash": hash, "kind": kind, "project_id": project_id, "subscription_id": subscription_id,
                "node_id": node_id(&node_key), "round_id": round_id,
            });
            if kind == Offence::Equivocation {
                expected["bp"] = self.network.params.slash_equivocation_bp.into();
            } else if let Some(consensus) = manifests.find(&subject, "slashes' shares", consensus_hash) {
                expected["bp"] = kind.slash_bp(consensus.economics.slashing_bp).into();
            }
            subject.same_but_for(&["round_id", "bp"], "", Published, &served, &expected);
            in_list.same_but_for(&["round_id", "bp"], &format!("items[{done}]"), Published, item, &expected);
            subject.conclude(Topic::Slashes);
            accusations.push(Accusation { name: subject.name, epoch, node_key, subscription_id });
        }
        accusations
    }

    fn evidence(&self, subject: &Subject, project_id: B256, hash: B256, slash: &Value) -> Option<Evidence> {
        let Some(served) = stated(&slash["evidence"]) else {
            subject.skip("slashes", "the slash comes without its `evidence`");
            return None;
        };
        if served["kind"] == "missed_sla" {
            subject.skip("slashes", "Necter publishes no proof of a missed lease");
            return None;
        }
        let evidence: Evidence = subject.read_exact("evidence", served)?;
        subject.require("evidence", Published, evidence.hash() == hash, "it does not hash to `evidence_hash`");
        subject.same("evidence.project_id", Published, &served["project_id"], project_id);
        subject.accept("evidence.proof", evidence.verify(&self.network.validators))?;
        Some(evidence)
    }
}

impl Accusation {
    pub fn place(&self, findings: &Findings, epoch: Option<&CertifiedEpoch>) {
        let subject = findings.about(&self.name);
        let Some(entries) = epoch.map(|epoch| &epoch.roster.snapshot.entries) else {
            return subject.skip("slashes' subscriptions", "the epoch has no usable snapshot and manifest");
        };
        let is_theirs =
            entries.iter().any(|e| (e.node_key, e.subscription_id) == (self.node_key, self.subscription_id));
        subject.require("evidence.subscription_id", Published, is_theirs, "it is not that key's in the snapshot");
    }
}
