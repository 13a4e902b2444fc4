//! Takes in gossip and peers' requests, and makes our own.

mod answers;

use std::{collections::BTreeSet, sync::Arc};

use alloy_primitives::B256;
use anyhow::Result;
use prost::Message;
use quorate_p2p::{Event, Verdict};
use quorate_proto::{
    Attestation, AttestationError, Batch, Malformed, to_bytes,
    wire::{Claims, Request, Response, request::Query, response::Answer},
};
use quorate_rules::{duties::Input, quorum};
use tokio::sync::mpsc::Receiver;

use self::answers::{Desk, max_answer_bytes};
use super::Node;
use crate::metrics::Sender;

pub(super) const JOURNAL_PAGE: usize = 512;

impl Node {
    pub(super) async fn serve_peers(self: Arc<Self>, mut events: Receiver<Event>) {
        let mut desk = Desk::new(self.clone());
        while let Some(event) = events.recv().await {
            match event {
                Event::Gossip { bytes, ticket } => self.p2p.judge(ticket, self.hear(&bytes)),
                Event::Request { peer, bytes, reply } => desk.take(peer, &bytes, reply),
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
        let limit = max_answer_bytes(&query);
        let response = self.p2p.request(peer, Request { query: Some(query) }.encode_to_vec(), limit).await?;
        Ok(Response::read(response)?.answer)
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

    fn hear(self: &Arc<Self>, bytes: &[u8]) -> Verdict {
        let lineage = self.lineage();
        match Attestation::authenticate_among(bytes, self.network_id, lineage.sets().iter().map(Arc::as_ref)) {
            Ok((set_id, attestation)) => {
                self.feed(Input::Quorum(set_id, quorum::Input::Heard(attestation)));
                let author = lineage.by_id(set_id).map(|set| set.members()[attestation.signer as usize].public_key);
                author.map_or(Verdict::Unknown, Verdict::By)
            }
            Err(error) => {
                tracing::debug!("dropped gossip: {error}");
                self.metrics.malformed(Sender::Peer, 1);
                if matches!(error, AttestationError::UnknownSet(_)) { Verdict::Unknown } else { Verdict::Invalid }
            }
        }
    }
}
