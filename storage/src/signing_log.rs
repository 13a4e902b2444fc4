//! Every claim that this key may have signed. A claim is on disk before any signature over it exists, and a second
//! claim for its subject is refused, so no crash or restart leads to two signed digests.
//!
//! It is a database of its own, so that rebuilding chain data cannot touch it.

use std::{collections::HashMap, path::Path};

use alloy_primitives::B256;
use prost::Message;
use quorate_proto::{Claim, ClaimKey, bls::PublicKeyBytes, wire};

use crate::{Changes, Db, Format, Order, StoreError, Table, certificates::read_claim, db::counter};

const FORMAT: Format = Format { name: "quorate signing log", version: 1 };
/// Kind ‖ subject → `Claim`.
const SIGNED: Table = Table(1);
/// The empty key → the floor.
const FLOOR: Table = Table(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("this key has signed the digest {} for it", .0.digest)]
    Conflict(Claim),
    #[error("it is from before the log's floor at {0}")]
    BelowFloor(u64),
}

pub struct SigningLog {
    db: Db,
    floor: u64,
}

impl SigningLog {
    /// Only for a key that has never signed.
    pub fn create(path: &Path, key: PublicKeyBytes) -> Result<(), StoreError> {
        Db::open_or_create(path, FORMAT)?.bind("key", key)
    }

    pub fn open(path: &Path, key: PublicKeyBytes, network_id: B256) -> Result<Self, StoreError> {
        // RocksDB would make the folder even when told to create no database.
        if !path.join("CURRENT").exists() {
            return Err(StoreError::NoSigningLog(path.into()));
        }
        let db = Db::open(path, FORMAT)?;
        db.bind("key", key)?;
        db.bind("network", network_id)?;
        let floor = db.get(FLOOR, [])?.map_or(Ok(0), |floor| counter(&floor))?;
        Ok(Self { db, floor })
    }

    /// Records all that it can with one sync, and returns the rest. Only a recorded claim may be signed; after an
    /// error, none may.
    pub fn record<'a>(
        &mut self,
        claims: impl IntoIterator<Item = &'a Claim>,
    ) -> Result<Vec<(Claim, Refusal)>, StoreError> {
        let mut fresh: HashMap<ClaimKey, Claim> = HashMap::new();
        let (mut changes, mut refused) = (Changes::default(), Vec::new());
        for &claim in claims {
            let key = claim.key();
            let stored = self.db.get(SIGNED, key.to_bytes())?.map(|stored| read_claim(&stored)).transpose()?;
            match stored.or(fresh.get(&key).copied()) {
                _ if claim.at < self.floor => refused.push((claim, Refusal::BelowFloor(self.floor))),
                Some(recorded) if recorded != claim => refused.push((claim, Refusal::Conflict(recorded))),
                // Written even if it is there: a process killed before its sync leaves records that read back
                // but are not yet on disk.
                _ => {
                    fresh.insert(key, claim);
                    changes.put(SIGNED, key.to_bytes(), wire::Claim::from(&claim).encode_to_vec());
                }
            }
        }
        self.db.write_synced(&mut changes)?;
        Ok(refused)
    }

    /// Forgets claims from before `floor`, and refuses them for good. The floor only rises, and is on disk first.
    pub fn prune_below(&mut self, floor: u64) -> Result<(), StoreError> {
        self.floor = self.floor.max(floor);
        self.db.write_synced(Changes::default().put(FLOOR, [], self.floor.to_be_bytes()))?;
        let mut changes = Changes::default();
        for record in self.db.scan(SIGNED, &[], None, Order::Ascending) {
            let (key, claim) = record?;
            if read_claim(&claim)?.at < self.floor {
                changes.delete(SIGNED, key);
            }
        }
        self.db.write(&mut changes)
    }
}
