//! Documents that a hash or a certificate vouches for: from memory, else the database, else the Hub.

use std::{collections::HashSet, sync::Arc};

use alloy_primitives::B256;
use anyhow::{Result, ensure};
use parking_lot::Mutex;
use quorate_proto::{
    Malformed,
    evidence::DocumentKind,
    field,
    sealed::{Document, Proposal},
};
use quorate_rules::{
    Recent,
    duties::ProjectEpoch,
    necter::{
        binding::{Binding, VerifiedBinding},
        consensus::Consensus,
        registry::ProjectVersion,
        roster::Roster,
        snapshot::{MAX_ENTRIES, Snapshot},
    },
    sealed::examine::CertifiedEpoch,
};
use quorate_runtime::Module;
use quorate_storage::{
    Changes, Order,
    tables::{BINDINGS, CONSENSUS, MODULES},
};
use serde::{Deserialize, Serialize};
use tokio::{sync::OnceCell, task::block_in_place};

use super::Node;
use crate::{
    api::{explorer::Explorer, modules, versions::keep_manifest},
    hub::{HubError, MAX_BINDINGS_PER_REQUEST},
    records::{all_json, from_json, get_json, json},
};

/// Those who ask for a value while it loads wait for that one load.
type Loading<K, V> = Mutex<Recent<K, Arc<OnceCell<Arc<V>>>>>;

pub(super) struct Documents {
    modules: Loading<B256, Module>,
    epochs: Loading<ProjectEpoch, CertifiedEpoch>,
    bindings: Mutex<Recent<B256, VerifiedBinding>>,
}

#[derive(Serialize, Deserialize)]
struct StoredBinding {
    verified: VerifiedBinding,
    record: Binding,
}

impl Default for Documents {
    fn default() -> Self {
        Self {
            modules: Recent::new(8).into(),
            epochs: Recent::new(16).into(),
            bindings: Recent::new(4 * MAX_ENTRIES).into(),
        }
    }
}

async fn cached<K: Ord + Copy, V>(
    cache: &Loading<K, V>,
    key: K,
    load: impl Future<Output = Result<V>>,
) -> Result<Arc<V>> {
    let cell = {
        let mut cache = cache.lock();
        let cell = cache.get(&key).cloned().unwrap_or_default();
        cache.insert(key, cell.clone());
        cell
    };
    cell.get_or_try_init(|| async { load.await.map(Arc::new) }).await.cloned()
}

impl Node {
    pub(super) async fn consensus(&self, hash: B256) -> Result<Consensus> {
        if let Some(stored) = get_json(&self.db, CONSENSUS, hash)? {
            return Ok(stored);
        }
        let (consensus, signed) = self.hub()?.consensus(hash).await?;
        // The chain vouches for the consensus object, so a bad signature around it stops no duty.
        if let Some(signed) = signed.filter(|signed| signed.verify((&self.network).into()).is_ok()) {
            keep_manifest(&self.db, &signed)?;
        }
        self.db.put(CONSENSUS, hash, json(&consensus))?;
        Ok(consensus)
    }

    /// For a version that no duty has needed.
    pub async fn fetch_manifest(&self, version: &ProjectVersion) -> Result<()> {
        let signed = self.hub()?.manifest(version.project_id, version.version).await?;
        ensure!(signed.manifest_hash == version.manifest_hash, "the Hub's is not the one on chain");
        signed.verify((&self.network).into())?;
        keep_manifest(&self.db, &signed)?;
        Ok(self.db.put(CONSENSUS, signed.consensus_hash, json(&signed.manifest.consensus))?)
    }

    pub fn stored_binding(&self, hash: B256) -> Result<Option<Binding>> {
        Ok(get_json::<StoredBinding>(&self.db, BINDINGS, hash)?.map(|stored| stored.record))
    }

