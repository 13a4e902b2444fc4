//! The testnet's endpoint behind a URL that holds a key, with a fault that a test can change.

use std::sync::Arc;

use alloy_primitives::U64;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    endpoint::{SECRET, edited},
    harness::Net,
};

#[derive(Clone)]
pub enum Fault {
    None,
    /// Refuses everything, and repeats the key.
    Echo,
    OtherChain,
    NoLogs,
    PrunedLogs,
    /// Answers for this tag with this block.
    Pinned(&'static str, Value),
}

pub struct Provider {
    pub url: String,
    fault: Arc<Mutex<Fault>>,
}

impl Provider {
    pub async fn start(net: &Net) -> Self {
        let fault = Arc::new(Mutex::new(Fault::None));
        let current = fault.clone();
        Self { url: edited(net, move |request, reply| current.lock().apply(request, reply)).await, fault }
    }

    pub fn set(&self, fault: Fault) {
        *self.fault.lock() = fault;
    }

    /// Makes `tag` stay at the block that is this deep now.
    pub async fn pin(&self, net: &Net, tag: &'static str, depth: u64) {
        let rpc = net.chain.rpc();
        let number = U64::from(rpc.head().await.unwrap().number - depth);
        self.set(Fault::Pinned(tag, rpc.request("eth_getBlockByNumber", (number, false)).await.unwrap()));
    }
}

impl Fault {
    fn apply(&self, request: &Value, reply: &mut Value) {
        let refusal = |code: i64, message: &str| json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": message}});
        match (self, request["method"].as_str().unwrap()) {
            (Self::Echo, _) => *reply = refusal(-32000, &format!("the key {SECRET} is not known")),
            (Self::OtherChain, "eth_chainId") => reply["result"] = json!("0x5"),
            (Self::NoLogs, "eth_getLogs") => reply["result"] = json!([]),
            (Self::PrunedLogs, "eth_getLogs") => *reply = refusal(4444, "pruned history unavailable"),
            (Self::Pinned(tag, block), "eth_getBlockByNumber") if request["params"][0] == *tag => {
                reply["result"] = block.clone();
            }
            _ => {}
        }
    }
}
