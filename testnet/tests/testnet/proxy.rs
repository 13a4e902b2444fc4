//! Stands between a validator and the testnet's Hub or endpoint, to inject faults.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use parking_lot::Mutex;

#[derive(Clone, Copy)]
pub enum Treatment {
    Pass,
    Status(u16),
    /// Changes one byte in the middle of a successful reply.
    Corrupt,
    Replace(&'static str),
}

type Rule = fn(path: &str, is_post: bool) -> Treatment;

pub struct Proxy {
    pub url: String,
    rule: Arc<Mutex<Rule>>,
    /// Replies by path, in place of the target's.
    pub forged: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Proxy {
    pub async fn to(target: &str) -> Self {
        let rule: Arc<Mutex<Rule>> = Arc::new(Mutex::new(|_, _| Treatment::Pass));
        let client = quorate_chain::http::client(&target.parse().unwrap(), Duration::from_secs(60)).unwrap();
        let (target, current) = (target.to_string(), rule.clone());
        let forged: Arc<Mutex<HashMap<String, Vec<u8>>>> = Arc::default();
        let replies = forged.clone();
        let forward = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            if let Some(reply) = replies.lock().get(uri.path()) {
                return (StatusCode::OK, reply.clone());
            }
            let treatment = || current.lock()(uri.path(), method == Method::POST);
            if let Treatment::Status(status) = treatment() {
                return (StatusCode::from_u16(status).unwrap(), Vec::new());
            }
            let Ok(response) =
                client.request(method.clone(), format!("{target}{uri}")).headers(headers).body(body).send().await
            else {
                return (StatusCode::BAD_GATEWAY, Vec::new());
            };
            let (status, mut body) = (response.status(), response.bytes().await.unwrap_or_default().to_vec());
            let middle = body.len() / 2;
            match treatment() {
                Treatment::Corrupt if status.is_success() => body[middle] ^= 1,
                Treatment::Replace(text) => body = text.into(),
                _ => {}
            }
            (status, body)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(forward)).into_future());
        Self { url, rule, forged }
    }

    pub fn treat(&self, rule: Rule) {
        *self.rule.lock() = rule;
    }
}
