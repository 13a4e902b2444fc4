//! A loopback endpoint that asks anvil, and lets a test change the reply.

use std::time::Duration;

use alloy_primitives::U64;
use axum::{Json, Router};
use quorate_chain::http;
use serde_json::Value;
use tokio::net::TcpListener;
use url::Url;

pub const API_KEY: &str = "s3cr3t-api-key-0123456789";

/// `tamper` takes the call and the reply, and says how long to hold the reply back. It serves until the test ends.
pub async fn start(
    anvil: &Url,
    tamper: impl Fn(&Value, &mut Value) -> Duration + Clone + Send + Sync + 'static,
) -> Url {
    let (client, anvil) = (http::client(anvil, Duration::from_secs(30)).unwrap(), anvil.clone());
    let answer = move |Json(call): Json<Value>| async move {
        let mut reply: Value = client.post(anvil).json(&call).send().await.unwrap().json().await.unwrap();
        tokio::time::sleep(tamper(&call, &mut reply)).await;
        Json(reply)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v2/{API_KEY}?key={API_KEY}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, Router::new().fallback(answer)).await.unwrap() });
    url.parse().unwrap()
}

/// `eth_getLogs` quietly leaves out the blocks that `is_hidden` picks.
pub async fn hiding(anvil: &Url, is_hidden: impl Fn(u64) -> bool + Clone + Send + Sync + 'static) -> Url {
    let hide = move |call: &Value, reply: &mut Value| {
        if let Some(logs) = reply["result"].as_array_mut().filter(|_| call["method"] == "eth_getLogs") {
            logs.retain(|log| !is_hidden(number(&log["blockNumber"]).unwrap()));
        }
        Duration::ZERO
    };
    start(anvil, hide).await
}

pub fn number(quantity: &Value) -> Option<u64> {
    serde_json::from_value::<U64>(quantity.clone()).ok().map(|number| number.to())
}
