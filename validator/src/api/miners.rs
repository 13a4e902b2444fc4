//! Miners' bindings, and their subscriptions as the chain has them.

use std::sync::Arc;

use alloy_primitives::{Address, B256, U256};
use anyhow::Result;
use axum::extract::State;
use quorate_chain::{Chronicle, contracts::Staking::StakingEvents};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{amount::Amount, binding::Binding, keys::node_id},
    sealed::reputations::Reputations,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    ApiError, Json, Path, Reply,
    explorer::{Explorer, project},
    found,
    reply::reading,
    routes::Routes,
};
use crate::records::from_json;

/// How many epochs back a certified reputation table is looked for.
const MAX_TABLE_AGE: u64 = 48;

#[derive(Serialize, JsonSchema)]
struct Subscription {
    subscription_id: B256,
    project_id: B256,
    node_id: String,
    owner: Address,
    status: SubscriptionStatus,
    collateral: Amount,
    #[serde(skip_serializing_if = "Option::is_none")]
    payout_address: Option<Address>,
    release_at: Option<u64>,
    pending_slashes: usize,
    slashed_total: Amount,
    /// As of the latest close.
    #[serde(skip_serializing_if = "Option::is_none")]
    reputation: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum SubscriptionStatus {
    Active,
    Paused,
    Jailed,
    Unbonding,
    Withdrawable,
    Closed,
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default().get("/v1/bindings/{binding_hash}", "A binding whose signatures were verified", binding::<E>).get(
        "/v1/subscriptions/{subscription_id}",
        "A subscription that has ever been bonded",
        subscription::<E>,
    )
}

/// Requests queue here, so that a duty never finds more than one of them ahead of it at the follower.
pub(super) async fn chronicle(explorer: &impl Explorer) -> Result<Chronicle> {
    static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = TURN.lock().await;
    explorer.chronicle().await
}

async fn binding<E: Explorer>(State(explorer): State<Arc<E>>, Path((hash,)): Path<(B256,)>) -> Reply<Binding> {
    found("binding", explorer.binding(hash)?).map(Json)
}

async fn subscription<E: Explorer>(State(explorer): State<Arc<E>>, Path((id,)): Path<(B256,)>) -> Reply<Subscription> {
    found("subscription: the network does not serve Necter", explorer.network().hub.as_ref())?;
    let chronicle = chronicle(&*explorer).await?;
    let (career, bond) = (found("subscription", chronicle.index.careers.get(&id))?, chronicle.index.ledger.get(&id));
    let (project_id, now) = (career.project_id, chronicle.head.timestamp);
    let epoch = ProjectEpoch { project_id, epoch: project(&*explorer, project_id)?.epoch_length.epoch_at(now) };
    let status = match bond.map(|bond| (bond.release_at, bond.jailed)) {
        None => SubscriptionStatus::Closed,
        Some((Some(release_at), _)) if release_at <= now => SubscriptionStatus::Withdrawable,
        Some((Some(_), _)) => SubscriptionStatus::Unbonding,
        Some((None, true)) => SubscriptionStatus::Jailed,
        _ if explorer.is_paused(epoch, id).await? => SubscriptionStatus::Paused,
        _ => SubscriptionStatus::Active,
    };
    let describe = || {
        Ok::<_, ApiError>(Json(Subscription {
            subscription_id: id,
            project_id,
            node_id: node_id(&career.node_key),
            owner: career.owner,
            status,
            collateral: bond.map_or(Amount::ZERO, |bond| Amount(bond.collateral)),
            payout_address: bond.map(|bond| bond.payout),
            release_at: bond.and_then(|bond| bond.release_at),
            pending_slashes: bond.map_or(0, |bond| bond.pending_slashes.len()),
            slashed_total: slashed_total(&chronicle, id)?,
            reputation: latest_table(&*explorer, epoch)?.map(|table| table.of(&id)),
        }))
    };
    reading(describe).await
}

fn slashed_total(chronicle: &Chronicle, subscription_id: B256) -> Result<Amount> {
    let mut total = U256::ZERO;
    for logged in chronicle.events_of(&subscription_id) {
        if let StakingEvents::Slashed(slashed) = logged?.event {
            total = total.saturating_add(slashed.amount);
        }
    }
    Ok(Amount(total))
}

fn latest_table(explorer: &impl Explorer, now: ProjectEpoch) -> Result<Option<Reputations>> {
    for epoch in (now.epoch.saturating_sub(MAX_TABLE_AGE)..now.epoch).rev() {
        if let Some(certified) = explorer.reputation_table(ProjectEpoch { epoch, ..now })? {
            return Ok(Some(from_json(certified.table.get().as_bytes())?));
        }
    }
    Ok(None)
}
