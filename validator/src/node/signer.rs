//! The one place that makes a BLS signature, and only over claims that the signing log has synced.

use std::sync::Arc;

use quorate_proto::Batch;
use quorate_rules::{duties::Input, quorum};
use quorate_storage::{SigningLog, StoreError};
use tokio::sync::mpsc::UnboundedReceiver;

use super::Node;

/// Batches that wait together share one sync.
const MAX_PER_SYNC: usize = 256;

impl Node {
    pub(super) async fn sign_batches(self: Arc<Self>, mut log: SigningLog, mut queue: UnboundedReceiver<Batch>) {
        let mut batches = Vec::new();
        while queue.recv_many(&mut batches, MAX_PER_SYNC).await > 0 {
            if let Err(error) = tokio::task::block_in_place(|| self.sign(&mut log, &batches)) {
                return self.stop(error.into());
            }
            batches.clear();
        }
    }

    fn sign(self: &Arc<Self>, log: &mut SigningLog, batches: &[Batch]) -> Result<(), StoreError> {
        let refused = log.record(batches.iter().flat_map(Batch::claims))?;
        let recorded = batches.iter().filter(|batch| !refused.iter().any(|(claim, _)| batch.claims().contains(claim)));
        for root in recorded.map(Batch::root) {
            let signature = self.identity.sign_root(self.network_id, self.network.validators.hash(), root);
            self.metrics.signed_roots.inc();
            self.feed(Input::Quorum(quorum::Input::Signed { root, signature }));
        }
        for (claim, refusal) in refused {
            self.feed(Input::Refused { key: claim.key(), reason: refusal.to_string() });
        }
        Ok(())
    }
}
