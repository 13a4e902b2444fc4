//! Every claim that this key may have signed. A claim is on disk before any signature over it exists, and a second
//! claim for its subject is refused, so no crash or restart leads to two signed digests.
//!
//! It is a database of its own, so that rebuilding chain data cannot touch it.

mod extent;
mod history;
mod transfer;

use std::{collections::HashMap, path::Path};

use alloy_primitives::B256;
use prost::Message;
use quorate_proto::{Claim, ClaimKey, bls::PublicKeyBytes, wire};

pub use self::{
    history::{History, Move, Subject},
    transfer::{LogTransfer, Merged, Standing},
};
use crate::{Changes, Db, Format, Order, StoreError, Table, certificates::read_claim, db::counter};

const FORMAT: Format = Format { name: "quorate signing log", version: 1 };
/// Kind ‖ subject → `Claim`.
const SIGNED: Table = Table(1);
/// The empty key → the floor.
const FLOOR: Table = Table(2);
/// Kind ‖ subject → nothing.
const BARRED: Table = Table(3);
/// Holds the three keys below.
const STATE: Table = Table(4);
/// Present while this copy may sign. It is written last, so a log whose creation was cut short signs nothing.
const SIGNS: &str = "signs";
/// The number of the last move that this copy took part in.
const MOVES: &str = "moves";
/// When this copy handed the key over.
const MOVED_AT: &str = "moved at";

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("this key has signed the digest {} for it", .0.digest)]
    Conflict(Claim),
    #[error("it is from before the log's floor at {0}")]
    BelowFloor(u64),
    #[error("this key may have signed another digest for it on another machine")]
    Barred,
}

pub struct SigningLog {
    db: Db,
    floor: u64,
}

impl SigningLog {
    /// Only for a key that has never signed.
    pub fn create(path: &Path, key: PublicKeyBytes) -> Result<(), StoreError> {
        let db = Db::open_or_create(path, FORMAT)?;
        db.bind("key", key)?;
        extent::commit(&db, Changes::default().put(STATE, SIGNS, []))
    }

    pub fn open(path: &Path, key: PublicKeyBytes, network_id: B256) -> Result<Self, StoreError> {
        let db = bound(Db::open(existing(path)?, FORMAT)?, key, network_id)?;
        Standing::of(&db, extent::read(path)?)?.require_signing(path)?;
        Ok(Self { floor: floor(&db)?, db })
    }

    /// The floor of a log that [`Self::open`] would accept. It takes no lock and changes nothing.
    pub fn inspect(path: &Path, key: PublicKeyBytes, network_id: Option<B256>) -> Result<u64, StoreError> {
        let extent = extent::read(path)?;
        let db = Db::open_read_only(existing(path)?, FORMAT)?;
        db.is_bound("key", key)?;
        network_id.map(|id| db.is_bound("network", id)).transpose()?;
        Standing::of(&db, extent)?.require_signing(path)?;
        floor(&db)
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
            match recorded(&self.db, key)?.or(fresh.get(&key).copied()) {
                _ if claim.at < self.floor => refused.push((claim, Refusal::BelowFloor(self.floor))),
                _ if self.db.get(BARRED, key.to_bytes())?.is_some() => refused.push((claim, Refusal::Barred)),
                Some(recorded) if recorded != claim => refused.push((claim, Refusal::Conflict(recorded))),
                // Written even if it is there: a process killed before its sync leaves records that read back
                // but are not yet on disk.
                _ => {
                    fresh.insert(key, claim);
                    put_claim(&mut changes, &claim);
                }
            }
        }
        extent::commit(&self.db, &mut changes)?;
        Ok(refused)
    }

    /// Forgets claims from before `floor`, and refuses them for good. The floor only rises, and is on disk first.
    pub fn prune_below(&mut self, floor: u64) -> Result<(), StoreError> {
        self.floor = self.floor.max(floor);
        extent::commit(&self.db, Changes::default().put(FLOOR, [], self.floor.to_be_bytes()))?;
        let mut changes = Changes::default();
        for record in self.db.scan(SIGNED, &[], None, Order::Ascending) {
            let (key, claim) = record?;
            if read_claim(&claim)?.at < self.floor {
                self.db.write_if_large(changes.delete(SIGNED, key))?;
            }
        }
        self.db.write(&mut changes)?;
        self.db.reclaim()
    }
}

fn existing(path: &Path) -> Result<&Path, StoreError> {
    Db::exists(path).then_some(path).ok_or_else(|| StoreError::NoSigningLog(path.into()))
}

fn bound(db: Db, key: PublicKeyBytes, network_id: B256) -> Result<Db, StoreError> {
    // A write to a log that was cut short could make up its count of writes, and hide the loss.
    if db.writes() >= extent::read(db.path())? {
        db.bind("key", key)?;
        db.bind("network", network_id)?;
    }
    Ok(db)
}

fn number(db: &Db, table: Table, key: &str) -> Result<Option<u64>, StoreError> {
    db.get(table, key)?.map(|bytes| counter(&bytes)).transpose()
}

fn floor(db: &Db) -> Result<u64, StoreError> {
    Ok(number(db, FLOOR, "")?.unwrap_or(0))
}

fn recorded(db: &Db, key: ClaimKey) -> Result<Option<Claim>, StoreError> {
    db.get(SIGNED, key.to_bytes())?.map(|stored| read_claim(&stored)).transpose()
}

fn put_claim(changes: &mut Changes, claim: &Claim) {
    changes.put(SIGNED, claim.key().to_bytes(), wire::Claim::from(claim).encode_to_vec());
}
