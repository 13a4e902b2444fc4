//! Takes in gossip, answers peers' requests, and makes our own.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use alloy_primitives::B256;
use anyhow::Result;
use bytes::Bytes;
use prost::Message;
use quorate_p2p::{Event, MessageAcceptance};
use quorate_proto::{
    Attestation, AttestationError, Batch, Malformed, field, to_bytes,
    wire::{BatchWithBodies, Claims, Request, Response, request::Query, response::Answer},
};
use quorate_rules::{duties::Input, quorum};
use tokio::sync::{Semaphore, mpsc::Receiver};

use super::Node;
use crate::{metrics::Sender, seals::Place, secureweave};

pub(super) const JOURNAL_PAGE: usize = 512;
/// For each peer, so that none can take the others' share. An honest one has ten at most.
const MAX_REQUESTS_IN_HAND: usize = 12;

impl Node {
    pub(super) async fn serve_peers(self: Arc<Self>, mut events: Receiver<Event>) {
        let mut allowances = BTreeMap::new();
        while let Some(event) = events.recv().await {
            match event {
                Event::Gossip { bytes, ticket } => self.p2p.judge(ticket, self.hear(&bytes)),
                Event::Request { peer, bytes, reply } => {
                    let allowance =
                        allowances.entry(peer).or_insert_with(|| Arc::new(Semaphore::new(MAX_REQUESTS_IN_HAND)));
                    let Ok(permit) = allowance.clone().try_acquire_owned() else { continue };
                    let node = self.clone();
                    tokio::task::spawn_blocking(move || {
                        let answer = node
                            .answer_peer(peer, bytes.into())
                            .map_err(|error| node.explain(error))
                            .unwrap_or_default();
                        node.p2p.respond(reply, Response { answer }.encode_to_vec());
                        drop(permit);
                    });
                }
            }
        }
    }

    pub(super) async fn track_peers(self: Arc<Self>) {
        let (mut connected, mut known) = (self.p2p.connected(), BTreeSet::new());
        while connected.changed().await.is_ok() {
            let now = connected.borrow_and_update().clone();
            tracing::info!(validators = ?now, "peers connected");
            now.difference(&known).for_each(|&peer| self.feed(Input::PeerJoined(peer)));
            known.difference(&now).for_each(|&peer| self.feed(Input::PeerLeft(peer)));
            known.difference(&now).for_each(|&peer| self.twins.forget(peer));
            known = now;
        }
    }

    pub fn peers(&self) -> BTreeSet<u32> {
        self.p2p.connected().borrow().clone()
    }

    pub async fn ask(&self, peer: u32, query: Query) -> Result<Option<Answer>> {
        let response = self.p2p.request(peer, Request { query: Some(query) }.encode_to_vec()).await?;
        Ok(Response::decode(Bytes::from(response)).map_err(Malformed::from)?.answer)
    }

    pub(super) async fn ask_claims(
        self: &Arc<Self>,
        peer: u32,
        (set_id, signer): (u64, u32),
        root: B256,
    ) -> Result<()> {
        let Some(Answer::Claims(Claims { claims })) = self.ask(peer, Query::Claims(to_bytes(root))).await? else {
            return Ok(());
        };
        let batch = Some(Batch::from_wire(&claims)?).filter(|batch| batch.root() == root);
        let batch = batch.ok_or_else(|| Malformed(format!("validator {peer}'s claims are not those under {root}")))?;
        self.feed(Input::Quorum(set_id, quorum::Input::PeerClaims { peer: signer, batch }));
        Ok(())
    }

    fn hear(self: &Arc<Self>, bytes: &[u8]) -> MessageAcceptance {
        match Attestation::authenticate_among(bytes, self.network_id, self.lineage().sets().iter().map(Arc::as_ref)) {
            Ok((set_id, attestation)) => {
                self.feed(Input::Quorum(set_id, quorum::Input::Heard(attestation)));
                MessageAcceptance::Accept
            }
            Err(error) => {
                tracing::debug!("dropped gossip: {error}");
                self.metrics.malformed(Sender::Peer, 1);
                if matches!(error, AttestationError::UnknownSet(_)) {
                    MessageAcceptance::Ignore
                } else {
                    MessageAcceptance::Reject
                }
            }
        }
    }

    fn answer_peer(&self, peer: u32, request: Bytes) -> Result<Option<Answer>> {
        let query = Request::decode(request).map_err(Malformed::from)?.query;
        Ok(match query.ok_or_else(|| Malformed("a request for nothing".into()))? {
            Query::Journal(cursor) => Some(Answer::Journal(self.certificates.journal(cursor, JOURNAL_PAGE)?)),
            Query::Batch(root) => {
                let Some(certified) = self.certificates.batch(field("root", &root)?)? else { return Ok(None) };
                let bodies = certified.batch.claims().iter().map(|claim| self.certificates.body(claim));
                Some(Answer::Batch(BatchWithBodies {
                    bodies: bodies.collect::<Result<_, _>>()?,
                    batch: Some(certified.to_wire()),
                }))
            }
            Query::Claims(root) => {
                let signed = self.duties.lock().signed_batch(&field("root", &root)?).cloned();
                signed.map(|batch| Answer::Claims(Claims { claims: batch.to_wire() }))
            }
            Query::Endorsements(claim) => {
                secureweave::held_for_peer(self, (&claim).try_into()?)?.map(Answer::Endorsements)
            }
            Query::SealedAt(place) => self.archive.seals().at(&Place(place))?.map(Answer::Sealed),
            Query::Sealed(hash) => self.archive.seals().by_hash(field("hash", &hash)?)?.map(Answer::Sealed),
            Query::Presence(note) => self.twins.exchange(peer, note).map(Answer::Presence),
            Query::LatestSeals(_) => Some(Answer::Seals(self.latest_seals()?)),
        })
    }
}
