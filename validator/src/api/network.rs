//! The network's descriptor, status, parameters, validators and statistics.

use std::{collections::BTreeMap, sync::Arc};

use alloy_primitives::{Address, B256};
use axum::extract::State;
use quorate_proto::{ed25519::PublicKey, quorum};
use quorate_rules::necter::{
    canon::Canonical,
    keys::node_id,
    params::{PARAMS, Params},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Json,
    explorer::{Explorer, now},
    listings::{Listed, Stats},
    reply::reading,
    routes::Routes,
};
use crate::process::unix_time;

type Names = BTreeMap<&'static str, &'static str>;

#[derive(Serialize, JsonSchema)]
struct Descriptor {
    network: String,
    protocol: &'static str,
    api: &'static str,
    runtime: &'static str,
    chain: Chain,
    hosts: Names,
    endpoints: Names,
    validators: SetSize,
    params_hash: B256,
    versions: Names,
    features: BTreeMap<&'static str, bool>,
    status: Condition,
    time: u64,
}

#[derive(Serialize, JsonSchema)]
struct Chain {
    id: u64,
    name: String,
    registry: Address,
    token: Address,
    contracts: BTreeMap<&'static str, Address>,
}

#[derive(Serialize, JsonSchema)]
struct SetSize {
    count: usize,
    quorum: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Condition {
    Ok,
    Degraded,
}

#[derive(Serialize, JsonSchema)]
struct Status {
    status: Condition,
    time: u64,
    validators: Vec<Validator>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chain: Option<Heights>,
    committees_enabled: bool,
}

#[derive(Serialize, JsonSchema)]
struct Heights {
    indexed_block: u64,
    head_block: u64,
}

#[derive(Serialize, JsonSchema)]
struct Validator {
    node_id: String,
    public_key: PublicKey,
}

#[derive(Serialize, JsonSchema)]
struct Validators {
    validators: Vec<Validator>,
    #[serde(flatten)]
    size: SetSize,
}

#[derive(Serialize, JsonSchema)]
struct HashedParams {
    params: Params,
    params_hash: B256,
}

pub(super) fn routes<E: Explorer>() -> Routes<Arc<E>> {
    Routes::default()
        .get("/", "The network and its contracts", descriptor::<E>)
        .get("/v1/status", "Whether this server is well, and how far it has read the chain", status::<E>)
        .get("/v1/network/params", "The network's parameters", params)
        .get("/v1/validators", "The validators' Ed25519 keys", validators::<E>)
        .get("/v1/explorer/stats", "Totals, and the last 24 hours of chain time", stats)
}

async fn condition(explorer: &impl Explorer) -> Condition {
    if reading(|| explorer.is_well()).await { Condition::Ok } else { Condition::Degraded }
}

/// Those whose time it is.
fn serving(explorer: &impl Explorer) -> Validators {
    let keys = explorer.lineage().serving(now(explorer)).node_keys();
    let validators = keys.iter().map(|key| Validator { node_id: node_id(key), public_key: *key }).collect();
    Validators { validators, size: SetSize { count: keys.len(), quorum: quorum(keys.len()) } }
}

async fn descriptor<E: Explorer>(
    State(explorer): State<Arc<E>>,
) -> ([(&'static str, &'static str); 1], Json<Descriptor>) {
    let network = explorer.network();
    let (token, registry) = (network.token, network.project_registry);
    let contracts = [("necta", token), ("project_registry", registry), ("staking", network.staking)].into();
    let endpoints = [
        ("status", "/v1/status"),
        ("params", "/v1/network/params"),
        ("validators", "/v1/validators"),
        ("rounds", "/v1/explorer/rounds"),
        ("events", "/v1/events"),
        ("openapi", "/openapi.json"),
    ];
    let descriptor = Descriptor {
        network: network.name.clone(),
        protocol: "necter/1",
        api: "v1",
        runtime: "hive-wasm-v1",
        chain: Chain { id: network.chain_id, name: network.name.clone(), registry, token, contracts },
        hosts: Names::new(),
        endpoints: endpoints.into(),
        validators: serving(&*explorer).size,
        params_hash: PARAMS.hash(),
        versions: Names::new(),
        features: [("committees", network.hub.is_some())].into(),
        status: condition(&*explorer).await,
        time: unix_time(),
    };
    ([("cache-control", "public, max-age=60")], Json(descriptor))
}

async fn status<E: Explorer>(State(explorer): State<Arc<E>>) -> Json<Status> {
    Json(Status {
        status: condition(&*explorer).await,
        time: unix_time(),
        validators: serving(&*explorer).validators,
        chain: explorer.head().map(|head| Heights { indexed_block: head.number, head_block: head.number }),
        committees_enabled: explorer.network().hub.is_some(),
    })
}

async fn params() -> Json<HashedParams> {
    Json(HashedParams { params: PARAMS, params_hash: PARAMS.hash() })
}

async fn validators<E: Explorer>(State(explorer): State<Arc<E>>) -> Json<Validators> {
    Json(serving(&*explorer))
}

async fn stats(listings: Listed) -> Json<Stats> {
    Json(listings.stats.lock().clone())
}
