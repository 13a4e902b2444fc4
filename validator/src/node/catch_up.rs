//! Stores certificates, whether we counted them ourselves or pulled them from a peer.

use std::sync::Arc;

use alloy_primitives::{B256, hex};
use anyhow::{Result, bail};
use bytes::Bytes;
use quorate_proto::{
    CertifiedBatch, Malformed, field, to_bytes,
    wire::{BatchWithBodies, JournalCursor, JournalPage, request::Query, response::Answer},
};
use quorate_rules::{duties::Input, sealed::body::is_body_of};
use tokio::task::block_in_place;

use super::{Node, peers::JOURNAL_PAGE};
use crate::secureweave;

/// Bounds one turn, however long a peer says that its journal is.
const MAX_PAGES: usize = 16;

impl Node {
    /// `certified` and `bodies` have been verified.
    pub(super) fn store(self: &Arc<Self>, certified: CertifiedBatch, bodies: &[Bytes]) -> Result<()> {
        for held in self.certificates.insert(&certified, bodies, |claim, body| secureweave::lanes(self, claim, body))? {
            self.alarms.raise(
                format!("conflict-{}-{}", held.kind, hex::encode(&held.subject[..8])),
                format!(
                    "{} is certified as {}, and with another digest under root {}: over a third of the validators are faulty",
                    held.key(), held.digest, certified.batch.root()
                ),
            )?;
        }
        let (claims, signers) = (certified.batch.claims(), &certified.signers);
        claims.iter().for_each(|claim| self.metrics.certified(claim.kind));
        match claims {
            [claim] => tracing::info!(digest = %claim.digest, ?signers, "certified {}", claim.key()),
            _ => tracing::info!(root = %certified.batch.root(), ?signers, "certified {} claims", claims.len()),
        }
        self.feed(Input::Certified(certified.batch));
        self.stored.send_replace(());
        Ok(())
    }

    /// Reads the peer's journal from where we left off, and fetches each batch that we lack.
    ///
    /// The journal's end comes first: an open epoch needs the latest snapshot and tables, and has a deadline.
    pub(super) async fn catch_up(self: &Arc<Self>, peer: u32) -> Result<()> {
        let peer_key = self.lineage().node_keys()[peer as usize];
        for page in 0..MAX_PAGES {
            let cursor = self.certificates.peer_cursor(peer_key)?;
            let (roots, next) = self.journal_page(peer, cursor).await?;
            let is_last = roots.len() < JOURNAL_PAGE;
            if page == 0 && !is_last {
                let (_, end) = self.journal_page(peer, JournalCursor { next: u64::MAX, ..next }).await?;
                let tail = JournalCursor { next: end.next.saturating_sub(JOURNAL_PAGE as u64), ..end };
                self.fetch_newest_first(peer, &self.journal_page(peer, tail).await?.0).await?;
            }
            self.fetch_newest_first(peer, &roots).await?;
            if next != cursor {
                self.certificates.set_peer_cursor(peer_key, next)?;
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }

    async fn journal_page(&self, peer: u32, from: JournalCursor) -> Result<(Vec<Bytes>, JournalCursor)> {
        match self.ask(peer, Query::Journal(from)).await? {
            Some(Answer::Journal(JournalPage { roots, next: Some(next) })) if roots.len() <= JOURNAL_PAGE => {
                Ok((roots, next))
            }
            _ => Err(Malformed(format!("validator {peer}'s journal")).into()),
        }
    }

    async fn fetch_newest_first(self: &Arc<Self>, peer: u32, roots: &[Bytes]) -> Result<()> {
        for root in roots.iter().rev() {
            let root = field("root", root)?;
            if !self.certificates.has_root(root)? {
                self.fetch_batch(peer, root).await?;
            }
        }
        Ok(())
    }

    async fn fetch_batch(self: &Arc<Self>, peer: u32, root: B256) -> Result<()> {
        let bad = |what: &str| Malformed(format!("batch {root} from validator {peer}: {what}"));
        let Some(Answer::Batch(BatchWithBodies { batch: Some(signed), bodies })) =
            self.ask(peer, Query::Batch(to_bytes(root))).await?
        else {
            // It may have been pruned since, so this is not held against the peer.
            bail!("validator {peer} lists the batch {root}, and does not serve it");
        };
        block_in_place(|| {
            let certified = CertifiedBatch::from_wire(&signed)?;
            let claims = certified.batch.claims();
            if certified.batch.root() != root || claims.len() != bodies.len() {
                return Err(bad("it is another batch").into());
            }
            self.lineage().verify_batch(&certified).map_err(|rejection| bad(&rejection.to_string()))?;
            if !claims.iter().zip(&bodies).all(|(claim, body)| is_body_of(claim, body)) {
                return Err(bad("a body does not match its digest").into());
            }
            self.store(certified, &bodies)
        })
    }
}
