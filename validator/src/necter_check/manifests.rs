//! A project's signed manifests, which give the consensus object behind each `consensus_hash`.

use std::collections::{BTreeMap, HashMap};

use alloy_primitives::B256;
use quorate_rules::necter::{
    canon::Canonical,
    consensus::Consensus,
    manifest::{Manifest, SignedManifest},
};
use serde_json::{Value, json};

use super::{
    Checker,
    Standing::Published,
    Topic,
    subject::{Subject, stated},
};

const MAX_VERSIONS: usize = 50;

/// By consensus hash.
#[derive(Default)]
pub struct Manifests(HashMap<B256, Consensus>);

impl Manifests {
    /// Says that `what` goes unchecked if there is none.
    pub fn find(&self, subject: &Subject, what: &str, consensus_hash: B256) -> Option<&Consensus> {
        let found = self.0.get(&consensus_hash);
        if found.is_none() {
            subject.skip(what, "no valid manifest that the Hub serves has that `consensus_hash`");
        }
        found
    }
}

impl Checker<'_> {
    pub(super) async fn manifests(&self, project_id: B256) -> Manifests {
        let (route, mut signed) = (format!("/v1/projects/{project_id}"), Vec::new());
        if let Some(current) = self.get("manifests", &format!("{route}/manifest")).await {
            let subject = self.findings.about(format!("the manifest of {project_id}"));
            signed.extend(self.manifest(&subject, "", project_id, &current));
            subject.conclude(Topic::Manifests);
        }
        let mut hashes = BTreeMap::new();
        let listed = self.list("manifests", &format!("{route}/versions"), MAX_VERSIONS).await.items;
        // Oldest first, since each names the one before.
        for item in listed.iter().rev().filter(|item| item["status"] != "rejected") {
            let in_list = self.findings.about(format!("the list of versions of {project_id}"));
            let Some(number) = in_list.read::<u32>("version", &item["version"]) else { continue };
            let Some(served) = self.get("manifests", &format!("{route}/versions/{number}")).await else { continue };
            let subject = self.findings.about(format!("version {number} of {project_id}"));
            let Some(envelope) = stated(&served["signed_manifest"]) else {
                subject.skip("manifests", "the version comes without its `signed_manifest`");
                continue;
            };
            let Some(read) = self.manifest(&subject, "signed_manifest.", project_id, envelope) else { continue };
            let SignedManifest { manifest: Manifest { version, previous, .. }, manifest_hash, consensus_hash, .. } =
                read;
            let expected =
                json!({"version": version, "manifest_hash": manifest_hash, "consensus_hash": consensus_hash});
            subject.same("", Published, &served, &expected);
            in_list.same("", Published, item, &expected);
            if let Some(before) = version.checked_sub(1).and_then(|before| hashes.get(&before)) {
                subject.same("signed_manifest.manifest.previous", Published, &json!(previous), before);
            }
            subject.conclude(Topic::Manifests);
            hashes.insert(version, manifest_hash);
            signed.push(read);
        }
        Manifests(signed.into_iter().map(|signed| signed.manifest.consensus).map(|read| (read.hash(), read)).collect())
    }

    fn manifest(&self, subject: &Subject, at: &str, project_id: B256, envelope: &Value) -> Option<SignedManifest> {
        let field = format!("{at}manifest");
        subject.read_exact::<Manifest>(&field, &envelope["manifest"])?;
        let signed: SignedManifest = subject.read(&field, envelope)?;
        subject.accept(&field, signed.verify(self.network.scope()))?;
        let is_its = signed.project_id == project_id;
        subject.require(&field, Published, is_its, "it is another project's").then_some(signed)
    }
}
