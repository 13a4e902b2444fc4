//! HTTP with bounds: every request times out, every body has a limit, and no error shows a URL, which may hold a key.

use std::error::Error;
use std::time::Duration;

use alloy_primitives::bytes::{Bytes, BytesMut};
use reqwest::{Client, Response, redirect};
use url::{Host, Url};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HttpError {
    #[error("the URL must start with http:// or https://")]
    Scheme,
    #[error("timed out")]
    TimedOut,
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("the reply is over the limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error("{0}")]
    Failed(String),
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &dyn Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        // A connection that timed out was never made, which says more than that it took too long.
        if error.is_connect() {
            Self::Connect(cause.to_string())
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Failed(cause.to_string())
        }
    }
}

/// A client for the server at `url`. `timeout` covers a whole request, its reply's body included.
pub fn client(url: &Url, timeout: Duration) -> Result<Client, HttpError> {
    // This fails only when a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is the provider that we build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().timeout(timeout).connect_timeout(timeout / 2).redirect(redirect::Policy::none());
    let builder = match url.scheme() {
        "https" => builder,
        // Plain HTTP must work on a machine that has no root certificates.
        "http" => builder.tls_certs_only([]),
        _ => return Err(HttpError::Scheme),
    };
    Ok(if is_loopback(url) { builder.no_proxy() } else { builder }.build()?)
}

/// Reads a body, and gives up as soon as it is known to be over `limit` bytes.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Bytes, HttpError> {
    let announced = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    if announced > limit {
        return Err(HttpError::TooLarge { limit });
    }
    let mut body = BytesMut::with_capacity(announced);
    while let Some(chunk) = response.chunk().await? {
        if chunk.len() > limit - body.len() {
            return Err(HttpError::TooLarge { limit });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

/// The part of a URL that is safe to show: its scheme, host and port.
pub fn origin(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", url.scheme(), url.host_str().unwrap_or_default())
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
