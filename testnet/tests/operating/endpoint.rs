//! Servers on loopback that are wrong in one way. Their URLs hold a key.

use axum::{Json, Router};
use quorate_testnet::client::Api;
use serde_json::{Value, json};

use crate::harness::Net;

pub const SECRET: &str = "canary";

/// The testnet's endpoint, with each reply passed through `edit` along with its request.
pub async fn edited(net: &Net, edit: impl Fn(&Value, &mut Value) + Clone + Send + Sync + 'static) -> String {
    let chain = Api::new(&net.description.chain_rpc).unwrap();
    let forward = move |Json(request): Json<Value>| async move {
        let mut reply: Value = chain.post("/", &request).await.unwrap();
        edit(&request, &mut reply);
        Json(reply)
    };
    serve(Router::new().fallback(forward)).await
}

/// One that says that it is chain 5, where time follows the clock, and that its head is `age` seconds old.
pub async fn public_chain(net: &Net, age: i64) -> String {
    let time = quorate::process::unix_time().saturating_add_signed(-age);
    edited(net, move |request, reply| match (request["method"].as_str(), request["params"][0].as_str()) {
        (Some("eth_chainId"), _) => reply["result"] = json!("0x5"),
        (_, Some("latest")) => reply["result"]["timestamp"] = json!(format!("{time:#x}")),
        _ => {}
    })
    .await
}

pub fn on_public_chain(network: &mut Value) {
    (network["chain_id"], network["interfold"]["chain_id"]) = (json!(5), json!(5));
}

pub async fn serve(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://user:{SECRET}@{}/{SECRET}?key={SECRET}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}
