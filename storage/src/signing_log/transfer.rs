//! Takes a history out of a signing log, or merges one in. Nothing here makes a log allow a claim that it refused
//! for what it holds: records and bars are only added, and the floor only rises.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use alloy_primitives::B256;
use quorate_proto::{ClaimKey, Kind, Version, bls::PublicKeyBytes, field};

use super::{
    BARRED, FLOOR, FORMAT, History, MOVED_AT, MOVES, Move, SIGNED, SIGNS, STATE, Subject, bound, existing, extent,
    floor, number, put_claim, recorded,
};
use crate::{Changes, Db, Order, StoreError, certificates::read_claim};

/// A log that is open for an export or an import, and that cannot sign.
pub struct LogTransfer {
    db: Db,
    key: PublicKeyBytes,
    network_id: B256,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Signing,
    /// It handed the key over to another machine.
    Moved(Move),
    /// It has yet to be given a history.
    Blank,
    /// It has lost its newest records.
    CutShort,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Merged {
    pub new_claims: usize,
    /// Subjects that were found with two claims, and are now barred.
    pub conflicts: usize,
    pub floor: u64,
}

impl Standing {
    pub(super) fn of(db: &Db, extent: u64) -> Result<Self, StoreError> {
        if db.writes() < extent {
            return Ok(Self::CutShort);
        }
        Ok(match (db.get(STATE, SIGNS)?, number(db, STATE, MOVED_AT)?) {
            (Some(_), _) => Self::Signing,
            (None, Some(at)) => Self::Moved(Move { number: moves(db)?, at }),
            (None, None) => Self::Blank,
        })
    }

    pub(super) fn require_signing(self, path: &Path) -> Result<(), StoreError> {
        match self {
            Self::Signing => Ok(()),
            Self::Moved(_) => Err(StoreError::MovedAway(path.into())),
            Self::Blank => Err(StoreError::NoSigningLog(path.into())),
            Self::CutShort => Err(StoreError::CutShort(path.into())),
        }
    }
}

impl LogTransfer {
    /// Only a log with a whole history.
    pub fn open(path: &Path, key: PublicKeyBytes, network_id: B256) -> Result<Self, StoreError> {
        let log = Self { db: bound(Db::open(existing(path)?, FORMAT)?, key, network_id)?, key, network_id };
        match log.standing()? {
            Standing::Moved(_) => Ok(log),
            standing => standing.require_signing(path).map(|()| log),
        }
    }

    /// A new log is [`Standing::Blank`].
    pub fn open_or_create(path: &Path, key: PublicKeyBytes, network_id: B256) -> Result<Self, StoreError> {
        Ok(Self { db: bound(Db::open_or_create(path, FORMAT)?, key, network_id)?, key, network_id })
    }

    pub fn standing(&self) -> Result<Standing, StoreError> {
        Standing::of(&self.db, extent::read(self.db.path())?)
    }

    /// Stops this copy from signing. If it has stopped already, its move stays as it was.
    pub fn retire(&mut self, now: u64) -> Result<(), StoreError> {
        if self.standing()? != Standing::Signing {
            return Ok(());
        }
        let mut changes = Changes::default();
        changes.put(STATE, MOVES, moves(&self.db)?.saturating_add(1).to_be_bytes());
        extent::commit(&self.db, changes.put(STATE, MOVED_AT, now.to_be_bytes()).delete(STATE, SIGNS))
    }

    pub fn history(&self) -> Result<History, StoreError> {
        let rows = |table| self.db.scan(table, &[], None, Order::Ascending);
        Ok(History {
            v: Version,
            bls_public_key: self.key,
            network_id: self.network_id,
            moved: if let Standing::Moved(moved) = self.standing()? { Some(moved) } else { None },
            floor: floor(&self.db)?,
            barred: rows(BARRED).map(|row| read_subject(&row?.0)).collect::<Result<_, _>>()?,
            signed: rows(SIGNED).map(|row| read_claim(&row?.1)).collect::<Result<_, _>>()?,
        })
    }

    /// Merges `history` and lets this copy sign, in one synced write. The caller must know that the two together
    /// cover all that the key has signed.
    pub fn merge(&mut self, history: &History) -> Result<Merged, StoreError> {
        self.db.is_bound("key", history.bls_public_key)?;
        self.db.is_bound("network", history.network_id)?;
        let (mut changes, mut fresh, mut conflicts) = (Changes::default(), HashMap::new(), HashSet::new());
        for claim in &history.signed {
            match recorded(&self.db, claim.key())?.or(fresh.get(&claim.key()).copied()) {
                None => {
                    fresh.insert(claim.key(), *claim);
                    put_claim(&mut changes, claim);
                }
                Some(held) => conflicts.extend((held != *claim).then_some(claim.key())),
            }
        }
        for key in history.barred.iter().copied().map(ClaimKey::from).chain(conflicts.iter().copied()) {
            changes.put(BARRED, key.to_bytes(), []);
        }
        let floor = floor(&self.db)?.max(history.floor);
        let moves = moves(&self.db)?.max(history.moved.map_or(0, |moved| moved.number));
        changes.put(FLOOR, [], floor.to_be_bytes()).put(STATE, MOVES, moves.to_be_bytes());
        extent::commit(&self.db, changes.put(STATE, SIGNS, []))?;
        Ok(Merged { new_claims: fresh.len(), conflicts: conflicts.len(), floor })
    }
}

fn moves(db: &Db) -> Result<u64, StoreError> {
    Ok(number(db, STATE, MOVES)?.unwrap_or(0))
}

fn read_subject(bytes: &[u8]) -> Result<Subject, StoreError> {
    let [kind, subject @ ..] = field::<33>("a barred subject", bytes)?.0;
    Ok(Subject { kind: Kind::from_number(kind.into())?, subject: subject.into() })
}
