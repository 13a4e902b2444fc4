//! Certified batches with their bodies, the journal that peers read them by, and the outbox of deliveries owed.
//!
//! All three change in one synced write, so no crash leaves a certificate that is never offered or delivered.

use std::sync::Arc;

use alloy_primitives::B256;
use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use quorate_proto::{Certificate, CertifiedBatch, Claim, ClaimKey, field, wire};

use crate::{
    Changes, Db, Order, StoreError,
    db::counter,
    tables::{BATCHES, BODIES, CLAIMS, JOURNAL, JOURNAL_CURSORS, OUTBOX},
};

/// One queue of the outbox. Lanes are independent, so a destination that is down delays no other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lane(pub u8);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutboxEntry {
    position: Vec<u8>,
    pub claim: Claim,
}

pub struct Certificates {
    db: Arc<Db>,
    journal_id: u64,
    journal_length: Mutex<u64>,
}

impl Certificates {
    pub fn new(db: Arc<Db>) -> Result<Self, StoreError> {
        let journal_id = db.get(JOURNAL_CURSORS, [])?.map_or(Ok(rand::random()), |id| counter(&id))?;
        db.put(JOURNAL_CURSORS, [], journal_id.to_be_bytes())?;
        Ok(Self { journal_length: Mutex::new(db.next_counter(JOURNAL)?), db, journal_id })
    }

    /// Stores a verified batch, and queues each new claim in its `lanes`. A subject keeps its first certificate.
    /// Returns the held claims that this batch contradicts.
    pub fn insert(
        &self,
        certified: &CertifiedBatch,
        bodies: &[Bytes],
        lanes: impl Fn(&Claim, &[u8]) -> &'static [Lane],
    ) -> Result<Vec<Claim>, StoreError> {
        let mut journal_length = self.journal_length.lock();
        let (root, place) = (certified.batch.root(), journal_length.to_be_bytes());
        let (mut changes, mut contradicted) = (Changes::default(), Vec::new());
        if self.has_root(root)? {
            return Ok(contradicted);
        }
        changes.put(BATCHES, root, certified.to_wire().encode_to_vec()).put(JOURNAL, place, root);
        for ((claim, body), index) in certified.batch.claims().iter().zip(bodies).zip(0_u32..) {
            match self.claim(claim.key())? {
                Some(held) if held == *claim => continue,
                Some(held) => contradicted.push(held),
                None => {
                    let encoded = wire::Claim::from(claim).encode_to_vec();
                    changes.put(CLAIMS, claim.key().to_bytes(), [root.as_slice(), &encoded].concat());
                    for lane in lanes(claim, body) {
                        changes.put(OUTBOX, [&[lane.0], &place[..], &index.to_be_bytes()].concat(), &encoded);
                    }
                }
            }
            changes.put(BODIES, claim.digest, body);
        }
        self.db.write_synced(&mut changes)?;
        *journal_length += 1;
        Ok(contradicted)
    }

    pub fn has_root(&self, root: B256) -> Result<bool, StoreError> {
        Ok(self.db.get(BATCHES, root)?.is_some())
    }

    pub fn batch(&self, root: B256) -> Result<Option<CertifiedBatch>, StoreError> {
        let Some(stored) = self.db.get(BATCHES, root)? else { return Ok(None) };
        Ok(Some(CertifiedBatch::from_wire(&wire::SignedBatch::decode(Bytes::from(stored))?)?))
    }

    pub fn claim(&self, key: ClaimKey) -> Result<Option<Claim>, StoreError> {
        Ok(self.root_and_claim(key)?.map(|(_, claim)| claim))
    }

    pub fn certificate(&self, network_id: B256, key: ClaimKey) -> Result<Option<Certificate>, StoreError> {
        let Some((root, claim)) = self.root_and_claim(key)? else { return Ok(None) };
        let certificate = self.batch(root)?.and_then(|batch| batch.certificate(network_id, &claim));
        certificate.map(Some).ok_or_else(|| StoreError::Damaged(format!("the batch of {key} is missing")))
    }

