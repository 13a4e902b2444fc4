//! Certified batches with their bodies, the journal that peers read them by, and the outbox of deliveries owed.
//!
//! All three change in one synced write, so no crash leaves a certificate that is never offered or delivered.

mod pruning;

use std::sync::Arc;

use alloy_primitives::B256;
use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use quorate_proto::{Certificate, CertifiedBatch, Claim, ClaimKey, Kind, field, to_bytes, wire};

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
    journal: Mutex<Journal>,
}

#[derive(Clone, Copy, Message)]
struct Journal {
    #[prost(uint64, tag = "1")]
    id: u64,
    /// Pruned entries count too.
    #[prost(uint64, tag = "2")]
    length: u64,
    #[prost(uint64, tag = "3")]
    latest_at: u64,
}

impl Certificates {
    pub fn new(db: Arc<Db>) -> Result<Self, StoreError> {
        let journal = match db.get(JOURNAL_CURSORS, [])? {
            Some(stored) => Journal::decode(stored.as_slice())?,
            None => Journal { id: rand::random(), ..Journal::default() },
        };
        Ok(Self { journal: Mutex::new(journal), db })
    }

    /// A time that a quorum has seen its chain come near. Handovers do not count, since they are signed days ahead.
    pub fn latest_at(&self) -> u64 {
        self.journal.lock().latest_at
    }

    /// Stores a verified batch, and queues each new claim in its `lanes`. A subject keeps its first certificate.
    /// Returns the held claims that this batch contradicts.
    pub fn insert(
        &self,
        certified: &CertifiedBatch,
        bodies: &[Bytes],
        lanes: impl Fn(&Claim, &[u8]) -> &'static [Lane],
    ) -> Result<Vec<Claim>, StoreError> {
        let mut journal = self.journal.lock();
        let (root, place) = (certified.batch.root(), journal.length.to_be_bytes());
        let (mut changes, mut contradicted) = (Changes::default(), Vec::new());
        if self.has_root(root)? {
            return Ok(contradicted);
        }
        let dated = certified.batch.claims().iter().filter(|claim| claim.kind != Kind::Validators);
        let at = dated.map(|claim| claim.at).max().unwrap_or(0);
        let longer = Journal { length: journal.length + 1, latest_at: journal.latest_at.max(at), ..*journal };
        changes.put(BATCHES, root, certified.to_wire().encode_to_vec());
        changes.put(JOURNAL, place, [root.as_slice(), &at.to_be_bytes()].concat());
        changes.put(JOURNAL_CURSORS, [], longer.encode_to_vec());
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
            changes.put(BODIES, body_key(claim), body);
        }
        self.db.write_synced(&mut changes)?;
        *journal = longer;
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
        certificate.map(Some).ok_or_else(|| StoreError::Missing(format!("the batch of {key}")))
    }

    /// The body of the claim that is certified for `key`.
    pub fn certified_body(&self, key: ClaimKey) -> Result<Option<Bytes>, StoreError> {
        self.claim(key)?.map(|claim| self.body(&claim)).transpose()
    }

    pub fn body(&self, claim: &Claim) -> Result<Bytes, StoreError> {
        let body = self.db.get(BODIES, body_key(claim))?.map(Bytes::from);
        body.ok_or_else(|| StoreError::Missing(format!("the body of {}", claim.key())))
    }

    /// Up to `limit` roots from `cursor` on. A cursor into another journal reads from the start.
    pub fn journal(&self, cursor: wire::JournalCursor, limit: usize) -> Result<wire::JournalPage, StoreError> {
        let Journal { id, length, .. } = *self.journal.lock();
        let (mut next, mut roots) = (if cursor.id == id { cursor.next.min(length) } else { 0 }, Vec::new());
        for row in self.db.scan(JOURNAL, &[], Some(&next.to_be_bytes()), Order::Ascending).take(limit) {
            let (place, entry) = row?;
            roots.push(to_bytes(root_and_rest(&entry)?.0));
            next = counter(&place)? + 1;
        }
        let next = wire::JournalCursor { id, next };
        Ok(wire::JournalPage { roots, next: Some(next) })
    }

    /// Each comes with a position that `from` accepts.
    pub fn newest_first(
        &self,
        from: Option<&[u8]>,
    ) -> impl Iterator<Item = Result<(Vec<u8>, CertifiedBatch), StoreError>> {
        self.db.scan(JOURNAL, &[], from, Order::Descending).map(|row| {
            let (position, entry) = row?;
            let batch = self.batch(root_and_rest(&entry)?.0)?;
            Ok((position, batch.ok_or_else(|| StoreError::Missing("a batch in the journal".into()))?))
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
        let (root, claim) = root_and_rest(&stored)?;
        Ok(Some((root, read_claim(claim)?)))
    }
}

fn root_and_rest(stored: &[u8]) -> Result<(B256, &[u8]), StoreError> {
    let (root, rest) = stored.split_at(stored.len().min(32));
    Ok((field("root", root)?, rest))
}

/// Not the digest alone: epochs can share a reputation table, and each is pruned at its own time.
fn body_key(claim: &Claim) -> Vec<u8> {
    [&claim.key().to_bytes()[..], claim.digest.as_slice()].concat()
}

pub(crate) fn read_claim(bytes: &[u8]) -> Result<Claim, StoreError> {
    Ok(Claim::try_from(&wire::Claim::decode(bytes)?)?)
}
