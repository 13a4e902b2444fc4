//! A Hub that replays the replies of the testnet's, as a test changes them.

use std::{collections::BTreeMap, sync::Arc};

use alloy_primitives::B256;
use axum::{
    Json, Router,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use parking_lot::Mutex;
use quorate::necter_check::{Bounds, Report, check};
use quorate_proto::Identity;
use serde_json::Value;

use crate::world::World;

/// By path and query.
pub type Replies = BTreeMap<String, Value>;
type Answer = Arc<dyn Fn(&Uri) -> Response + Send + Sync>;

pub struct Recording {
    pub replies: Replies,
    pub bounds: Bounds,
    pub project: B256,
    pub epoch: u64,
    pub identities: Vec<Identity>,
}

pub struct Mock {
    pub url: String,
    answer: Arc<Mutex<Answer>>,
}

async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), router).into_future());
    url
}

pub fn replay(replies: &Replies, key: &str) -> Response {
    replies.get(key).map_or(StatusCode::NOT_FOUND.into_response(), |reply| Json(reply).into_response())
}

impl Recording {
    /// All that a check of the testnet's own project reads.
    pub async fn of(world: &World) -> Self {
        let (hub, replies) = (world.net.hub.clone(), Arc::new(Mutex::new(Replies::new())));
        let kept = replies.clone();
        let record = async move |uri: Uri| {
            let (status, body) = hub.raw(&uri.to_string()).await.unwrap();
            kept.lock().extend((status == 200).then(|| (uri.to_string(), serde_json::from_str(&body).unwrap())));
            (StatusCode::from_u16(status).unwrap(), body)
        };
        let (url, project) = (serve(Router::new().fallback(record)).await, world.net.project);
        let bounds = Bounds { project: Some(project), ..Bounds::DEFAULT };
        check(&url.parse().unwrap(), bounds, &|_, _, _| {}).await.unwrap();
        let replies = replies.lock().clone();
        Self { replies, bounds, project, epoch: world.epoch, identities: world.identities.clone() }
    }
}

impl Mock {
    pub async fn new() -> Self {
        let answer: Arc<Mutex<Answer>> = Arc::new(Mutex::new(Arc::new(|_| StatusCode::NOT_FOUND.into_response())));
        let current = answer.clone();
        let reply = async move |uri: Uri| {
            let answer = current.lock().clone();
            answer(&uri)
        };
        Self { url: serve(Router::new().fallback(reply)).await, answer }
    }

    pub fn answer(&self, answer: impl Fn(&Uri) -> Response + Send + Sync + 'static) {
        *self.answer.lock() = Arc::new(answer);
    }

    /// Checks a Hub that replays the recording, but for the requests that `instead` answers.
    pub async fn check(
        &self,
        recording: &Recording,
        instead: impl Fn(&Uri, &Replies) -> Option<Response> + Send + Sync + 'static,
    ) -> anyhow::Result<Report> {
        let replies = recording.replies.clone();
        self.answer(move |uri| instead(uri, &replies).unwrap_or_else(|| replay(&replies, &uri.to_string())));
        check(&self.url.parse()?, recording.bounds, &|_, _, _| {}).await
    }

    /// The same, with each reply passed through `edit`.
    pub async fn check_edited(&self, recording: &Recording, edit: impl Fn(&str, &mut Value)) -> anyhow::Result<Report> {
        let mut replies = recording.replies.clone();
        replies.iter_mut().for_each(|(key, reply)| edit(key, reply));
        self.answer(move |uri| replay(&replies, &uri.to_string()));
        check(&self.url.parse()?, recording.bounds, &|_, _, _| {}).await
    }
}
