//! Serves the API to anyone, within limits on its threads, connections, time and memory.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, HttpBody, to_bytes},
    http::header::RETRY_AFTER,
    response::{IntoResponse, Response},
};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use quorate_limits::{Evicted, Place, Room, descriptors, holding};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Notify, Semaphore, oneshot},
    time::{sleep, timeout},
};
use tower::ServiceExt;

use super::ApiError;

/// The request line and the headers. No route reads a body.
pub const MAX_HEAD_BYTES: usize = 32 << 10;
/// A larger reply counts against [`Limits::unsent_bytes`].
pub const SMALL_REPLY_BYTES: usize = 64 << 10;
/// Beside the one that serves the sockets: two that read, and two that gather bundles.
const BLOCKING_THREADS: usize = 4;

#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    /// For a request's head to arrive, on a new connection or an idle one.
    pub head_timeout: Duration,
    /// From a request's arrival until the client has taken the reply.
    pub exchange_timeout: Duration,
    /// Of the large replies that clients have yet to take.
    pub unsent_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: descriptors::api_connections(),
            head_timeout: Duration::from_secs(30),
            // The longest `wait` is 120 s.
            exchange_timeout: Duration::from_secs(180),
            unsent_bytes: 128 << 20,
        }
    }
}

struct Server {
    routes: Router,
    limits: Limits,
    unsent: Arc<Semaphore>,
}

/// Runs on threads of its own, so that no request ever queues ahead of a duty. It ends with the calling runtime.
pub async fn serve(listener: TcpListener, routes: Router, limits: Limits) -> io::Result<()> {
    let listener = listener.into_std()?;
    let server = Arc::new(Server { routes, limits, unsent: Semaphore::new(limits.unsent_bytes).into() });
    let (mut running, stopped) = oneshot::channel::<()>();
    tokio::spawn(async move { running.closed().await });
    let run = move || {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(1).max_blocking_threads(BLOCKING_THREADS).thread_name("api").enable_all();
        runtime.build()?.block_on(async {
            tokio::spawn(server.accept(TcpListener::from_std(listener)?));
            let _ = stopped.await;
            Ok(())
        })
    };
    tokio::task::spawn_blocking(run).await?
}

impl Server {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        // One more than the room holds, since a newcomer is accepted before the guest that it displaces has gone.
        let sockets = Arc::new(Semaphore::new(self.limits.connections + 1));
        let room = Room::new(self.limits.connections);
        loop {
            let socket = sockets.clone().acquire_owned().await;
            let Ok((stream, client)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (server, (place, evicted)) = (self.clone(), room.enter(client.ip()));
            tokio::spawn(async move {
                server.converse(stream, place, evicted).await;
                drop(socket);
            });
        }
    }

    async fn converse(&self, stream: TcpStream, place: Place, evicted: Evicted) {
        let (requested, place) = (Notify::new(), &place);
        let service = service_fn(|request| {
            requested.notify_one();
            place.note_activity();
            async move {
                let Ok(response) = self.routes.clone().oneshot(request).await;
                place.note_activity();
                Ok::<_, Infallible>(self.account_for(response).await)
            }
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.limits.head_timeout)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        let overdue = async { while timeout(self.limits.exchange_timeout, requested.notified()).await.is_ok() {} };
        tokio::select! {
            _ = connection => {}
            _ = evicted => {}
            () = overdue => {}
        }
    }

    /// Every reply is whole in memory by now.
    async fn account_for(&self, response: Response) -> Response {
        let size = response.body().size_hint().lower() as usize;
        if size <= SMALL_REPLY_BYTES {
            return response;
        }
        let (head, body) = response.into_parts();
        let permit = self.unsent.clone().try_acquire_many_owned(size.min(self.limits.unsent_bytes) as u32);
        match (permit, to_bytes(body, size).await) {
            (Ok(permit), Ok(bytes)) => Response::from_parts(head, Body::from(holding(bytes, permit))),
            _ => ([(RETRY_AFTER, "1")], ApiError::unavailable("too many large replies are being sent")).into_response(),
        }
    }
}
