//! Necter counts a snapshot as valid with a quorum of Ed25519 attestations, so we pull those from peers.

use std::time::Duration;

use alloy_primitives::B256;
use anyhow::Result;
use futures::{StreamExt, stream::FuturesUnordered};
use quorate_proto::{
    Malformed, field, to_bytes,
    wire::{self, request::Query, response::Answer},
};
use quorate_rules::necter::keys::{Endorsement, Purpose};
use quorate_storage::{Order, OutboxEntry, StoreError, tables::ENDORSEMENTS};

use crate::node::Node;

const PEER_PATIENCE: Duration = Duration::from_secs(2);

/// The verified signatures over the form of a certified digest, ascending by key.
pub fn held(node: &Node, digest: B256) -> Result<Vec<Endorsement>, StoreError> {
    let read = |(key, signature): (Vec<u8>, Vec<u8>)| {
        Ok(Endorsement::new(field("key", &key)?, field("signature", &signature)?))
    };
    node.db.scan(ENDORSEMENTS, digest.as_slice(), None, Order::Ascending).map(|row| read(row?)).collect()
}

/// All that we hold, so that one peer is enough for a validator that returns.
pub fn held_for_peer(node: &Node, digest: B256) -> Result<wire::Endorsements, StoreError> {
    let write = |held: Endorsement| wire::endorsements::Endorsement {
        public_key: to_bytes(held.public_key),
        signature: to_bytes(held.signature),
    };
    Ok(wire::Endorsements { endorsements: held(node, digest)?.into_iter().map(write).collect() })
}

/// Returns the entries that now have a quorum.
pub async fn gather(node: &Node, owed: &[OutboxEntry]) -> Result<Vec<OutboxEntry>> {
    // All of ours first: peers may be waiting for a later one while we wait for an earlier one.
    for entry in owed {
        keep(
            node,
            entry.claim.digest,
            &Endorsement::sign(node.identity.node_key(), Purpose::Snapshot, entry.claim.digest),
        )?;
    }
    let mut done = Vec::new();
    for entry in owed {
        let digest = entry.claim.digest;
        let has_quorum = || held(node, digest).map(|held| held.len() >= node.network.validators.quorum());
        let pull = |peer| tokio::time::timeout(PEER_PATIENCE, pull(node, peer, digest));
        let mut pulls: FuturesUnordered<_> = node.peers().into_iter().map(pull).collect();
        while !has_quorum()?
            && let Some(pulled) = pulls.next().await
        {
            if let Ok(Err(error)) = pulled {
                node.explain(error);
            }
        }
        done.extend(has_quorum()?.then(|| entry.clone()));
    }
    Ok(done)
}

async fn pull(node: &Node, peer: u32, digest: B256) -> Result<()> {
    let Some(Answer::Endorsements(theirs)) = node.ask(peer, Query::Endorsements(to_bytes(digest))).await? else {
        return Ok(());
    };
    let (validators, known) = (node.network.validators.node_keys(), held(node, digest)?);
    for sent in theirs.endorsements.iter().take(validators.len()) {
        let endorsement =
            Endorsement::new(field("public_key", &sent.public_key)?, field("signature", &sent.signature)?);
        if known.contains(&endorsement) {
            continue;
        }
        if !endorsement.holds(Purpose::Snapshot, digest, &validators) {
            return Err(Malformed(format!("validator {peer} passed on an attestation that does not verify")).into());
        }
        keep(node, digest, &endorsement)?;
    }
    Ok(())
}

fn keep(node: &Node, digest: B256, endorsement: &Endorsement) -> Result<(), StoreError> {
    node.db.put(ENDORSEMENTS, [digest, endorsement.public_key].concat(), endorsement.signature)
}
