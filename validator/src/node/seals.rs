//! Fetches the Hub's sealed documents, and keeps evidence when it has sealed one thing twice.
//!
//! The seal vouches for a document whoever passes it on, so peers stand in while the Hub is down.

use std::time::Duration;

use alloy_primitives::B256;
use anyhow::{Context, Result};
use bytes::Bytes;
use quorate_proto::{
    Malformed, Version,
    evidence::{DocumentKind, DoubleSealing},
    field,
    sealed::{Submission, document_hash},
    to_bytes,
    wire::{self, request::Query, response::Answer},
};
use quorate_rules::sealed::close::Obstacle;
use quorate_storage::Changes;
use rand::seq::IteratorRandom;
use tokio::task::block_in_place;

use super::Node;
use crate::{
    evidence::{self, Evidence, offence_id},
    hub::HubError,
    seals::{Place, Seals},
};

/// Short, so that a silent peer does not keep us from a Hub that has come back.
const PEER_PATIENCE: Duration = Duration::from_secs(3);
/// Of each kind. A close names all of an epoch's submissions, so it catches what this misses.
const COMPARED_SEALS: usize = 32;

impl Node {
    /// `None` if the Hub has not sealed it yet. `open` checks a copy, wherever it came from.
    pub(super) async fn pull_numbered<T>(
        &self,
        kind: DocumentKind,
        cursor: u64,
        open: impl Fn(&Bytes) -> Result<T, Malformed>,
    ) -> Result<Option<(Bytes, T)>> {
        let Some(from_hub) = self.hub()?.numbered(kind, cursor).await.transpose() else { return Ok(None) };
        self.or_from_peer(from_hub, Query::SealedAt(Place::numbered(kind, cursor).0), open).await.map(Some)
    }

    /// Fetches a submission that a close names, if the Hub showed us another in its place.
    pub(super) async fn require_submission(&self, hash: B256) -> Result<Submission> {
        let (seals, hub) = (self.archive.seals(), self.hub()?);
        if let Some(held) = block_in_place(|| seals.by_hash(hash))? {
            // A close may name the hash of any other kind of document, so the seal is checked again.
            return Ok(block_in_place(|| hub.open(&held)).map_err(Obstacle::from)?);
        }
        let open = |sealed: &Bytes| match document_hash(sealed)? == hash {
            true => hub.open::<Submission>(sealed),
            false => Err(Malformed(format!("another document in place of {hash}"))),
        };
        let (sealed, submission) =
            self.or_from_peer(hub.sealed(hash).await, Query::Sealed(to_bytes(hash)), open).await?;
        if let Some(ours) = seals.at(&Place::numbered(DocumentKind::Submission, submission.cursor))? {
            self.accuse_hub(DocumentKind::Submission, ours, sealed.clone())?;
        }
        let mut changes = Changes::default();
        Seals::put(&mut changes, None, &sealed)?;
        self.db.write(&mut changes)?;
        Ok(submission)
    }

    pub(super) fn latest_seals(&self) -> Result<wire::Seals> {
        let latest = self.archive.seals().latest(COMPARED_SEALS)?.into_iter();
        Ok(wire::Seals {
            seals: latest.map(|(place, hash)| wire::seals::Seal { place: place.0, hash: to_bytes(hash) }).collect(),
        })
    }

    /// Fetches at most one document that the peer holds in place of ours.
    pub(super) async fn compare_seals(&self, peer: u32) -> Result<()> {
        if self.locker.is_full(evidence::HUB)? {
            return Ok(());
        }
        let Some(Answer::Seals(theirs)) = self.ask(peer, Query::LatestSeals(true)).await? else { return Ok(()) };
        let seals = self.archive.seals();
        for seal in theirs.seals.into_iter().take(3 * COMPARED_SEALS) {
            let (place, hash) = (Place(seal.place), field("hash", &seal.hash)?);
            if let (Some(kind), Some(ours)) = (place.kind(), seals.hash_at(&place)?.filter(|ours| *ours != hash))
                && self.locker.file(sealing_id([ours, hash]))?.is_none()
            {
                let Some(Answer::Sealed(sealed)) = self.ask(peer, Query::Sealed(seal.hash)).await? else {
                    return Err(Malformed(format!("validator {peer} lists {hash} and does not serve it")).into());
                };
                let ours = seals.by_hash(ours)?.context("a sealed document is missing")?;
                return self.accuse_hub(kind, ours, sealed);
            }
        }
        Ok(())
    }

    pub(super) fn accuse_hub(&self, document: DocumentKind, first: Bytes, second: Bytes) -> Result<()> {
        let id = sealing_id([document_hash(&first)?, document_hash(&second)?]);
        self.accuse(
            id,
            &Evidence::Hub(DoubleSealing { v: Version, document, first: first.into(), second: second.into() }),
        )
    }

    async fn or_from_peer<T>(
        &self,
        from_hub: Result<Bytes, HubError>,
        query: Query,
        open: impl Fn(&Bytes) -> Result<T, Malformed>,
    ) -> Result<(Bytes, T)> {
        let open = |sealed: Bytes| open(&sealed).map(|opened| (sealed, opened));
        let error = match from_hub.and_then(|sealed| Ok(open(sealed)?)) {
            Ok(opened) => return Ok(opened),
            Err(error) => error,
        };
        let peer = self.peers().into_iter().choose(&mut rand::rng());
        if let Some(peer) = peer
            && let Ok(Ok(Some(Answer::Sealed(sealed)))) =
                tokio::time::timeout(PEER_PATIENCE, self.ask(peer, query)).await
            && let Ok(opened) = open(sealed).map_err(|error| self.explain(error.into()))
        {
            self.explain(error.into());
            return Ok(opened);
        }
        Err(error.into())
    }
}

fn sealing_id(mut hashes: [B256; 2]) -> B256 {
    hashes.sort();
    offence_id(hashes)
}
