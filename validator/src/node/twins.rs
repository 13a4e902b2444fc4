//! Notices another process that runs with our key.
//!
//! To peers both are one identity, so gossip never passes between them. Each therefore leaves a signed note with its
//! peers, and repeats in it the other's random id. Only a process that is live now can repeat ours, so no peer can stop
//! us with an old note. The one that started later stops.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use parking_lot::Mutex;
use quorate_proto::{
    ed25519, to_bytes,
    wire::{Presence, request::Query, response::Answer},
};
use rand::seq::IteratorRandom;
use tokio::{sync::watch, time::timeout};

use super::Node;

const PEER_PATIENCE: Duration = Duration::from_secs(1);
/// With no peer's word by then, signing starts.
const LISTEN_MILLIS: u64 = 2_000;
/// Another's note holds signing back for this long at most, since it may be an old one.
const SUSPECT_MILLIS: u64 = 15_000;

#[derive(Debug, thiserror::Error)]
#[error(
    "this key is live in another process, which started earlier\nfix: stop one of the two for good; two could sign two digests"
)]
pub struct KeyLiveElsewhere;

pub(super) struct Twins {
    ours: Mutex<Presence>,
    /// Each peer's notes: those of its last two processes.
    notes: Mutex<HashMap<u32, Vec<Presence>>>,
    pub may_sign: watch::Sender<bool>,
}

impl Twins {
    pub fn new() -> Self {
        let started_at = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let ours = Presence { process: rand::random(), started_at, ..Presence::default() };
        Self { ours: ours.into(), notes: Mutex::default(), may_sign: watch::Sender::new(false) }
    }

    /// Keeps a peer's note, and gives that of another process with its key.
    pub fn exchange(&self, peer: u32, note: Presence) -> Option<Presence> {
        let mut notes = self.notes.lock();
        let held = notes.entry(peer).or_default();
        let other = held.drain(..).rfind(|other| other.process != note.process);
        // A copy, so that the request's buffer is not kept.
        let note = Presence { signature: to_bytes(&note.signature[..note.signature.len().min(64)]), ..note };
        held.extend(other.clone().into_iter().chain([note]));
        other
    }

    pub fn forget(&self, peer: u32) {
        self.notes.lock().remove(&peer);
    }
}

impl Node {
    pub(super) async fn watch_for_twins(self: Arc<Self>) {
        let (mut is_suspect, mut reported) = (false, None);
        loop {
            let (count, is_listening) = (self.lineage().node_keys().len() as u32, !*self.twins.may_sign.borrow());
            // A second process with our identity is told no topics, so to it no peer counts as connected.
            let asked: Vec<_> = if is_listening {
                (0..count).collect()
            } else {
                self.peers().into_iter().choose(&mut rand::rng()).into_iter().collect()
            };
            let answers: Vec<_> =
                join_all(asked.into_iter().map(|peer| self.leave_note(peer))).await.into_iter().flatten().collect();
            for other in answers.iter().flatten() {
                let ours = self.twins.ours.lock().clone();
                if other.seen == ours.process && (other.started_at, other.process) < (ours.started_at, ours.process) {
                    return self.stop(KeyLiveElsewhere.into());
                }
                if other.seen == ours.process && reported.replace(other.process) != Some(other.process) {
                    self.report("another process has started with this key, and should stop itself");
                }
                (self.twins.ours.lock().seen, is_suspect) = (other.process, true);
            }
            let is_clear = !is_suspect && (count == 1 || !answers.is_empty() || self.now() >= LISTEN_MILLIS);
            if is_listening && (is_clear || self.now() >= SUSPECT_MILLIS) {
                self.twins.may_sign.send_replace(true);
            }
            tokio::time::sleep(Duration::from_millis(if is_listening { 50 } else { 1000 })).await;
        }
    }

    /// `None` if the peer does not answer, and else any note that another process with our key has signed.
    async fn leave_note(&self, peer: u32) -> Option<Option<Presence>> {
        let message = |note: &Presence| {
            let numbers = [note.process, note.started_at, note.seen].map(u64::to_be_bytes).concat();
            [b"quorate-presence-v1".as_slice(), self.network_id.as_slice(), &numbers].concat()
        };
        let (mut ours, key) = (self.twins.ours.lock().clone(), self.identity.node_key());
        ours.signature = to_bytes(key.sign(message(&ours)));
        let answer = timeout(PEER_PATIENCE, self.ask(peer, Query::Presence(ours.clone()))).await.ok()?.ok()?;
        let Some(Answer::Presence(other)) = answer else { return Some(None) };
        let is_signed = other
            .signature
            .as_ref()
            .try_into()
            .is_ok_and(|by| ed25519::verify(&key.public_key(), message(&other), &by));
        Some((is_signed && other.process != ours.process).then_some(other))
    }
}
