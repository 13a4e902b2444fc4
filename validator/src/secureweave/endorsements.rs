//! Some of Necter's forms count only with a quorum of Ed25519 signatures, so we pull those from peers.

use std::time::Duration;

use alloy_primitives::B256;
use anyhow::Result;
use futures::{StreamExt, stream::FuturesUnordered};
use quorate_proto::{
    Claim, Kind, Malformed,
    ed25519::{NodeKey, PublicKey},
    field, to_bytes,
    wire::{self, request::Query, response::Answer},
};
use quorate_rules::{
    necter::{
        finality::{Finality, FinalityVote},
        keys::{Endorsement, Purpose},
    },
    sealed::body::RoundBody,
};
use quorate_storage::{Order, StoreError, tables::ENDORSEMENTS};

use crate::{node::Node, records::from_json};

const PEER_PATIENCE: Duration = Duration::from_secs(2);

/// What validators sign for one certified claim.
enum Form {
    Attestation(Purpose, B256),
    Vote(Finality),
}

impl Form {
    /// `None` unless the claim is certified here and has such a form.
    fn of(node: &Node, claim: Claim) -> Result<Option<Self>, StoreError> {
        Ok(match node.certificates.claim(claim.key())?.filter(|held| *held == claim).map(|held| held.kind) {
            Some(Kind::Snapshot) => Some(Self::Attestation(Purpose::Snapshot, claim.digest)),
            Some(Kind::Rewards) => Some(Self::Attestation(Purpose::Reward, claim.digest)),
            Some(Kind::Round) => match from_json(&node.certificates.body(&claim)?)? {
                RoundBody::Committee(record) => Some(Self::Vote(record)),
                RoundBody::Fallback { .. } => None,
            },
            _ => None,
        })
    }

    fn sign(&self, key: &NodeKey) -> Vec<u8> {
        match self {
            Self::Attestation(purpose, hash) => Endorsement::sign(key, *purpose, *hash).signature.to_vec(),
            Self::Vote(record) => {
                let vote = record.clone().sign(key);
                [vote.signature, vote.round_signature].concat()
            }
        }
    }

    fn holds(&self, key: PublicKey, signature: &[u8], validators: &[PublicKey]) -> Result<bool, Malformed> {
        Ok(match self {
            Self::Attestation(purpose, hash) => attestation(key, signature)?.holds(*purpose, *hash, validators),
            Self::Vote(record) => vote(record, key, signature)?.counted_for(validators).is_some(),
        })
    }
}

fn attestation(key: PublicKey, signature: &[u8]) -> Result<Endorsement, Malformed> {
    Ok(Endorsement::new(key, field("signature", signature)?))
}

fn vote(record: &Finality, key: PublicKey, signatures: &[u8]) -> Result<FinalityVote, Malformed> {
    let (first, second) = signatures.split_at(signatures.len() / 2);
    Ok(record.clone().signed_by(key, [field("signature", first)?, field("round_signature", second)?]))
}

/// The verified attestations of a certified snapshot or reward receipt, ascending by key.
pub fn attestations(node: &Node, digest: B256) -> Result<Vec<Endorsement>, StoreError> {
    held(node, digest)?.iter().map(|(key, signature)| Ok(attestation(*key, signature)?)).collect()
}

pub fn finality_votes(node: &Node, digest: B256, record: &Finality) -> Result<Vec<FinalityVote>, StoreError> {
    held(node, digest)?.iter().map(|(key, signatures)| Ok(vote(record, *key, signatures)?)).collect()
}

/// All that we hold, so that one peer is enough for a validator that returns.
pub fn held_for_peer(node: &Node, claim: Claim) -> Result<Option<wire::Endorsements>, StoreError> {
    let write = |(key, signature): (PublicKey, Vec<u8>)| wire::endorsements::Endorsement {
        public_key: to_bytes(key),
        signature: signature.into(),
    };
    let all = |_| Ok(wire::Endorsements { endorsements: held(node, claim.digest)?.into_iter().map(write).collect() });
    endorse(node, claim)?.map(all).transpose()
}

/// Says whether a quorum's signatures are now held.
pub async fn gather(node: &Node, claim: Claim) -> Result<bool> {
    let Some(form) = endorse(node, claim)? else { return Ok(false) };
    let quorum = node.lineage().serving(claim.at).quorum();
    let has_quorum = || held(node, claim.digest).map(|held| held.len() >= quorum);
    let pull = |peer| tokio::time::timeout(PEER_PATIENCE, pull(node, peer, claim, &form));
    let mut pulls: FuturesUnordered<_> = node.peers().into_iter().map(pull).collect();
    while !has_quorum()?
        && let Some(pulled) = pulls.next().await
    {
        if let Ok(Err(error)) = pulled {
            node.explain(error);
        }
    }
    Ok(has_quorum()?)
}

/// Adds our own signature, if the claim is our set's.
fn endorse(node: &Node, claim: Claim) -> Result<Option<Form>, StoreError> {
    let Some(form) = Form::of(node, claim)? else { return Ok(None) };
    let key = node.identity.node_key();
    let ours = [claim.digest, key.public_key()].concat();
    if node.is_member_at(claim.at) && node.db.get(ENDORSEMENTS, &ours)?.is_none() {
        node.db.put(ENDORSEMENTS, ours, form.sign(key))?;
    }
    Ok(Some(form))
}

async fn pull(node: &Node, peer: u32, claim: Claim, form: &Form) -> Result<()> {
    let Some(Answer::Endorsements(theirs)) = node.ask(peer, Query::Endorsements((&claim).into())).await? else {
        return Ok(());
    };
    let validators = node.lineage().serving(claim.at).node_keys();
    for sent in theirs.endorsements.iter().take(validators.len()) {
        let key = field("public_key", &sent.public_key)?;
        let place = [claim.digest, key].concat();
        if node.db.get(ENDORSEMENTS, &place)?.is_none() {
            if !form.holds(key, &sent.signature, &validators)? {
                return Err(Malformed(format!("validator {peer} passed on a signature that does not verify")).into());
            }
            node.db.put(ENDORSEMENTS, place, &sent.signature)?;
        }
    }
    Ok(())
}

fn held(node: &Node, digest: B256) -> Result<Vec<(PublicKey, Vec<u8>)>, StoreError> {
    let rows = node.db.scan(ENDORSEMENTS, digest.as_slice(), None, Order::Ascending);
    rows.map(|row| row.and_then(|(key, signature)| Ok((field("key", &key)?, signature)))).collect()
}
