//! The SecureWeave adapter: the one place that turns certificates into Necter's Ed25519 forms.
//!
//! Signing a form needs no entry in the signing log, since a certified digest is unique. Each lane of the outbox
//! delivers at least once, backs off while its destination is down, and never holds up a duty.

mod endorsements;
mod hub_sink;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
pub use endorsements::{held, held_for_peer};
use quorate_proto::{Claim, Kind};
use quorate_storage::{Lane, OutboxEntry};

use crate::node::Node;

pub const HUB: Lane = Lane(1);
/// Gathers a quorum's signatures on a form from peers.
const ENDORSEMENTS: Lane = Lane(2);

const PAGE: usize = 256;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub fn lanes(claim: &Claim) -> &'static [Lane] {
    match claim.kind {
        Kind::Snapshot => &[HUB, ENDORSEMENTS],
        Kind::Round => &[HUB],
        _ => &[],
    }
}

pub fn start(node: &Arc<Node>) {
    tokio::spawn(drain(node.clone(), HUB));
    tokio::spawn(drain(node.clone(), ENDORSEMENTS));
}

async fn drain(node: Arc<Node>, lane: Lane) {
    let (mut stored, mut pause) = (node.stored.subscribe(), FIRST_PAUSE);
    // Nothing up to here is owed. Starting after it spares each pass a walk over all the deleted entries.
    let mut settled = None;
    loop {
        stored.mark_unchanged();
        if pass(&node, lane, &mut settled).await.map_err(|error| node.explain(error)) == Ok(true) {
            pause = FIRST_PAUSE;
            let _ = stored.changed().await;
        } else {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

/// Tries everything owed once, so that an entry that keeps failing blocks no other. Says whether all went through.
async fn pass(node: &Node, lane: Lane, settled: &mut Option<OutboxEntry>) -> Result<bool> {
    let (mut after, mut complete) = (settled.clone(), true);
    loop {
        let owed = node.certificates.outbox(lane, after.as_ref(), PAGE)?;
        if owed.is_empty() {
            return Ok(complete);
        }
        let done =
            if lane == HUB { hub_sink::deliver(node, &owed).await? } else { endorsements::gather(node, &owed).await? };
        node.certificates.delivered(lane, &done)?;
        complete &= done.len() == owed.len();
        after = owed.last().cloned();
        if complete {
            settled.clone_from(&after);
        }
    }
}
