//! The latest batches, limited both in number and in the claims that they hold.

use alloy_primitives::B256;
use quorate_proto::Batch;

use crate::Recent;

pub(super) struct Batches {
    by_root: Recent<B256, Batch>,
    claims: usize,
    max_batches: usize,
    max_claims: usize,
}

impl Batches {
    pub fn new(max_batches: usize, max_claims: usize) -> Self {
        Self { by_root: Recent::new(usize::MAX), claims: 0, max_batches, max_claims }
    }

    /// Says whether the batch is new.
    pub fn insert(&mut self, batch: &Batch) -> bool {
        if !self.by_root.insert(batch.root(), batch.clone()) {
            return false;
        }
        self.claims += batch.claims().len();
        while (self.by_root.count() > self.max_batches || self.claims > self.max_claims)
            && let Some(oldest) = self.by_root.pop_oldest_if(|_| true)
        {
            self.claims -= oldest.claims().len();
        }
        true
    }

    pub fn get(&self, root: &B256) -> Option<&Batch> {
        self.by_root.get(root)
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &B256> {
        self.by_root.newest_first()
    }
}
