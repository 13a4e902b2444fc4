//! What the Hub is given to keep: modules, manifests and bindings. Each is checked on the way in.

use alloy_primitives::B256;
use anyhow::Result;
use quorate::{
    api::{ApiError, modules, versions::keep_manifest},
    records::{all_json, get_json, json},
};
use quorate_rules::necter::{Code, binding::Binding, canon, consensus::Consensus, manifest::SignedManifest};
use quorate_runtime::Module;
use quorate_storage::{StoreError, tables::MODULES};

use super::{
    Hub, State,
    tables::{BINDINGS, MANIFESTS},
};

impl Hub {
    pub(super) fn add_module(&self, file: &[u8]) -> Result<B256, ApiError> {
        let (module, now) = (Module::from_hbc(file).map_err(ApiError::bad_request)?, self.state.lock().now);
        modules::keep(&self.db, &module, file, now)?;
        Ok(module.address())
    }

    pub(super) fn add_manifest(&self, text: &[u8]) -> Result<SignedManifest, ApiError> {
        let signed: SignedManifest = canon::parse_exact(text, Code::InvalidManifest)?;
        signed.verify((&self.network).into())?;
        let Consensus { modules, work, .. } = &signed.manifest.consensus;
        let module = self.db.get(MODULES, modules.worker)?.and_then(|file| Module::from_hbc(&file).ok());
        let runnable = module.is_some_and(|module| work.functions.iter().all(|name| module.functions().contains(name)));
        Code::InvalidManifest.unless(runnable, "the worker module is not uploaded, or lacks a listed function")?;
        keep_manifest(&self.db, &signed)?;
        self.db.put(MANIFESTS, signed.consensus_hash, json(&signed))?;
        // Its vault has not been read at this head.
        self.state.lock().is_read = false;
        Ok(signed)
    }

    pub(super) fn manifest(&self, consensus_hash: B256) -> Result<Option<SignedManifest>, StoreError> {
        get_json(&self.db, MANIFESTS, consensus_hash)
    }

    /// The manifest whose consensus object the chain has in force at `time`.
    pub(super) fn manifest_at(
        &self,
        state: &State,
        project_id: B256,
        time: u64,
    ) -> Result<Option<SignedManifest>, StoreError> {
        let project = state.projects.get(&project_id);
        project
            .and_then(|project| project.consensus_hash(project.epoch_length.epoch_at(time)))
            .map_or(Ok(None), |hash| self.manifest(hash))
    }

    pub(super) fn add_binding(&self, text: &[u8]) -> Result<Binding, ApiError> {
        let binding: Binding = canon::parse_exact(text, Code::InvalidBinding)?;
        let mut state = self.state.lock();
        let verified = binding.verify((&self.network).into(), Some(state.now))?;
        // Validators remember a binding by its hash, so the record behind a hash never changes.
        if self.db.get(BINDINGS, verified.hash)?.is_none() {
            self.db.put(BINDINGS, verified.hash, json(&binding))?;
            state.bindings.entry(verified.node_key).or_default().push(verified);
        }
        Ok(binding)
    }

    pub(super) fn load_bindings(&self) -> Result<()> {
        let mut state = self.state.lock();
        for verified in Binding::verify_all(&all_json(&self.db, BINDINGS, &[])?, (&self.network).into()) {
            let verified = verified?;
            state.bindings.entry(verified.node_key).or_default().push(verified);
        }
        Ok(())
    }
}
