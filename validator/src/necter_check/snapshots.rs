//! An epoch's snapshot: its hash and attestations, its beacon, its miners' bindings, and a draw from it.

use alloy_primitives::keccak256;
use futures::{StreamExt, stream};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        binding::{Binding, BindingAction},
        canon,
        keys::Purpose,
        params::PARAMS,
        roster::{Committee, Roster},
        snapshot::Snapshot,
    },
    sealed::examine::CertifiedEpoch,
};
use serde_json::{Value, json};

use super::{
    Checker,
    Standing::{Inferred, Published},
    Topic,
    manifests::Manifests,
    source::IN_FLIGHT,
    subject::Subject,
};

impl Checker<'_> {
    /// Gives what it takes to redraw the epoch's committees, if the snapshot holds.
    pub(super) async fn snapshot(&self, epoch: ProjectEpoch, manifests: &Manifests) -> Option<CertifiedEpoch> {
        let route = format!("/v1/committees/{}/{}", epoch.project_id, epoch.epoch);
        let served = self.get("snapshots", &route).await?;
        let subject = self.findings.about(format!("the snapshot of epoch {} of {}", epoch.epoch, epoch.project_id));
        let snapshot = self.attested(&subject, epoch, &served)?;
        let consensus = manifests.find(&subject, "snapshots' limits, and draws", snapshot.consensus_hash);
        if let Some(consensus) = consensus {
            let limits = json!({
                "epoch_secs": consensus.work.epoch_secs,
                "min_collateral": consensus.economics.min_collateral,
                "weight_cap": consensus.weight_cap(),
            });
            subject.same("snapshot", Published, &served["snapshot"], limits);
        }
        subject.conclude(Topic::Snapshots);
        drop(served);
        self.beacon(&snapshot).await;
        self.bindings(&subject, &snapshot).await;
        if self.network.params.weight_unit_wei != PARAMS.weight_unit_wei {
            subject.skip("draws", "this release draws only with the testnet's `weight_unit_wei`");
            return None;
        }
        let consensus = consensus?.clone();
        let roster = subject.accept("snapshot", Roster::new(snapshot, consensus.shape()))?;
        if let Some(served) = self.get("draws", &format!("{route}/0")).await {
            let first = self.findings.about(format!("draw 0 of epoch {} of {}", epoch.epoch, epoch.project_id));
            first.draw("", &served, &roster.committee(0));
        }
        Some(CertifiedEpoch { roster, consensus })
    }

    fn attested(&self, subject: &Subject, epoch: ProjectEpoch, served: &Value) -> Option<Snapshot> {
        let set_hash = subject.read("set_hash", &served["set_hash"])?;
        let signers = subject.attesters("attestations", &served["attestations"], Purpose::Snapshot, set_hash);
        match subject.read("valid", &served["valid"])? {
            true => subject.require_quorum("attestations", &self.network, &signers),
            false if self.network.is_quorum(&signers) => subject.fault("valid", Published, "a quorum has attested it"),
            false => subject.skip("snapshots' quorums", "the Hub says itself that the snapshot is not valid"),
        }
        let hash = keccak256(subject.accept("snapshot", canon::encode(&served["snapshot"]))?);
        subject.same("set_hash", Published, &served["set_hash"], hash);
        let snapshot: Snapshot = subject.read_exact("snapshot", &served["snapshot"]).filter(|_| hash == set_hash)?;
        subject.accept("snapshot", snapshot.validate())?;
        subject.same("snapshot", Published, &served["snapshot"], epoch);
        subject.same("snapshot.network", Published, &served["snapshot"]["network"], &self.network.name);
        if self.network.params_hash.is_some_and(|hash| hash != snapshot.params_hash) {
            subject.skip("past parameters", "the snapshot names others than the Hub serves now");
        }
        Some(snapshot)
    }

    async fn beacon(&self, Snapshot { epoch_secs, epoch, beacon, project_id, .. }: &Snapshot) {
        let Some(served) = self.get("beacons", &format!("/v1/beacons/{}/{epoch}", epoch_secs.secs())).await else {
            return;
        };
        let subject = self.findings.about(format!("the beacon of epoch {epoch} of {project_id}"));
        let target_time = epoch_secs.beacon_time(*epoch, self.network.params.beacon_offset_secs);
        subject.same(
            "",
            Published,
            &served,
            json!({"epoch_secs": epoch_secs, "epoch": epoch, "target_time": target_time}),
        );
        subject.same("", Published, &served, beacon);
        subject.conclude(Topic::Beacons);
    }

    async fn bindings(&self, subject: &Subject<'_>, snapshot: &Snapshot) {
        let unread: Vec<_> = {
            let known = self.bindings.lock();
            let hashes = snapshot.entries.iter().map(|entry| entry.binding_hash);
            hashes
                .filter(|hash| !known.contains_key(hash))
                .take(self.bounds.bindings.saturating_sub(known.len()))
                .collect()
        };
        let read = async |hash| (hash, self.get("bindings", &format!("/v1/bindings/{hash}")).await);
        let mut replies = stream::iter(unread.iter().copied()).map(read).buffered(IN_FLIGHT).enumerate();
        while let Some((done, (hash, served))) = replies.next().await {
            (self.progress)(done, unread.len(), "bindings");
            let one = self.findings.about(format!("binding {hash}"));
            let verified = served.and_then(|served| {
                one.same("binding_hash", Published, &served["binding_hash"], hash);
                let binding: Binding = one.read("", &served)?;
                one.accept("", binding.verify(self.network.scope(), None)).filter(|_| one.conclude(Topic::Bindings))
            });
            self.bindings.lock().insert(hash, verified);
        }
        let known = self.bindings.lock();
        for (index, entry) in snapshot.entries.iter().enumerate() {
            match known.get(&entry.binding_hash) {
                None => subject.skip("bindings", "there are more than --bindings"),
                Some(None) => {}
                Some(Some(binding)) => {
                    let binds = (binding.action, binding.node_key, binding.owner)
                        == (BindingAction::Bind, entry.node_key, entry.owner);
                    let field = format!("snapshot.entries[{index}].binding_hash");
                    subject.require(&field, Published, binds, "that binding does not bind this key to this owner");
                }
            }
        }
    }
}

impl Subject<'_> {
    pub fn draw(&self, field: &str, served: &Value, drawn: &Committee) {
        // No vector shows what a route lists for a draw that fell back.
        let rule = if drawn.fallback { Inferred } else { Published };
        self.same_but_for(&["fallback", "committee_hash", "node_id"], field, rule, served, drawn);
        self.conclude(Topic::Draws);
    }
}
