//! The SecureWeave adapter: the one place that turns certificates into Necter's Ed25519 forms.
//!
//! Signing a form needs no entry in the signing log, since a certified digest is unique. Each lane of the outbox
//! delivers at least once, backs off while its destination is down, and never holds up a duty.

mod endorsements;
mod evm_sink;
mod hub_sink;
mod offences;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
pub use endorsements::{attestations, held_for_peer};
pub use evm_sink::{EvmSink, SettlementStatus};
pub use hub_sink::{certified_table, reward_receipt};
use quorate_proto::{Claim, Kind};
use quorate_rules::sealed::body::is_audited;
use quorate_storage::{Lane, OutboxEntry};

use crate::node::Node;

pub const HUB: Lane = Lane(1);
/// Gathers a quorum's signatures on a form from peers.
const ENDORSEMENTS: Lane = Lane(2);
const EVM: Lane = Lane(3);
/// These two wait for peers before they go to the Hub, so they have lanes of their own.
const CLOSES: Lane = Lane(4);
const OFFENCES: Lane = Lane(5);
pub const LANES: [Lane; 5] = [HUB, ENDORSEMENTS, CLOSES, OFFENCES, EVM];

const PAGE: usize = 256;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub fn lanes(node: &Node, claim: &Claim, body: &[u8]) -> &'static [Lane] {
    let (is_ours, has_wallet) = (node.is_member_at(claim.at), node.evm_sink.is_some());
    match claim.kind {
        Kind::Validators if has_wallet && node.network.verifier.is_some() => &[EVM],
        // Another set delivers these, but may be gone before the vault has its funds.
        Kind::Rewards if !is_ours && has_wallet => &[ENDORSEMENTS, EVM],
        Kind::Snapshot | Kind::Rewards if !is_ours => &[ENDORSEMENTS],
        _ if !is_ours => &[],
        Kind::Snapshot => &[HUB, ENDORSEMENTS],
        Kind::Round if is_audited(body) => &[HUB, OFFENCES],
        Kind::Round => &[HUB],
        Kind::Rewards if has_wallet => &[ENDORSEMENTS, CLOSES, EVM],
        Kind::Rewards => &[ENDORSEMENTS, CLOSES],
        Kind::Reputation => &[CLOSES],
        _ => &[],
    }
}

pub fn owes_the_hub(node: &Node) -> Result<bool> {
    let owed = [HUB, CLOSES, OFFENCES].into_iter().map(|lane| node.certificates.outbox(lane, None, 1));
    Ok(owed.collect::<Result<Vec<_>, _>>()?.iter().any(|owed| !owed.is_empty()))
}

/// What the chain has yet to take.
pub fn unsettled(node: &Node) -> Result<Vec<Claim>> {
    Ok(node.certificates.outbox(EVM, None, usize::MAX)?.into_iter().map(|entry| entry.claim).collect())
}

pub fn start(node: &Arc<Node>) {
    for lane in LANES.into_iter().filter(|&lane| lane != EVM || node.evm_sink.is_some()) {
        tokio::spawn(drain(node.clone(), lane));
    }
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
            // A turn to settle comes with chain time, so that lane looks at every poll.
            tokio::time::sleep(if lane == EVM { node.config.poll } else { pause }).await;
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
        let done = deliver(node, lane, &owed).await?;
        node.certificates.delivered(lane, &done)?;
        complete &= done.len() == owed.len();
        after = owed.last().cloned();
        if complete {
            settled.clone_from(&after);
        }
    }
}

/// Returns the entries that need no further attempt.
async fn deliver(node: &Node, lane: Lane, owed: &[OutboxEntry]) -> Result<Vec<OutboxEntry>> {
    match lane {
        HUB => return hub_sink::deliver(node, owed).await,
        EVM => return evm_sink::deliver(node, owed).await,
        _ => {}
    }
    let mut done = Vec::new();
    for entry in owed {
        let attempt = match lane {
            ENDORSEMENTS => endorsements::gather(node, entry.claim).await,
            CLOSES => hub_sink::deliver_close(node, entry.claim).await,
            _ => offences::deliver(node, entry.claim).await,
        };
        // One failure must not keep evidence of a later round from being built.
        done.extend((attempt.map_err(|error| node.explain(error)) == Ok(true)).then(|| entry.clone()));
    }
    Ok(done)
}
