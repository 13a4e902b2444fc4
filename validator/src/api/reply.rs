//! Replies and errors in Necter's form.

use axum::{
    Router,
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use quorate_rules::necter::{Code, Invalid};
use quorate_storage::StoreError;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::records;

pub type Reply<T = Value> = Result<Json<T>, ApiError>;

pub struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json; charset=utf-8")], records::json(&self.0)).into_response()
    }
}

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    code: Value,
    message: String,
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

    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let request_id = format!("{:016x}", rand::random::<u64>());
        (self.status, Json(json!({"error": self.code, "message": self.message, "request_id": request_id})))
            .into_response()
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        // The cause may name a path on this machine, so it goes to the log alone.
        tracing::warn!("an API request failed: {error:#}");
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

/// As axum's, but refusing in Necter's form.
pub struct Path<T>(pub T);

/// As axum's, but refusing in Necter's form.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        axum::extract::Path::from_request_parts(parts, state)
            .await
            .map(|path| Self(path.0))
            .map_err(ApiError::bad_request)
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        axum::extract::Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(ApiError::bad_request)
    }
}

pub fn with_json_errors<S: Clone + Send + Sync + 'static>(router: Router<S>) -> Router<S> {
    router.fallback(async || ApiError::not_found("route")).method_not_allowed_fallback(async || {
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "bad_request", "the route does not take this method")
    })
}
