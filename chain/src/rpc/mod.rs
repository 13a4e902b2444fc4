//! One JSON-RPC endpoint. Whatever it writes is quoted through [`Secrets`] before it reaches an error.

mod canonical;
mod refusal;
mod secrets;
mod transport;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use alloy_json_rpc::{Id, Request, ResponsePayload, RpcError, RpcRecv, RpcSend};
use alloy_primitives::{Address, B256, Bytes, U64};
use alloy_rpc_client::RpcClient;
use alloy_sol_types::SolCall;
use alloy_transport::{TransportError, TransportErrorKind};
use quorate_rules::blocks::Block;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;
use url::Url;

pub use self::secrets::Secrets;
use self::transport::Transport;
use crate::follower::blocking;
use crate::http::{self, HttpError};
use crate::{ChainError, Refusal};

const TIMEOUT: Duration = Duration::from_secs(15);
const RATE_LIMIT_PAUSES_MILLIS: [u64; 4] = [250, 500, 1000, 2000];
/// Far above any chain's block number and time, and low enough that no sum of them overflows.
const MAX_NUMBER_OR_TIME: u64 = 1 << 40;

#[derive(Clone)]
pub struct Rpc {
    client: RpcClient,
    transport: Transport,
    origin: Arc<str>,
    secrets: Arc<Secrets>,
    rate_limits: Arc<AtomicU64>,
    turns: Arc<Semaphore>,
}

/// A block and its link to the one before.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Header {
    pub block: Block,
    pub parent_hash: B256,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeaderReply {
    number: U64,
    hash: B256,
    timestamp: U64,
    parent_hash: B256,
}

impl Rpc {
    pub fn new(url: &Url) -> Result<Self, ChainError> {
        Self::with_timeout(url, TIMEOUT)
    }

    pub fn with_timeout(url: &Url, timeout: Duration) -> Result<Self, ChainError> {
        let origin = http::origin(url);
        let transport =
            Transport::new(url, timeout).map_err(|cause| ChainError::Http { endpoint: origin.clone(), cause })?;
        Ok(Self {
            client: transport.clone().into_client(),
            transport,
            origin: origin.into(),
            secrets: Secrets::of(url).into(),
            rate_limits: Arc::default(),
            turns: Semaphore::new(Semaphore::MAX_PERMITS).into(),
        })
    }

    /// The same endpoint. Of the requests through the result and its clones, all but `requests` wait.
    pub(crate) fn at_most_at_once(&self, requests: usize) -> Self {
        Self { turns: Semaphore::new(requests).into(), ..self.clone() }
    }

    /// How many replies have spoken of a rate limit.
    pub(crate) fn rate_limits(&self) -> u64 {
        self.rate_limits.load(Ordering::Relaxed)
    }

    /// Sends one request, and again after a pause while it is rate limited.
    pub async fn request<P: RpcSend, R: RpcRecv>(&self, method: &'static str, params: P) -> Result<R, ChainError> {
        self.patiently(method, || self.client.request(method, params.clone())).await
    }

