//! Keeps up with the validator sets on chain, and stores those that are final. The testnet's Hub does it alike.

use std::sync::Arc;

use alloy_primitives::Address;
use anyhow::Result;
use parking_lot::Mutex;
use quorate_chain::{Rpc, sets::read_announcements};
use quorate_proto::{Lineage, Network};
use quorate_storage::{Changes, Db, tables::SETS};

use crate::records::{all_json, json};

/// An announcement gives two days' notice, so what one read did not see is not active a day later, even if the
/// endpoint lagged.
const FORESIGHT_SECS: u64 = 86_400;

pub struct Sets {
    db: Arc<Db>,
    registry: Address,
    /// With the id of the last finalized announcement, valid or not.
    known: Mutex<(Arc<Lineage>, u64)>,
}

pub struct Reading {
    /// No set that is not in the lineage can be active before this time.
    pub known_until: u64,
    /// Why each set that was found not to be valid is not.
    pub ignored: Vec<String>,
}

impl Sets {
    pub fn open(db: Arc<Db>, network: &Network) -> Result<Self> {
        let mut lineage = Lineage::from(network);
        all_json(&db, SETS, &[])?.into_iter().try_for_each(|set| lineage.trust(set))?;
        let last = lineage.last().id();
        Ok(Self { db, registry: network.validator_registry, known: (lineage.into(), last).into() })
    }

    pub fn lineage(&self) -> Arc<Lineage> {
        self.known.lock().0.clone()
    }

    /// `now` is the time of a head that the endpoint has. Calls must not overlap.
    pub async fn read(&self, rpc: &Rpc, now: u64) -> Result<Reading> {
        let mut reading = Reading { known_until: now.saturating_add(FORESIGHT_SECS), ignored: vec![] };
        let after = self.known.lock().1;
        for announced in read_announcements(rpc, self.registry, after).await? {
            if !announced.is_finalized {
                reading.known_until = reading.known_until.min(announced.active_from);
                continue;
            }
            let mut lineage = Lineage::clone(&self.lineage());
            match announced.set.and_then(|set| lineage.trust(set).map_err(|bad| bad.to_string())) {
                Ok(()) => self.db.write_synced(Changes::default().put(
                    SETS,
                    announced.id.to_be_bytes(),
                    json(lineage.last()),
                ))?,
                Err(reason) => reading.ignored.push(format!("validator set {} is ignored: {reason}", announced.id)),
            }
            *self.known.lock() = (lineage.into(), announced.id);
        }
        Ok(reading)
    }
}
