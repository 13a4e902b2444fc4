//! Replies and errors in Necter's form.

use std::{sync::LazyLock, time::Instant};

use axum::{
    Router,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use quorate_limits::{Allowance, Rate};
use quorate_rules::necter::{Code, Invalid};
use quorate_storage::StoreError;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::records;

pub type Reply<T = Value> = Result<Json<T>, ApiError>;

pub(super) const JSON: &str = "application/json; charset=utf-8";
/// So that no flood of requests fills the disk.
const LOGGED_FAILURES: Rate = Rate { per_second: 1, burst: 20 };

pub struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, JSON)], records::json(&self.0)).into_response()
    }
}

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    code: Value,
    message: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub(super) struct ErrorBody {
    /// The one field that is stable.
    #[schemars(with = "String")]
    error: Value,
    message: String,
    request_id: String,
}

impl ApiError {
    pub fn new(status: StatusCode, code: impl Serialize, message: impl ToString) -> Self {
        Self { status, code: json!(code), message: message.to_string() }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("no such {what}"))
    }

    pub fn too_early(message: &str) -> Self {
        Self::new(StatusCode::TOO_EARLY, "not_attested", message)
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let request_id = format!("{:016x}", rand::random::<u64>());
        (self.status, Json(ErrorBody { error: self.code, message: self.message, request_id })).into_response()
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        static LOGGED: LazyLock<Mutex<Allowance>> = LazyLock::new(Mutex::default);
        // The cause may name a path on this machine, so it goes to the log alone.
        if LOGGED.lock().spend(Instant::now(), LOGGED_FAILURES, 1) {
            tracing::warn!("an API request failed: {error:#}");
        }
        Self::unavailable("this cannot be served just now; the log has the cause")
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl From<Invalid> for ApiError {
    fn from(Invalid { code, reason }: Invalid) -> Self {
        match code {
            Code::InvalidJson => Self::bad_request(reason),
            Code::BadSignature => Self::new(StatusCode::UNAUTHORIZED, code, reason),
            _ => Self::new(StatusCode::UNPROCESSABLE_ENTITY, code, reason),
        }
    }
}

/// Does a request's reading off the threads that serve sockets. Few run at once, so that no flood of requests takes
/// the cores or the blocking threads from the duties.
pub(super) async fn reading<T>(read: impl FnOnce() -> T) -> T {
    static READERS: Semaphore = Semaphore::const_new(2);
    let _turn = READERS.acquire().await;
    tokio::task::block_in_place(read)
}

pub fn found<T>(what: &str, value: Option<T>) -> Result<T, ApiError> {
    value.ok_or_else(|| ApiError::not_found(what))
}

pub fn with_json_errors<S: Clone + Send + Sync + 'static>(router: Router<S>) -> Router<S> {
    router.fallback(async || ApiError::not_found("route")).method_not_allowed_fallback(async || {
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "bad_request", "the route does not take this method")
    })
}