    /// The body of the claim that is certified for `key`.
    pub fn certified_body(&self, key: ClaimKey) -> Result<Option<Bytes>, StoreError> {
        self.claim(key)?.map(|claim| self.body(&claim)).transpose()
    }

    pub fn body(&self, claim: &Claim) -> Result<Bytes, StoreError> {
        let body = self.db.get(BODIES, claim.digest)?.map(Bytes::from);
        body.ok_or_else(|| StoreError::Damaged(format!("the body of {} is missing", claim.key())))
    }

    /// Up to `limit` roots from `cursor` on. A cursor into another journal reads from the start.
    pub fn journal(&self, cursor: wire::JournalCursor, limit: usize) -> Result<wire::JournalPage, StoreError> {
        let from = if cursor.id == self.journal_id { cursor.next.min(*self.journal_length.lock()) } else { 0 };
        let entries = self.db.scan(JOURNAL, &[], Some(&from.to_be_bytes()), Order::Ascending).take(limit);
        let roots = entries.map(|entry| Ok(entry?.1.into())).collect::<Result<Vec<_>, StoreError>>()?;
        let next = wire::JournalCursor { id: self.journal_id, next: from + roots.len() as u64 };
        Ok(wire::JournalPage { roots, next: Some(next) })
    }

    /// Each comes with a position that `from` accepts.
    pub fn newest_first(
        &self,
        from: Option<&[u8]>,
    ) -> impl Iterator<Item = Result<(Vec<u8>, CertifiedBatch), StoreError>> {
        self.db.scan(JOURNAL, &[], from, Order::Descending).map(|row| {
            let (position, root) = row?;
            let batch = self.batch(field("root", &root)?)?;
            Ok((position, batch.ok_or_else(|| StoreError::Damaged("a batch in the journal is missing".into()))?))
        })
    }

    pub fn peer_cursor(&self, peer: B256) -> Result<wire::JournalCursor, StoreError> {
        Ok(wire::JournalCursor::decode(self.db.get(JOURNAL_CURSORS, peer)?.unwrap_or_default().as_slice())?)
    }

    pub fn set_peer_cursor(&self, peer: B256, cursor: wire::JournalCursor) -> Result<(), StoreError> {
        self.db.put(JOURNAL_CURSORS, peer, cursor.encode_to_vec())
    }

    /// The oldest deliveries owed in a lane, after the given one.
    pub fn outbox(
        &self,
        lane: Lane,
        after: Option<&OutboxEntry>,
        limit: usize,
    ) -> Result<Vec<OutboxEntry>, StoreError> {
        let from = after.map(|entry| [entry.position.as_slice(), &[0]].concat());
        let entries = self.db.scan(OUTBOX, &[lane.0], from.as_deref(), Order::Ascending).take(limit);
        entries
            .map(|entry| entry.and_then(|(position, claim)| Ok(OutboxEntry { position, claim: read_claim(&claim)? })))
            .collect()
    }

    pub fn delivered(&self, lane: Lane, entries: &[OutboxEntry]) -> Result<(), StoreError> {
        let mut changes = Changes::default();
        for entry in entries {
            changes.delete(OUTBOX, [&[lane.0], entry.position.as_slice()].concat());
        }
        self.db.write(&mut changes)
    }

    fn root_and_claim(&self, key: ClaimKey) -> Result<Option<(B256, Claim)>, StoreError> {
        let Some(stored) = self.db.get(CLAIMS, key.to_bytes())? else { return Ok(None) };
        let (root, claim) = stored.split_at(stored.len().min(32));
        Ok(Some((field("root", root)?, read_claim(claim)?)))
    }
}

pub(crate) fn read_claim(bytes: &[u8]) -> Result<Claim, StoreError> {
    Ok(Claim::try_from(&wire::Claim::decode(bytes)?)?)
}
