//! Execution receipts and reward receipts, by hash.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::Result;
use axum::extract::State;
use quorate_rules::{
    necter::{
        canon::Canonical,
        keys::{Endorsement, Purpose},
        receipt::Receipt,
        rewards::RewardReceipt,
        round_id::RoundId,
    },
    sealed::{
        body::RoundBody,
        round::{Form, ballots},
    },
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Json, Path, Reply,
    explorer::{Explorer, Progress},
    found,
    listings::{Listed, Listings},
    reply::reading,
    routes::Routes,
};
use crate::archive::RoundEntry;

const MAX_ROUNDS: usize = 50;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum ReceiptView {
    Execution {
        receipt: Box<Executed>,
        /// The latest 50 that ended with it.
        rounds: Vec<RoundId>,
    },
    RewardV2 {
        receipt: Box<RewardReceipt>,
    },
}

/// Necter's explorer reads a receipt's fields here, and its schema has them one level down, so they are in both places.
#[derive(Serialize, JsonSchema)]
pub(super) struct Executed {
    #[serde(flatten)]
    pub fields: HashedReceipt,
    receipt: HashedReceipt,
    #[serde(flatten)]
    signer: Option<Endorsement>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub(super) struct HashedReceipt {
    #[serde(flatten)]
    pub receipt: Receipt,
    receipt_hash: B256,
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    let summary = "The receipt that a round ended with, or an epoch's reward receipt";
    Routes::default().get("/v1/explorer/receipts/{receipt_hash}", summary, one::<E>)
}

async fn one<E: Explorer>(
    State(explorer): State<Arc<E>>,
    listings: Listed,
    Path((hash,)): Path<(B256,)>,
) -> Reply<ReceiptView> {
    found("receipt", reading(|| view(&*explorer, &listings, hash)).await?).map(Json)
}

pub(super) fn view(explorer: &impl Explorer, listings: &Listings, hash: B256) -> Result<Option<ReceiptView>> {
    if let Some(epoch) = listings.epoch_paid_by(hash)? {
        return Ok(explorer
            .reward_receipt(epoch)?
            .map(|(receipt, _)| ReceiptView::RewardV2 { receipt: receipt.into() }));
    }
    let rounds = listings.rounds_ending_with(hash, MAX_ROUNDS)?;
    for round_id in &rounds {
        if let Some(entry) = explorer.archive().by_id(round_id)?
            && let Some(executed) = executed(explorer, &entry, hash)?
        {
            return Ok(Some(ReceiptView::Execution { receipt: executed.into(), rounds }));
        }
    }
    Ok(None)
}

/// `None` if an audit overruled every vote, since a finality record holds only the receipt's hash.
pub(super) fn executed(explorer: &impl Explorer, entry: &RoundEntry, receipt_hash: B256) -> Result<Option<Executed>> {
    let (receipt, signers): (_, Vec<_>) = match explorer.progress(entry)? {
        Progress::Final(RoundBody::Fallback { receipt, .. }) => {
            let votes = explorer.proofs(entry)?.exec_votes;
            (Some(receipt), votes.iter().map(|vote| Endorsement::new(vote.public_key, vote.signature)).collect())
        }
        _ => {
            let mut cast = explorer.archive().with_round(entry, |sealed| match sealed.form {
                Form::Committee { task, transcript } => ballots(&task, transcript),
                Form::Fallback(_) => Vec::new(),
            })?;
            cast.retain(|ballot| ballot.receipt_hash == receipt_hash);
            let signers = cast.iter().map(|ballot| Endorsement::new(ballot.public_key, ballot.signature)).collect();
            (cast.pop().map(|ballot| ballot.receipt), signers)
        }
    };
    let signer = signers.into_iter().find(|one| one.holds(Purpose::Receipt, receipt_hash, &[one.public_key]));
    let fields =
        receipt.filter(|receipt| receipt.hash() == receipt_hash).map(|receipt| HashedReceipt { receipt, receipt_hash });
    Ok(fields.map(|fields| Executed { receipt: fields.clone(), fields, signer }))
}
