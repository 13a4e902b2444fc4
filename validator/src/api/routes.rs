//! The one way to declare a route. It gives axum the handler, and the OpenAPI document the handler's types.

use axum::{
    Router,
    handler::Handler,
    http::{HeaderName, Method, StatusCode, header},
    routing::get,
};
use bytes::Bytes;
use tower_http::cors::{AllowHeaders, Any, CorsLayer};

use super::{
    openapi::{self, Described, Operation, Route},
    reply::{JSON, with_json_errors},
};
use crate::records::json;

pub struct Routes<S> {
    router: Router<S>,
    declared: Vec<Route>,
}

impl<S: Clone + Send + Sync + 'static> Default for Routes<S> {
    fn default() -> Self {
        Self { router: Router::new(), declared: Vec::new() }
    }
}

impl<S: Clone + Send + Sync + 'static> Routes<S> {
    pub fn get<H, T: 'static, A>(mut self, path: &'static str, summary: &'static str, handler: H) -> Self
    where
        H: Handler<T, S> + Described<A>,
    {
        self.declared.push(Route { path, summary, describe: H::describe, refusals: Vec::new() });
        Self { router: self.router.route(path, get(handler)), ..self }
    }

    /// A refusal of the last route, besides those that follow from its types.
    pub fn or(mut self, status: StatusCode, meaning: &'static str) -> Self {
        self.declared.last_mut().into_iter().for_each(|route| route.refusals.push((status, meaning)));
        self
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.declared.extend(other.declared);
        Self { router: self.router.merge(other.router), ..self }
    }

    /// Adds `/openapi.json`, after which no route can be declared.
    pub fn publish(mut self, title: &str) -> Router<S> {
        let (path, describe) = ("/openapi.json", |operation: &mut Operation| operation.json::<serde_json::Value>());
        self.declared.push(Route { path, summary: "This document", describe, refusals: Vec::new() });
        let document = Bytes::from(json(&openapi::document(title, &self.declared)));
        self.router.route(path, get(async move || ([(header::CONTENT_TYPE, JSON)], document)))
    }
}

/// Answers every error in JSON, and lets a page from any origin read.
pub fn for_browsers<S: Clone + Send + Sync + 'static>(router: Router<S>) -> Router<S> {
    let cors = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::HEAD])
        // A wildcard would not cover `Authorization`, which Necter's explorer sends.
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([header::ETAG, HeaderName::from_static(super::modules::ADDRESS_HEADER)])
        .max_age(std::time::Duration::from_secs(3600));
    with_json_errors(router).layer(cors)
}
