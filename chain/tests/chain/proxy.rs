//! A loopback endpoint that asks anvil, and lets a test tamper with the answer.

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::U64;
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Json, Router};
use parking_lot::Mutex;
use quorate_chain::{Follower, MemoryEvents, http};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use url::Url;

use crate::anvil::Anvil;

#[derive(Debug, Clone)]
pub struct Call {
    pub method: String,
    pub params: Value,
}

impl Call {
    /// The first and last block, if this asks for logs.
    pub fn log_range(&self) -> Option<(u64, u64)> {
        let bound = |name: &str| serde_json::from_value::<U64>(self.params[0][name].clone()).ok().map(|n| n.to());
        bound("fromBlock").zip(bound("toBlock"))
    }

    pub fn asks_for_head(&self) -> bool {
        self.method == "eth_getBlockByNumber" && self.params[0] == "latest"
    }
}

pub enum Reply {
    Result(Value),
    /// An HTTP status and a JSON-RPC error object.
    Error(u16, Value),
    Raw(u16, String),
    Hang,
}

type Fault = Box<dyn FnMut(&Call, Value) -> Reply + Send>;

struct Shared {
    anvil: Url,
    client: reqwest::Client,
    fault: Mutex<Fault>,
    calls: Mutex<Vec<Call>>,
}

pub struct Proxy {
    pub url: Url,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

impl Proxy {
    pub async fn start(anvil: &Anvil) -> Self {
        let shared = Arc::new(Shared {
            anvil: anvil.url.clone(),
            client: http::client(&anvil.url, Duration::from_secs(30)).unwrap(),
            fault: Mutex::new(Box::new(|_, result| Reply::Result(result))),
            calls: Mutex::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        let app = Router::new().fallback(answer).with_state(shared.clone());
        Self { url, shared, server: tokio::spawn(async { axum::serve(listener, app).await.unwrap() }) }
    }

    /// `fault` gets each call with anvil's result, which is null if anvil refused.
    pub fn inject(&self, fault: impl FnMut(&Call, Value) -> Reply + Send + 'static) {
        *self.shared.fault.lock() = Box::new(fault);
    }

    pub fn edit_logs(&self, mut edit: impl FnMut(&mut Vec<Value>) + Send + 'static) {
        self.inject(move |call, mut result| {
            if let Some(logs) = call.log_range().and(result.as_array_mut()) {
                edit(logs);
            }
            Reply::Result(result)
        });
    }

    /// From `eth_getLogs` only: receipts keep them.
    pub fn drop_logs(&self, mut is_lost: impl FnMut(&Value) -> bool + Send + 'static) {
        self.edit_logs(move |logs| logs.retain(|log| !is_lost(log)));
    }

    /// Refuses every call of this method with HTTP 503.
    pub fn refuse(&self, method: &'static str) {
        self.inject(
            move |call, result| {
                if call.method == method { Reply::Raw(503, "down".into()) } else { Reply::Result(result) }
            },
        );
    }

    pub fn heal(&self) {
        self.inject(|_, result| Reply::Result(result));
    }

    /// The calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.shared.calls.lock())
    }

    pub fn take_log_ranges(&self) -> Vec<(u64, u64)> {
        self.take_calls().iter().filter_map(Call::log_range).collect()
    }

    pub fn follower(&self, anvil: &Anvil) -> Follower {
        anvil.follower_via(&self.url, Arc::new(MemoryEvents::default()))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn answer(State(shared): State<Arc<Shared>>, Json(request): Json<Value>) -> (StatusCode, String) {
    let call = Call { method: request["method"].as_str().unwrap().to_owned(), params: request["params"].clone() };
    shared.calls.lock().push(call.clone());
    let upstream = shared.client.post(shared.anvil.clone()).json(&request).send().await.unwrap();
    let upstream: Value = upstream.json().await.unwrap();
    let reply = (shared.fault.lock())(&call, upstream.get("result").cloned().unwrap_or_default());
    let (status, body) = match reply {
        Reply::Result(Value::Null) if upstream.get("error").is_some() => (200, upstream.to_string()),
        Reply::Result(result) => (200, json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string()),
        Reply::Error(status, error) => {
            (status, json!({"jsonrpc": "2.0", "id": request["id"], "error": error}).to_string())
        }
        Reply::Raw(status, body) => (status, body),
        Reply::Hang => std::future::pending().await,
    };
    (StatusCode::from_u16(status).unwrap(), body)
}
