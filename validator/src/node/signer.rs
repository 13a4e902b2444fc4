//! The one place that makes a BLS signature, and only over claims that the signing log has synced.

use std::sync::Arc;

use quorate_proto::Batch;
use quorate_rules::{duties::Input, quorum};
use quorate_storage::{SigningLog, StoreError};
use tokio::{
    sync::{
        mpsc::{self, Receiver},
        watch,
    },
    task::block_in_place,
};

use super::Node;

/// Batches that wait together share one sync.
const MAX_PER_SYNC: usize = 256;
/// Twice the roots that the duties can have open, so it is reached only behind a disk that hangs.
const MAX_WAITING: usize = 1 << 17;

/// Batches, each with the id of its set.
pub(super) struct SigningQueue(mpsc::Sender<(u64, Batch)>);

impl SigningQueue {
    pub fn new() -> (Self, Receiver<(u64, Batch)>) {
        let (sender, receiver) = mpsc::channel(MAX_WAITING);
        (Self(sender), receiver)
    }

    /// A batch that finds no room goes unsigned.
    pub fn send(&self, batch: (u64, Batch)) -> Result<(), impl std::error::Error> {
        self.0.try_send(batch)
    }
}

impl Node {
    pub(super) async fn sign_batches(
        self: Arc<Self>,
        mut log: SigningLog,
        mut queue: Receiver<(u64, Batch)>,
        mut floor: watch::Receiver<u64>,
    ) {
        let _ = self.twins.may_sign.subscribe().wait_for(|may_sign| *may_sign).await;
        loop {
            let mut batches = Vec::new();
            let done = tokio::select! {
                1.. = queue.recv_many(&mut batches, MAX_PER_SYNC) => block_in_place(|| self.sign(&mut log, &batches)),
                Ok(()) = floor.changed() => {
                    let floor = *floor.borrow();
                    block_in_place(|| log.prune_below(floor))
                }
                else => return,
            };
            if let Err(error) = done {
                return self.stop(error.into());
            }
        }
    }

    fn sign(self: &Arc<Self>, log: &mut SigningLog, batches: &[(u64, Batch)]) -> Result<(), StoreError> {
        let (refused, lineage) = (log.record(batches.iter().flat_map(|(_, batch)| batch.claims()))?, self.lineage());
        let is_recorded = |batch: &Batch| !refused.iter().any(|(claim, _)| batch.claims().contains(claim));
        for (set_id, batch) in batches.iter().filter(|(_, batch)| is_recorded(batch)) {
            let (Some(set), root) = (lineage.by_id(*set_id), batch.root()) else { continue };
            let signature = self.identity.sign_root(self.network_id, set.hash(), root);
            self.metrics.signed_roots.inc();
            self.feed(Input::Quorum(*set_id, quorum::Input::Signed { root, signature }));
        }
        for (claim, refusal) in refused {
            self.feed(Input::Refused { key: claim.key(), reason: refusal.to_string() });
        }
        Ok(())
    }
}
