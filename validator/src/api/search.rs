//! Says what an id is, and finds projects and modules by name.

use std::sync::Arc;

use alloy_primitives::{Address, B256};
use anyhow::Result;
use axum::extract::State;
use quorate_chain::Chronicle;
use quorate_rules::necter::{keys::node_id, round_id::RoundId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, Json, Query, Reply,
    explorer::{Explorer, now},
    listings::{Listed, Listings},
    miners, modules, receipts,
    reply::reading,
    routes::Routes,
    versions::project_names,
};

const MAX_HITS: usize = 20;
const MAX_MODULES_READ: usize = 1000;

#[derive(Deserialize, JsonSchema)]
struct Asked {
    /// A whole id, the start of a project's or module's id, part of a name, or an epoch's number.
    #[schemars(length(min = 2, max = 200))]
    q: String,
}

#[derive(Serialize, JsonSchema)]
struct Hits {
    items: Vec<Hit>,
}

#[derive(Serialize, JsonSchema)]
struct Hit {
    #[serde(rename = "type")]
    kind: HitType,
    id: String,
    label: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum HitType {
    Project,
    Module,
    Round,
    Receipt,
    Epoch,
    Account,
    Device,
    Slash,
}

impl Hits {
    fn add(&mut self, kind: HitType, id: impl ToString, label: impl Into<String>) {
        if self.items.len() < MAX_HITS {
            self.items.push(Hit { kind, id: id.to_string(), label: label.into() });
        }
    }
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default().get("/v1/explorer/search", "What an id or a name stands for", search::<E>)
}

async fn search<E: Explorer>(
    State(explorer): State<Arc<E>>,
    listings: Listed,
    Query(Asked { q }): Query<Asked>,
) -> Reply<Hits> {
    if !(2..=200).contains(&q.chars().count()) {
        return Err(ApiError::bad_request("`q` has 2 to 200 characters"));
    }
    let may_be_miner = q.starts_with("ndsr-") || q.parse::<B256>().is_ok() || q.parse::<Address>().is_ok();
    let chronicle =
        if may_be_miner && explorer.head().is_some() { Some(miners::chronicle(&*explorer).await?) } else { None };
    let mut hits = Hits { items: Vec::new() };
    reading(|| {
        by_id(&*explorer, &listings, &q, &mut hits)?;
        chronicle.iter().for_each(|chronicle| among_miners(chronicle, &q, &mut hits));
        by_name(&*explorer, &q, &mut hits)
    })
    .await?;
    Ok(Json(hits))
}

fn by_id(explorer: &impl Explorer, listings: &Listings, q: &str, hits: &mut Hits) -> Result<()> {
    let hash = q.parse::<B256>().ok();
    for round_id in q.parse().ok().into_iter().chain(hash.map(RoundId::Task)).chain(hash.map(RoundId::Exec)) {
        if let Some(entry) = explorer.archive().by_id(&round_id)? {
            let label = format!("{}, round {} of epoch {}", entry.function, entry.slot.seq, entry.slot.epoch);
            hits.add(HitType::Round, round_id, label);
        }
    }
    let Some(hash) = hash else { return Ok(()) };
    match receipts::view(explorer, listings, hash)? {
        Some(receipts::ReceiptView::Execution { .. }) => hits.add(HitType::Receipt, hash, "execution receipt"),
        Some(receipts::ReceiptView::RewardV2 { .. }) => hits.add(HitType::Receipt, hash, "reward receipt"),
        None => {}
    }
    if let Some(slash) = listings.slash(hash)? {
        hits.add(HitType::Slash, hash, format!("slash of {}", slash.node_id));
    }
    Ok(())
}

fn among_miners(chronicle: &Chronicle, q: &str, hits: &mut Hits) {
    let (word, owner, mut careers) =
        (q.parse::<B256>().ok(), q.parse::<Address>().ok(), chronicle.index.careers.iter());
    if let Some(owner) = owner {
        let bonds = careers.filter(|(_, career)| career.owner == owner).count();
        if bonds > 0 {
            hits.add(HitType::Account, format!("{owner:#x}"), format!("owner of {bonds} subscriptions"));
        }
    } else if let Some((_, career)) = careers.find(|(id, career)| match word {
        Some(word) => [**id, career.node_key].contains(&word),
        None => node_id(&career.node_key) == q,
    }) {
        hits.add(HitType::Device, node_id(&career.node_key), format!("miner of {:#x}", career.owner));
    }
}

fn by_name(explorer: &impl Explorer, q: &str, hits: &mut Hits) -> Result<()> {
    let names = |id: B256, name: &str| {
        let id = id.to_string();
        id.starts_with(q) || id[2..] == *q || name.to_lowercase().contains(q)
    };
    let (number, now) = (q.parse::<u64>().ok(), now(explorer));
    for (&project_id, project) in explorer.projects().iter() {
        let (slug, name) = project_names(explorer, project)?.unwrap_or_default();
        let title = if name.is_empty() { project_id.to_string() } else { name.clone() };
        if names(project_id, &slug) || names(project_id, &name) {
            hits.add(HitType::Project, project_id, &title);
        }
        let has_begun =
            |epoch: &u64| project.consensus_hash(*epoch).is_some() && project.epoch_length.start(*epoch) <= now;
        if let Some(epoch) = number.filter(has_begun) {
            hits.add(HitType::Epoch, format!("{project_id}/{epoch}"), format!("epoch {epoch} of {title}"));
        }
    }
    for row in modules::cards(&explorer.archive().0, None).take(MAX_MODULES_READ) {
        let (_, card) = row?;
        if names(card.manifest_address, &card.name) {
            hits.add(HitType::Module, card.manifest_address, card.name);
        }
    }
    Ok(())
}
