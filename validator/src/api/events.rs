//! The feed of events, oldest first, with a long poll.

use std::sync::Arc;

use alloy_primitives::{B256, hex};
use quorate_rules::necter::round_id::RoundId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Json, Page, Paging, Query, Reply, explorer::Explorer, listings::Listed, page::position, routes::Routes, tasks::Wait,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Also a cursor for `after`. Each server numbers its own.
    pub id: String,
    #[serde(rename = "type")]
    pub kind: EventType,
    /// The chain time at which this server saw it.
    pub created_at: u64,
    pub project_id: B256,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<B256>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round_id: Option<RoundId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscription_id: Option<B256>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// Stored by number, so a new one goes last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EventType {
    #[serde(rename = "round.finalized")]
    RoundFinalized,
    #[serde(rename = "round.escalated")]
    RoundEscalated,
    #[serde(rename = "project.version_activated")]
    VersionActivated,
    #[serde(rename = "slash.executed")]
    SlashExecuted,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct EventFilter {
    /// The `id` of the last event that the client has.
    after: Option<String>,
    pub project_id: Option<B256>,
    pub module: Option<B256>,
    /// Necter has types that no event here has, and those match nothing.
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

impl Event {
    /// It gets its id when it is stored.
    pub(super) fn new(kind: EventType, project_id: B256, created_at: u64) -> Self {
        let id = String::new();
        Self {
            id,
            kind,
            created_at,
            project_id,
            module: None,
            round_id: None,
            node_id: None,
            subscription_id: None,
            message: None,
        }
    }
}

impl EventType {
    pub(super) fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default().get("/v1/events", "Events after a cursor, oldest first; `wait` holds an empty reply", feed)
}

async fn feed(
    listings: Listed,
    Query(paging): Query<Paging>,
    Query(filter): Query<EventFilter>,
    Query(wait): Query<Wait<30>>,
) -> Reply<Page<Event>> {
    let (after, limit) = (position::<8>("after", filter.after.as_deref())?.or(paging.from::<8>()?), paging.limit()?);
    // The first position past it.
    let from = after.map(|after| [after, vec![0]].concat());
    let read = || Ok(listings.events_matching(&filter, from.as_deref()).take(limit).collect::<Result<Vec<_>, _>>()?);
    let rows = wait.until(listings.event_added.subscribe(), read, |rows| !rows.is_empty()).await?;
    let next_cursor = rows.last().map(|(position, _)| hex::encode(position));
    Ok(Json(Page { items: rows.into_iter().map(|(_, event)| event).collect(), next_cursor }))
}
