//! An endpoint whose chain is a formula, for histories that anvil would take hours to mine.
//!
//! ProjectRegistry has no events. Staking's are top-ups, whose amounts show that none was lost or applied twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use alloy_primitives::{Address, B256, U64, U256};
use alloy_sol_types::SolEvent;
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Json, Router};
use parking_lot::Mutex;
use quorate_chain::contracts::Staking::Bonded;
use quorate_chain::{Deployment, Follower};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use url::Url;

pub const DEPLOYMENT: Deployment = Deployment {
    chain_id: 31337,
    staking: Address::repeat_byte(1),
    project_registry: Address::repeat_byte(2),
    first_block: 0,
};
pub const BLOCK_SECS: u64 = 12;
const SUBSCRIPTIONS: u64 = 16;

/// One `eth_getLogs`.
pub struct Asked {
    pub blocks: u64,
    pub logs: usize,
    /// Counting this one.
    pub in_flight: usize,
}

pub enum Answer {
    Serve,
    /// An HTTP status and a JSON-RPC error object.
    Refuse(u16, Value),
    Hang,
}

type Rule = Box<dyn Fn(&Asked) -> Answer + Send>;

pub struct Chain {
    pub head: AtomicU64,
    /// Added to the true count.
    pub invented_events: AtomicU64,
    pub latency: Mutex<Duration>,
    pub rule: Mutex<Rule>,
    pub requests: AtomicUsize,
    pub log_requests: AtomicUsize,
    pub refusals: AtomicUsize,
    pub most_in_flight: AtomicUsize,
    in_flight: AtomicUsize,
    /// The block of each event, ascending.
    events: Vec<u64>,
}

pub struct Synthetic {
    pub url: Url,
    pub chain: Arc<Chain>,
    server: JoinHandle<()>,
}

impl Synthetic {
    pub async fn start(head: u64, events: impl IntoIterator<Item = u64>) -> Self {
        let chain = Arc::new(Chain {
            head: head.into(),
            invented_events: 0.into(),
            latency: Mutex::default(),
            rule: Mutex::new(Box::new(|_| Answer::Serve)),
            requests: 0.into(),
            log_requests: 0.into(),
            refusals: 0.into(),
            most_in_flight: 0.into(),
            in_flight: 0.into(),
            events: events.into_iter().collect(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        let app = Router::new().fallback(answer).with_state(chain.clone());
        Self { url, chain, server: tokio::spawn(async { axum::serve(listener, app).await.unwrap() }) }
    }

    /// Syncs, and requires this chain's head and the ledger that it has there.
    pub async fn expect_ledger(&self, follower: &mut Follower) {
        let head = follower.sync().await.unwrap();
        assert_eq!((head.number, head.hash), (self.chain.head.load(Relaxed), hash(head.number)));
        let count = self.chain.count_before(head.number + 1);
        let ledger = follower.ledger_at(head).await.unwrap();
        assert_eq!(ledger.applied(), count as u64);
        for last in (0..count as u64).rev().take(SUBSCRIPTIONS as usize).map(top_up) {
            assert_eq!(ledger.get(&last.subscriptionId).unwrap().collateral, last.collateral);
        }
    }
}

impl Drop for Synthetic {
    fn drop(&mut self) {
        self.server.abort();
    }
}

fn hash(number: u64) -> B256 {
    !B256::from(U256::from(number))
}

fn top_up(seq: u64) -> Bonded {
    let id = hash(seq % SUBSCRIPTIONS);
    let (owner, collateral) = (Address::from_word(id), U256::from(seq / SUBSCRIPTIONS + 1));
    Bonded { seq, subscriptionId: id, projectId: hash(0), owner, nodeKey: id, amount: U256::ONE, collateral }
}

fn number(value: &Value) -> Option<u64> {
    serde_json::from_value::<U64>(value.clone()).ok().map(|number| number.to())
}

impl Chain {
    fn count_before(&self, block: u64) -> usize {
        self.events.partition_point(|&held| held < block)
    }

    fn header(&self, tag: &Value) -> Value {
        let head = self.head.load(Relaxed);
        let Some(at) = Some(number(tag).unwrap_or(head)).filter(|at| *at <= head) else { return Value::Null };
        let (number, timestamp) = (U64::from(at), U64::from(at * BLOCK_SECS));
        json!({"number": number, "hash": hash(at), "parentHash": hash(at.wrapping_sub(1)), "timestamp": timestamp})
    }

    fn count(&self, params: &Value) -> Value {
        let block: B256 = serde_json::from_value(params[1]["blockHash"].clone()).unwrap();
        let count = self.count_before(U256::from_be_bytes((!block).0).to::<u64>() + 1) as u64;
        let is_staking = params[0]["to"] == json!(DEPLOYMENT.staking);
        json!(B256::from(U256::from(if is_staking { count + self.invented_events.load(Relaxed) } else { 0 })))
    }

    async fn logs(&self, filter: &Value) -> Result<Value, (u16, Value)> {
        let (from, to) = (number(&filter["fromBlock"]).unwrap(), number(&filter["toBlock"]).unwrap());
        let seqs = self.count_before(from)..self.count_before(to + 1);
        self.log_requests.fetch_add(1, Relaxed);
        let in_flight = self.in_flight.fetch_add(1, Relaxed) + 1;
        let _leaves = Leaves(&self.in_flight);
        self.most_in_flight.fetch_max(in_flight, Relaxed);
        let answer = self.rule.lock()(&Asked { blocks: to - from + 1, logs: seqs.len(), in_flight });
        let latency = *self.latency.lock();
        match answer {
            Answer::Serve if latency.is_zero() => {}
            Answer::Serve => tokio::time::sleep(latency).await,
            Answer::Refuse(status, error) => {
                self.refusals.fetch_add(1, Relaxed);
                return Err((status, error));
            }
            Answer::Hang => std::future::pending().await,
        }
        let log = |seq: usize| {
            let (log, block) = (top_up(seq as u64).encode_log_data(), self.events[seq]);
            json!({"address": DEPLOYMENT.staking, "topics": log.topics(), "data": log.data,
                   "blockNumber": U64::from(block), "blockHash": hash(block)})
        };
        Ok(seqs.map(log).collect())
    }
}

/// Also when the client gives up on the request.
struct Leaves<'a>(&'a AtomicUsize);

impl Drop for Leaves<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

async fn answer(State(chain): State<Arc<Chain>>, Json(request): Json<Value>) -> (StatusCode, Json<Value>) {
    chain.requests.fetch_add(1, Relaxed);
    let params = &request["params"];
    let outcome = match request["method"].as_str().unwrap() {
        "eth_chainId" => Ok(json!(U64::from(DEPLOYMENT.chain_id))),
        "eth_getCode" => Ok(json!("0x00")),
        "eth_getBlockByNumber" => Ok(chain.header(&params[0])),
        "eth_call" => Ok(chain.count(params)),
        "eth_getLogs" => chain.logs(&params[0]).await,
        other => panic!("{other}"),
    };
    let (status, key, value) =
        outcome.map_or_else(|(status, error)| (status, "error", error), |ok| (200, "result", ok));
    (StatusCode::from_u16(status).unwrap(), Json(json!({"jsonrpc": "2.0", "id": request["id"], key: value})))
}
