//! Answers peers' requests. Each peer has one answer in the making, and one large answer on its way.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use prost::Message;
use quorate_limits::holding;
use quorate_p2p::{Reply, limits::RESPONSE_BYTES};
use quorate_proto::{
    Malformed, field,
    sealed::MAX_SEALED_BYTES,
    wire::{BatchWithBodies, Claims, Request, Response, request::Query, response::Answer},
};
use tokio::sync::{Mutex, Semaphore};

use super::{JOURNAL_PAGE, Node};
use crate::{seals::Place, secureweave};

/// For all peers together, which take turns.
const ANSWERING_THREADS: usize = 2;
/// Room for a full batch's claims, or for the endorsements of the largest set.
const SMALL_ANSWER_BYTES: usize = 1 << 20;

pub(super) fn max_answer_bytes(query: &Query) -> usize {
    match query {
        Query::Batch(_) => RESPONSE_BYTES,
        // With the field's own number and length.
        Query::Sealed(_) | Query::SealedAt(_) => MAX_SEALED_BYTES + 8,
        _ => SMALL_ANSWER_BYTES,
    }
}

pub(super) struct Desk {
    node: Arc<Node>,
    threads: Arc<Semaphore>,
    peers: BTreeMap<u32, Turns>,
}

#[derive(Clone, Default)]
struct Turns {
    making: Arc<Mutex<()>>,
    large: Arc<Mutex<()>>,
}

impl Desk {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node, threads: Semaphore::new(ANSWERING_THREADS).into(), peers: BTreeMap::new() }
    }

    /// The swarm hands over few requests of one peer at a time, which bounds these tasks.
    pub fn take(&mut self, peer: u32, request: &[u8], reply: Reply) {
        let (node, threads) = (self.node.clone(), self.threads.clone());
        let query = Request::decode(request).map_err(Malformed::from);
        let query = query.and_then(|request| request.query.ok_or_else(|| Malformed("a request for nothing".into())));
        let Ok(query) = query.map_err(|malformed| node.explain(malformed.into())) else {
            return node.p2p.respond(reply, Response::default().encode_to_vec());
        };
        let turns = self.peers.entry(peer).or_default().clone();
        tokio::spawn(async move {
            let is_large = max_answer_bytes(&query) > SMALL_ANSWER_BYTES;
            let sending = if is_large { Some(turns.large.lock_owned().await) } else { None };
            let making = (turns.making.lock_owned().await, threads.acquire_owned().await);
            if reply.is_awaited() {
                tokio::task::spawn_blocking(move || {
                    let answer = node.answer_peer(peer, query).map_err(|error| node.explain(error)).unwrap_or_default();
                    node.p2p.respond(reply, holding(Response { answer }.encode_to_vec(), sending));
                    drop(making);
                });
            }
        });
    }
}

impl Node {
    fn answer_peer(&self, peer: u32, query: Query) -> Result<Option<Answer>> {
        Ok(match query {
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
