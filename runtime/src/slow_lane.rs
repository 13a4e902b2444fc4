//! Turns for slow calls. No module gets them all, so one project's endless tasks do not hold up another's slow ones.

use std::{collections::BTreeMap, sync::Arc};

use alloy_primitives::B256;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Both are beyond one per core.
pub const MAX_SLOW_CALLS: usize = 16;
pub const MAX_SLOW_CALLS_OF_MODULE: usize = 8;

/// Of the module's share, and of the whole lane.
pub(crate) type Turn = [OwnedSemaphorePermit; 2];

pub(crate) struct SlowLane {
    cores: usize,
    all: Arc<Semaphore>,
    shares: Mutex<BTreeMap<B256, Arc<Semaphore>>>,
}

impl SlowLane {
    pub fn new(cores: usize) -> Self {
        Self { cores, all: Semaphore::new(cores + MAX_SLOW_CALLS).into(), shares: Mutex::default() }
    }

    pub fn try_enter(&self, module: B256) -> Option<Turn> {
        Some([self.share(module).try_acquire_owned().ok()?, self.all.clone().try_acquire_owned().ok()?])
    }

    pub async fn enter(&self, module: B256) -> Turn {
        let permits = [self.share(module).acquire_owned().await, self.all.clone().acquire_owned().await];
        permits.map(|permit| permit.expect("these semaphores are never closed"))
    }

    fn share(&self, module: B256) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        shares.retain(|_, share| Arc::strong_count(share) > 1);
        shares.entry(module).or_insert_with(|| Semaphore::new(self.cores + MAX_SLOW_CALLS_OF_MODULE).into()).clone()
    }
}
