//! Carries JSON-RPC over the bounded HTTP client. alloy's own transport has no limit on a reply's size.

use std::sync::Arc;
use std::time::Duration;

use alloy_json_rpc::{RequestPacket, Response, ResponsePacket};
use alloy_primitives::bytes::Bytes;
use alloy_rpc_client::RpcClient;
use alloy_transport::{TransportError, TransportErrorKind, TransportFut};
use serde::Serialize;
use serde::de::{DeserializeOwned, Error};
use url::Url;

use crate::http::{self, HttpError};

/// Holds 10,000 logs, the usual cap of providers, with room to spare.
const MAX_REPLY_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(super) struct Transport {
    client: reqwest::Client,
    url: Arc<Url>,
}

impl Transport {
    pub fn new(url: &Url, timeout: Duration) -> Result<Self, HttpError> {
        Ok(Self { client: http::client(url, timeout)?, url: url.clone().into() })
    }

    pub fn into_client(self) -> RpcClient {
        let service = tower::service_fn(move |packet: RequestPacket| -> TransportFut<'static> {
            let transport = self.clone();
            Box::pin(async move { Ok(ResponsePacket::Single(parse(&transport.post(&packet).await?)?)) })
        });
        RpcClient::new(service, false)
    }

    pub async fn post(&self, request: &impl Serialize) -> Result<Bytes, TransportError> {
        let response = self.client.post(Url::clone(&self.url)).json(request).send().await;
        let response = response.map_err(|error| TransportErrorKind::custom(HttpError::from(error)))?;
        let status = response.status();
        let body = http::read_body(response, MAX_REPLY_BYTES).await.map_err(TransportErrorKind::custom)?;
        if !status.is_success() {
            return Err(TransportErrorKind::http_error(status.as_u16(), String::from_utf8_lossy(&body).into_owned()));
        }
        Ok(body)
    }
}

pub(super) fn parse<R: DeserializeOwned>(body: &[u8]) -> Result<Response<R>, TransportError> {
    // One check of the whole text is quicker than one for each string in it.
    let parsed = str::from_utf8(body).map_err(serde_json::Error::custom).and_then(serde_json::from_str);
    parsed.map_err(|err| TransportError::DeserError { err, text: String::new() })
}
