//! The modules that are held: their cards and their files.

use std::{collections::BTreeSet, sync::Arc};

use alloy_primitives::{Address, B256};
use anyhow::Result;
use axum::{
    extract::State,
    http::header::ETAG,
    response::{IntoResponse, Response},
};
use quorate_runtime::Module;
use quorate_storage::{
    Changes, Db, Order, StoreError,
    tables::{MODULE_CARDS, MODULES},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    ApiError, Json, Page, Paging, Path, Query, Reply,
    explorer::{Explorer, now},
    found,
    openapi::{Describe, Operation},
    reply::reading,
    routes::Routes,
    versions::held_manifest,
};
use crate::records::{self, from_json, get_json};

pub(super) const ADDRESS_HEADER: &str = "x-manifest-address";

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Module")]
pub(super) struct Card {
    pub manifest_address: B256,
    pub name: String,
    language: String,
    functions: Vec<String>,
    hbc_size: usize,
    /// The chain time at which this server stored it.
    deployed_at: u64,
    manifest: Value,
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    /// Keeps the modules that this developer's projects run.
    developer: Option<Address>,
}

struct ModuleFile(B256, Vec<u8>);

impl IntoResponse for ModuleFile {
    fn into_response(self) -> Response {
        ([(ADDRESS_HEADER, self.0.to_string()), (ETAG.as_str(), format!("\"{}\"", self.0))], self.1).into_response()
    }
}

impl Describe for ModuleFile {
    fn describe(operation: &mut Operation) {
        operation.content("application/octet-stream", json!({}));
    }
}

/// Stores the file, and a card so that no list has to open it.
pub fn keep(db: &Db, module: &Module, file: &[u8], now: u64) -> Result<(), StoreError> {
    let (address, earlier) = (module.address(), get_json::<Card>(db, MODULE_CARDS, module.address())?);
    let card = Card {
        manifest_address: address,
        name: module.name().into(),
        language: module.language().into(),
        functions: module.functions().into(),
        hbc_size: file.len(),
        deployed_at: earlier.map_or(now, |earlier| earlier.deployed_at),
        manifest: module.manifest().clone(),
    };
    db.write(Changes::default().put(MODULES, address, file).put(MODULE_CARDS, address, records::json(&card)))
}

/// Ascending by address, each with a position that `from` accepts.
pub(super) fn cards<'a>(
    db: &'a Db,
    from: Option<&[u8]>,
) -> impl Iterator<Item = Result<(Vec<u8>, Card), StoreError>> + use<'a> {
    db.scan(MODULE_CARDS, &[], from, Order::Ascending)
        .map(|row| row.and_then(|(key, card)| Ok((key, from_json(&card)?))))
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default()
        .get("/v1/modules", "The modules that this server holds, by address", all::<E>)
        .get("/v1/modules/{address}", "One module", one::<E>)
        .get("/v1/modules/{address}/hbc", "A module's file", file::<E>)
}

async fn all<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Query(paging): Query<Paging>,
    Query(filter): Query<Filter>,
) -> Reply<Page<Card>> {
    reading(|| {
        let theirs = filter.developer.map(|developer| workers_of(&*explorer, developer)).transpose()?;
        let is_wanted = |card: &Card| theirs.as_ref().is_none_or(|theirs| theirs.contains(&card.manifest_address));
        let rows = cards(&explorer.archive().0, paging.from::<32>()?.as_deref());
        paging.page(rows, |card| Ok(Some(card).filter(is_wanted))).map(Json)
    })
    .await
}

fn workers_of(explorer: &impl Explorer, developer: Address) -> Result<BTreeSet<B256>> {
    let (projects, mut workers) = (explorer.projects(), BTreeSet::new());
    for version in projects.iter().flat_map(|(_, project)| &project.versions).filter(|one| one.developer == developer) {
        workers.extend(held_manifest(explorer, version)?.map(|signed| signed.manifest.consensus.modules.worker));
    }
    Ok(workers)
}

/// Stores it first, if it can be had.
async fn card(explorer: &impl Explorer, address: B256) -> Result<Card, ApiError> {
    let db = &explorer.archive().0;
    if db.get(MODULE_CARDS, address)?.is_none()
        && let Some(module) = explorer.module(address).await?
    {
        reading(|| keep(db, &module, &module.to_hbc(), now(explorer))).await?;
    }
    found("module", get_json(db, MODULE_CARDS, address)?)
}

async fn one<E: Explorer>(State(explorer): State<Arc<E>>, Path((address,)): Path<(B256,)>) -> Reply<Card> {
    card(&*explorer, address).await.map(Json)
}

async fn file<E: Explorer>(
    State(explorer): State<Arc<E>>,
    Path((address,)): Path<(B256,)>,
) -> Result<ModuleFile, ApiError> {
    card(&*explorer, address).await?;
    Ok(ModuleFile(address, found("module", reading(|| explorer.archive().0.get(MODULES, address)).await?)?))
}
