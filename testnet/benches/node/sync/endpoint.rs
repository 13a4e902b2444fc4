//! A loopback endpoint with a million Staking events, 50 ms of latency and a cap of 10,000 logs.
//!
//! Every log is rendered ahead, so that serving takes little of the cores that it shares with the client.

use std::{convert::Infallible, io::Write, sync::Arc, time::Duration};

use alloy_primitives::{Address, B256, LogData, U64, U256};
use alloy_sol_types::SolEvent;
use anyhow::Result;
use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::header::CONTENT_LENGTH,
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use bytes::Bytes;
use quorate_chain::{Deployment, contracts::Staking};
use rand::{RngExt, rngs::StdRng};
use serde_json::{Value, json};

pub const EVENTS: usize = 1_000_000;
pub const DEPLOYMENT: Deployment = Deployment {
    chain_id: 31337,
    staking: Address::repeat_byte(1),
    project_registry: Address::repeat_byte(2),
    first_block: 0,
};
const MAX_LOGS: usize = 10_000;
const LATENCY: Duration = Duration::from_millis(50);
const SUBSCRIPTIONS: usize = 65_536;
/// The chain is busier on some days than on others.
const BLOCKS_IN_A_DAY: u64 = 7200;

pub struct Chain {
    /// All logs, each followed by a comma.
    logs: Bytes,
    /// Where each log starts, and where the last ends.
    offsets: Vec<usize>,
    blocks: Vec<u64>,
    pub head: u64,
    /// Of all subscriptions at the head.
    pub collateral: U256,
}

impl Chain {
    pub fn new(rng: &mut StdRng) -> Result<Self> {
        let mut bonds: Vec<_> = (0..SUBSCRIPTIONS).map(|_| (B256::new(rng.random()), U256::ZERO)).collect();
        let (mut logs, mut offsets, mut blocks) = (Vec::new(), vec![0], Vec::new());
        let (mut block, mut most_in_a_block) = (0, 0);
        while blocks.len() < EVENTS {
            if block % BLOCKS_IN_A_DAY == 0 {
                most_in_a_block = rng.random_range(2..=12);
            }
            for index in 0..rng.random_range(0..=most_in_a_block).min(EVENTS - blocks.len()) {
                let log = next_log(rng, blocks.len() as u64, &mut bonds);
                let log = json!({
                    "address": DEPLOYMENT.staking, "topics": log.topics(), "data": log.data, "removed": false,
                    "blockNumber": U64::from(block), "blockHash": hash(block), "blockTimestamp": U64::from(12 * block),
                    "transactionHash": B256::new(rng.random()), "transactionIndex": U64::from(index),
                    "logIndex": U64::from(index),
                });
                write!(logs, "{log},")?;
                offsets.push(logs.len());
                blocks.push(block);
            }
            block += 1;
        }
        Ok(Self { logs: logs.into(), offsets, blocks, head: block, collateral: bonds.iter().map(|bond| bond.1).sum() })
    }

    /// The last block of each range, in the fewest ranges that the cap allows.
    pub fn widest_ranges(&self) -> Vec<u64> {
        let end_from = |first| self.blocks.get(self.count_before(first) + MAX_LOGS).map_or(self.head, |over| over - 1);
        std::iter::successors(Some(end_from(0)), |&last| (last < self.head).then(|| end_from(last + 1))).collect()
    }

    /// Gives its URL.
    pub async fn serve(self: Arc<Self>) -> Result<String> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(self)).into_future());
        Ok(url)
    }

    fn count_before(&self, block: u64) -> usize {
        self.blocks.partition_point(|&held| held < block)
    }

    fn logs(&self, id: &Value, filter: &Value) -> Response {
        let bound = |name: &str| number(&filter[name]).unwrap_or(self.head);
        let (first, end) = (self.count_before(bound("fromBlock")), self.count_before(bound("toBlock") + 1));
        if end - first > MAX_LOGS {
            let error = json!({"code": -32005, "message": "query returned more than 10000 results"});
            return Json(json!({"jsonrpc": "2.0", "id": id, "error": error})).into_response();
        }
        let logs = self.logs.slice(self.offsets[first]..self.offsets[end] - usize::from(end > first));
        let parts = [format!(r#"{{"jsonrpc":"2.0","id":{id},"result":["#).into(), logs, Bytes::from("]}")];
        let length = parts.iter().map(Bytes::len).sum::<usize>();
        let body = Body::from_stream(futures::stream::iter(parts.map(Ok::<_, Infallible>)));
        ([(CONTENT_LENGTH, length)], body).into_response()
    }
}

async fn answer(State(chain): State<Arc<Chain>>, Json(request): Json<Value>) -> Response {
    tokio::time::sleep(LATENCY).await;
    let argument = &request["params"][0];
    let result = match request["method"].as_str() {
        Some("eth_getLogs") => return chain.logs(&request["id"], argument),
        Some("eth_chainId") => json!(U64::from(DEPLOYMENT.chain_id)),
        Some("eth_getCode") => json!("0x00"),
        Some("eth_call") => {
            json!(B256::from(U256::from(if argument["to"] == json!(DEPLOYMENT.staking) { EVENTS } else { 0 })))
        }
        _ => {
            let at = number(argument).unwrap_or(chain.head);
            let (number, timestamp) = (U64::from(at), U64::from(12 * at));
            json!({"number": number, "hash": hash(at), "parentHash": hash(at.wrapping_sub(1)), "timestamp": timestamp})
        }
    };
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
}

fn number(value: &Value) -> Option<u64> {
    serde_json::from_value::<U64>(value.clone()).ok().map(|number| number.to())
}

fn hash(block: u64) -> B256 {
    alloy_primitives::keccak256(block.to_be_bytes())
}

/// Seven in ten are bonds, which are the largest of Staking's logs.
fn next_log(rng: &mut StdRng, seq: u64, bonds: &mut [(B256, U256)]) -> LogData {
    let (id, held) = &mut bonds[rng.random_range(0..SUBSCRIPTIONS)];
    if !held.is_zero() && rng.random_ratio(3, 10) {
        return Staking::PayoutSet { seq, subscriptionId: *id, payout: Address::new(rng.random()) }.encode_log_data();
    }
    let (amount, owner) = (U256::from(rng.random_range(1..u64::MAX)), Address::from_word(*id));
    *held += amount;
    Staking::Bonded { seq, subscriptionId: *id, projectId: hash(0), owner, nodeKey: !*id, amount, collateral: *held }
        .encode_log_data()
}