    /// Deletes the bindings that no stored proposal names. A proposal is stored before its bindings are fetched.
    pub(super) fn prune_bindings(&self) -> Result<()> {
        let stored = self.db.scan(BINDINGS, &[], None, Order::Ascending).map(|row| Ok(field("hash", &row?.0)?));
        let (mut unnamed, seals) = (stored.collect::<Result<HashSet<B256>>>()?, self.archive.seals());
        for row in seals.newest_first(DocumentKind::Proposal) {
            if let Some(sealed) = seals.by_hash(row?.1)?.filter(|_| !unnamed.is_empty()) {
                Proposal::reopen(&sealed)?.binding_hashes().iter().flatten().for_each(|hash| _ = unnamed.remove(hash));
            }
        }
        let (mut changes, mut cache) = (Changes::default(), self.documents.bindings.lock());
        for hash in unnamed {
            cache.remove(&hash);
            changes.delete(BINDINGS, hash);
        }
        Ok(self.db.write(&mut changes)?)
    }

    pub(super) async fn module(&self, address: B256) -> Result<Arc<Module>> {
        let load = async {
            let stored = self.db.get(MODULES, address)?.and_then(|file| Module::from_hbc(&file).ok());
            if let Some(module) = stored.filter(|module| module.address() == address) {
                return Ok(module);
            }
            let module = self.hub()?.module(address).await?;
            modules::keep(&self.db, &module, &module.to_hbc(), self.head().map_or(0, |head| head.timestamp))?;
            Ok(module)
        };
        cached(&self.documents.modules, address, load).await
    }

    /// Asks the Hub only for a module that a project names.
    pub async fn named_module(&self, address: B256) -> Result<Option<Arc<Module>>> {
        let named = all_json::<Consensus>(&self.db, CONSENSUS, &[])?;
        if self.db.get(MODULES, address)?.is_none() && named.iter().all(|named| named.modules.worker != address) {
            return Ok(None);
        }
        self.module(address).await.map(Some)
    }

    /// `None` until the epoch's snapshot is certified.
    pub async fn certified_epoch(&self, epoch: ProjectEpoch) -> Result<Option<Arc<CertifiedEpoch>>> {
        let Some(claim) = self.certificates.claim(epoch.snapshot_key())? else { return Ok(None) };
        let load = async {
            let snapshot: Snapshot = block_in_place(|| from_json(&self.certificates.body(&claim)?))?;
            let consensus = self.consensus(snapshot.consensus_hash).await?;
            Ok(CertifiedEpoch { roster: block_in_place(|| Roster::new(snapshot, consensus.shape()))?, consensus })
        };
        cached(&self.documents.epochs, epoch, load).await.map(Some)
    }

    /// Each binding's signatures are checked once while it is stored.
    pub(super) async fn bindings(&self, hashes: &[B256]) -> Result<Vec<VerifiedBinding>> {
        let (mut verified, mut unknown) = (Vec::with_capacity(hashes.len()), Vec::new());
        block_in_place(|| {
            let mut cache = self.documents.bindings.lock();
            for &hash in hashes {
                if cache.get(&hash).is_none()
                    && let Some(stored) = get_json::<StoredBinding>(&self.db, BINDINGS, hash)?
                {
                    cache.insert(hash, stored.verified);
                }
                match cache.get(&hash) {
                    Some(known) => verified.push(*known),
                    None => unknown.push(hash),
                }
            }
            anyhow::Ok(())
        })?;
        for hashes in unknown.chunks(MAX_BINDINGS_PER_REQUEST) {
            let records = self.hub()?.bindings(hashes).await?;
            let results = block_in_place(|| Binding::verify_all(&records, (&self.network).into()));
            let mut changes = Changes::default();
            for (record, result) in records.into_iter().zip(results) {
                let bad = |invalid| HubError::from(Malformed(format!("binding {}: {invalid}", record.binding_hash)));
                let binding = result.map_err(bad)?;
                changes.put(BINDINGS, binding.hash, json(&StoredBinding { verified: binding, record }));
                self.documents.bindings.lock().insert(binding.hash, binding);
                verified.push(binding);
            }
            self.db.write(&mut changes)?;
        }
        Ok(verified)
    }
}
