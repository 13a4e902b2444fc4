//! JSON over HTTP, to a Hub or to the testnet's own processes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use quorate_chain::http::{self, HttpError};
use reqwest::{RequestBuilder, StatusCode, Upgraded, header::HeaderMap};
use serde::{Serialize, de::DeserializeOwned};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::client::generate_key, protocol::Role},
};

#[derive(Clone)]
pub struct Api {
    client: reqwest::Client,
    pub url: String,
}

impl Api {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self { client: http::client(&url.parse()?, Duration::from_secs(10))?, url: url.into() })
    }

    /// The status and the body, whatever they are.
    pub async fn raw(&self, path: &str) -> Result<(u16, String)> {
        send(self.client.get(format!("{}{path}", self.url))).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        decode(self.raw(path).await).with_context(|| format!("GET {}{path}", self.url))
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.post_bytes(path, serde_json::to_vec(body)?).await
    }

    pub async fn post_bytes<T: DeserializeOwned>(&self, path: &str, body: Vec<u8>) -> Result<T> {
        self.post_with(path, HeaderMap::new(), body).await
    }

    pub async fn post_with<T: DeserializeOwned>(&self, path: &str, headers: HeaderMap, body: Vec<u8>) -> Result<T> {
        let url = format!("{}{path}", self.url);
        let request = self.client.post(&url).header("content-type", "application/json").headers(headers).body(body);
        decode(send(request).await).with_context(|| format!("POST {url}"))
    }

    /// Opened by the HTTP client, so that it reaches whatever that does, through TLS or a proxy.
    pub async fn websocket(&self, path: &str) -> Result<WebSocketStream<Upgraded>> {
        let request = self
            .client
            .get(format!("{}{path}", self.url))
            .header("connection", "upgrade")
            .header("upgrade", "websocket");
        let request = request.header("sec-websocket-version", "13").header("sec-websocket-key", generate_key());
        let response = request.send().await.map_err(HttpError::from)?;
        ensure!(
            response.status() == StatusCode::SWITCHING_PROTOCOLS,
            "{}{path} answered {}",
            self.url,
            response.status()
        );
        Ok(WebSocketStream::from_raw_socket(response.upgrade().await.map_err(HttpError::from)?, Role::Client, None)
            .await)
    }
}

async fn send(request: RequestBuilder) -> Result<(u16, String)> {
    let response = request.send().await.map_err(HttpError::from)?;
    Ok((response.status().as_u16(), response.text().await.map_err(HttpError::from)?))
}

fn decode<T: DeserializeOwned>(reply: Result<(u16, String)>) -> Result<T> {
    let (status, body) = reply?;
    ensure!((200..300).contains(&status), "{status} {body}");
    Ok(serde_json::from_str(&body)?)
}

/// Tries until it succeeds, and gives the last error if `patience` runs out first.
pub async fn eventually<T>(patience: Duration, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) if started.elapsed() > patience => bail!("still, after {} s: {error:#}", patience.as_secs()),
            Err(_) => tokio::time::sleep(Duration::from_millis(25)).await,
        }
    }
}