    /// The same for a reply of megabytes, which is parsed in one pass and off the threads that serve sockets.
    pub(crate) async fn request_bulk<R: DeserializeOwned + Send + 'static>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<R, ChainError> {
        let request = Request::new(method, Id::Number(0), params);
        let attempt = || async {
            let body = self.transport.post(&request).await?;
            match blocking(move || transport::parse(&body)).await?.payload {
                ResponsePayload::Success(result) => Ok(result),
                ResponsePayload::Failure(error) => Err(RpcError::ErrorResp(error)),
            }
        };
        self.patiently(method, attempt).await
    }

    async fn patiently<R, F>(&self, method: &'static str, attempt: impl Fn() -> F) -> Result<R, ChainError>
    where
        F: Future<Output = Result<R, TransportError>>,
    {
        let (_turn, mut pauses) = (self.turns.acquire().await, RATE_LIMIT_PAUSES_MILLIS.into_iter());
        loop {
            // alloy traces replies verbatim, and a reply may echo the key.
            let reply = attempt().with_subscriber(Dispatch::none()).await;
            match (reply.map_err(|error| self.explain(method, error)), pauses.next()) {
                (Err(ChainError::Refused { kind: Refusal::RateLimited, .. }), Some(pause)) => {
                    self.rate_limits.fetch_add(1, Ordering::Relaxed);
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                }
                (result, _) => return result,
            }
        }
    }

    pub async fn head(&self) -> Result<Block, ChainError> {
        Ok(self.head_header().await?.block)
    }

    pub async fn finalized(&self) -> Result<Block, ChainError> {
        let header = self.header_by_tag(json!("finalized")).await?;
        Ok(header.ok_or_else(|| self.malformed("it knows no finalized block"))?.block)
    }

    /// The canonical block at `number`, if the endpoint has one.
    pub async fn block(&self, number: u64) -> Result<Option<Block>, ChainError> {
        Ok(self.header(number).await?.map(|header| header.block))
    }

    pub async fn chain_id(&self) -> Result<u64, ChainError> {
        Ok(self.request::<_, U64>("eth_chainId", json!([])).await?.to())
    }

    pub async fn require_chain(&self, expected: u64) -> Result<(), ChainError> {
        match self.chain_id().await? {
            served if served == expected => Ok(()),
            served => Err(ChainError::WrongChain { endpoint: self.origin(), expected, served }),
        }
    }

    /// Calls a view at the head.
    pub async fn call<C: SolCall>(&self, to: Address, call: &C) -> Result<C::Return, ChainError> {
        self.call_at(to, call, json!("latest")).await
    }

    pub(crate) async fn call_at<C: SolCall>(
        &self,
        to: Address,
        call: &C,
        block: Value,
    ) -> Result<C::Return, ChainError> {
        C::abi_decode_returns_validate(&self.call_for_bytes(to, call, block).await?)
            .map_err(|error| self.malformed(format_args!("the result of {}: {error}", C::SIGNATURE)))
    }

    pub(crate) async fn call_for_bytes(
        &self,
        to: Address,
        call: &impl SolCall,
        block: Value,
    ) -> Result<Bytes, ChainError> {
        self.request("eth_call", (json!({"to": to, "data": Bytes::from(call.abi_encode())}), block)).await
    }

    pub(crate) async fn head_header(&self) -> Result<Header, ChainError> {
        self.header_by_tag(json!("latest")).await?.ok_or_else(|| self.malformed("the latest block is null"))
    }

    pub(crate) async fn header(&self, number: u64) -> Result<Option<Header>, ChainError> {
        match self.header_by_tag(json!(U64::from(number))).await? {
            Some(Header { block, .. }) if block.number != number => {
                Err(self.malformed(format_args!("block {} in place of block {number}", block.number)))
            }
            header => Ok(header),
        }
    }

    async fn header_by_tag(&self, tag: Value) -> Result<Option<Header>, ChainError> {
        let reply: Option<HeaderReply> = self.request("eth_getBlockByNumber", (tag, false)).await?;
        let Some(HeaderReply { number, hash, timestamp, parent_hash }) = reply else { return Ok(None) };
        if number.max(timestamp) > MAX_NUMBER_OR_TIME {
            return Err(self.malformed(format_args!("no chain has a block {number} at time {timestamp}")));
        }
        Ok(Some(Header { block: Block { number: number.to(), hash, timestamp: timestamp.to() }, parent_hash }))
    }

    pub(crate) fn origin(&self) -> String {
        self.origin.to_string()
    }

    pub(crate) fn malformed(&self, reason: impl fmt::Display) -> ChainError {
        ChainError::Malformed { endpoint: self.origin(), reason: self.secrets.quote(&reason.to_string()) }
    }

    fn explain(&self, method: &'static str, error: TransportError) -> ChainError {
        let refused = |code: i64, message: String| ChainError::Refused {
            endpoint: self.origin(),
            method,
            kind: refusal::classify(code, &message),
            message: self.secrets.quote(&message),
        };
        match error {
            RpcError::ErrorResp(payload) => refused(payload.code, payload.to_string()),
            RpcError::Transport(TransportErrorKind::HttpError(reply)) => {
                refused(reply.status.into(), format!("HTTP {}: {}", reply.status, reply.body))
            }
            RpcError::Transport(TransportErrorKind::Custom(cause)) => match cause.downcast::<HttpError>() {
                Ok(cause) => ChainError::Http { endpoint: self.origin(), cause: *cause },
                Err(other) => self.malformed(format_args!("{method}: {other}")),
            },
            RpcError::DeserError { err, .. } => self.malformed(format_args!("{method}: {err}")),
            other => self.malformed(format_args!("{method}: {other}")),
        }
    }
}

impl fmt::Debug for Rpc {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Rpc").field(&self.origin).finish()
    }
}
