//! Carries JSON-RPC over the bounded HTTP client. alloy's own transport has no limit on a reply's size.

use std::time::Duration;

use alloy_json_rpc::{RequestPacket, Response, ResponsePacket};
use alloy_rpc_client::RpcClient;
use alloy_transport::{TransportError, TransportErrorKind, TransportFut};
use url::Url;

use crate::http::{self, HttpError};

/// Holds 10,000 logs, the usual cap of providers, with room to spare.
const MAX_REPLY_BYTES: usize = 16 << 20;

pub(super) fn connect(url: &Url, timeout: Duration) -> Result<RpcClient, HttpError> {
    let client = http::client(url, timeout)?;
    let url = url.clone();
    let transport = tower::service_fn(move |packet: RequestPacket| -> TransportFut<'static> {
        Box::pin(exchange(client.post(url.clone()).json(&packet)))
    });
    Ok(RpcClient::new(transport, false))
}

async fn exchange(request: reqwest::RequestBuilder) -> Result<ResponsePacket, TransportError> {
    let response = request.send().await.map_err(|error| TransportErrorKind::custom(HttpError::from(error)))?;
    let status = response.status();
    let body = http::read_body(response, MAX_REPLY_BYTES).await.map_err(TransportErrorKind::custom)?;
    if !status.is_success() {
        return Err(TransportErrorKind::http_error(status.as_u16(), String::from_utf8_lossy(&body).into_owned()));
    }
    match serde_json::from_slice::<Response>(&body) {
        Ok(response) => Ok(ResponsePacket::Single(response)),
        Err(err) => Err(TransportError::DeserError { err, text: String::new() }),
    }
}
