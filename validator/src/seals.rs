//! The Hub's sealed documents, stored as served, by hash and by place.

use std::sync::Arc;

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{evidence::DocumentKind, field, sealed::document_hash};
use quorate_storage::{
    Changes, Db, Order, StoreError,
    tables::{PLACES, SEALED},
};

/// What the Hub may seal only one document for. Places of one kind sort from old to new.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(pub Bytes);

/// In the order of their numbers in a place, from 1.
const KINDS: [DocumentKind; 3] = [DocumentKind::Proposal, DocumentKind::Submission, DocumentKind::Close];

impl Place {
    pub fn proposal(epoch_start: u64, project_id: B256) -> Self {
        Self([&Self::numbered(DocumentKind::Proposal, epoch_start).0[..], project_id.as_slice()].concat().into())
    }

    pub fn numbered(kind: DocumentKind, cursor: u64) -> Self {
        Self([&prefix(kind)[..], &cursor.to_be_bytes()].concat().into())
    }

    /// The cursor of a numbered one.
    pub fn number(&self) -> Result<u64, StoreError> {
        Ok(u64::from_be_bytes(field("cursor", self.0.get(1..).unwrap_or_default())?.0))
    }

    pub fn kind(&self) -> Option<DocumentKind> {
        KINDS.into_iter().find(|&kind| self.0.starts_with(&prefix(kind)))
    }
}

fn prefix(kind: DocumentKind) -> [u8; 1] {
    [kind as u8 + 1]
}

pub struct Seals(pub Arc<Db>);

impl Seals {
    /// Returns the document's hash. With no place, it is one that came second.
    pub fn put(changes: &mut Changes, place: Option<&Place>, sealed: &Bytes) -> Result<B256, StoreError> {
        let hash = document_hash(sealed)?;
        changes.put(SEALED, hash, sealed);
        if let Some(place) = place {
            changes.put(PLACES, &place.0, hash);
        }
        Ok(hash)
    }

    pub fn by_hash(&self, hash: B256) -> Result<Option<Bytes>, StoreError> {
        Ok(self.0.get(SEALED, hash)?.map(Bytes::from))
    }

    pub fn hash_at(&self, place: &Place) -> Result<Option<B256>, StoreError> {
        Ok(self.0.get(PLACES, &place.0)?.map(|hash| field("hash", &hash)).transpose()?)
    }

    pub fn at(&self, place: &Place) -> Result<Option<Bytes>, StoreError> {
        self.hash_at(place)?.map_or(Ok(None), |hash| self.by_hash(hash))
    }

    /// For a cursor that is known to be stored.
    pub fn numbered(&self, kind: DocumentKind, cursor: u64) -> Result<Bytes, StoreError> {
        let missing = || StoreError::Missing(format!("sealed document {cursor} of kind {kind:?}"));
        self.at(&Place::numbered(kind, cursor))?.ok_or_else(missing)
    }

    pub fn next_cursor(&self, kind: DocumentKind) -> Result<u64, StoreError> {
        let last = self.newest_first(kind).next().transpose()?;
        last.map_or(Ok(0), |(place, _)| Ok(place.number()? + 1))
    }

    /// Up to `each` of each kind.
    pub fn latest(&self, each: usize) -> Result<Vec<(Place, B256)>, StoreError> {
        KINDS.into_iter().flat_map(|kind| self.newest_first(kind).take(each)).collect()
    }

    pub fn newest_first(&self, kind: DocumentKind) -> impl Iterator<Item = Result<(Place, B256), StoreError>> {
        self.0.scan(PLACES, &prefix(kind), None, Order::Descending).map(move |row| {
            let (key, hash) = row?;
            Ok((Place([&prefix(kind)[..], &key].concat().into()), field("hash", &hash)?))
        })
    }
}
