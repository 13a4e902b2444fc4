//! These routes stand in for costly ones.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, routing::get};
use quorate::api::server::{Limits, MAX_HEAD_BYTES, serve};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::{RwLock, Semaphore},
    time::{sleep, timeout},
};

/// Far more than a socket's buffers take.
const LARGE: usize = 32 << 20;
const NEVER: Duration = Duration::from_secs(3600);
const PATIENT: Limits = Limits { connections: 8, head_timeout: NEVER, exchange_timeout: NEVER, unsent_bytes: LARGE };

async fn start(limits: Limits, more: Router) -> SocketAddr {
    let routes = more
        .route("/small", get(async || "small"))
        .route("/large", get(async || vec![b'.'; LARGE]))
        .route("/never", get(std::future::pending::<()>));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(listener, routes, limits));
    address
}

async fn send_from(host: u8, server: SocketAddr, text: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, host], 0).into()).unwrap();
    let mut stream = socket.connect(server).await.unwrap();
    let _ = stream.write_all(text.as_bytes()).await;
    stream
}

async fn ask(server: SocketAddr, path: &str) -> TcpStream {
    send_from(1, server, &format!("GET {path} HTTP/1.1\r\nconnection: close\r\n\r\n")).await
}

/// All that comes before the server closes the connection.
async fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = timeout(Duration::from_secs(60), stream.read_to_end(&mut bytes)).await.expect("it stays open");
    String::from_utf8(bytes).unwrap()
}

async fn status(stream: &mut TcpStream) -> u16 {
    let mut line = [0; 12];
    stream.read_exact(&mut line).await.unwrap();
    str::from_utf8(&line[9..]).unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_flood_of_connections_displaces_only_those_of_its_own_address() {
    let server = start(PATIENT, Router::new()).await;
    let (mut patient, mut flood) = (send_from(1, server, "GET /small HTTP/1.1\r\n").await, Vec::new());
    for text in ["", "GET /sm", "GET /never HTTP/1.1\r\n\r\n"].iter().cycle().take(60) {
        flood.push(send_from(2, server, text).await);
    }
    assert!(rest(ask(server, "/small").await).await.ends_with("small"));
    let closed = futures::future::select_all(flood.into_iter().map(|stream| Box::pin(rest(stream))));
    let mut open = closed.await.2;
    while open.len() > PATIENT.connections - 2 {
        open = futures::future::select_all(open).await.2;
    }
    patient.write_all(b"\r\n").await.unwrap();
    assert_eq!(status(&mut patient).await, 200);
}

#[tokio::test]
async fn a_slow_head_and_an_idle_connection_are_closed_but_a_slow_download_is_not() {
    let head_timeout = Duration::from_secs(2);
    let server = start(Limits { head_timeout, ..PATIENT }, Router::new()).await;
    let download = send_from(1, server, "GET /large HTTP/1.1\r\n\r\n").await;
    let idle = send_from(1, server, "GET /small HTTP/1.1\r\n\r\n").await;
    let (mut dripping, began) = (send_from(1, server, "GET /small HTTP/1.1\r\nx: ").await, Instant::now());
    while dripping.write_all(b"x").await.is_ok() {
        assert!(began.elapsed() < Duration::from_secs(60), "it stays open");
        sleep(Duration::from_millis(100)).await;
    }
    assert!(rest(idle).await.ends_with("small"));
    sleep(head_timeout).await;
    assert!(rest(download).await.len() > LARGE);
}

#[tokio::test]
async fn a_head_past_the_limit_is_refused() {
    let server = start(PATIENT, Router::new()).await;
    for (padding, expected) in [(MAX_HEAD_BYTES - 100, 200), (2 * MAX_HEAD_BYTES, 431)] {
        let head = format!("GET /small HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(padding));
        assert_eq!(status(&mut send_from(1, server, &head).await).await, expected);
    }
}

#[tokio::test]
async fn an_unread_reply_keeps_out_only_large_ones_and_only_until_it_is_taken() {
    let server = start(PATIENT, Router::new()).await;
    let mut unread = ask(server, "/large").await;
    assert_eq!(status(&mut unread).await, 200);
    let refusal = rest(ask(server, "/large").await).await;
    assert!(refusal.contains(" 503 ") && refusal.contains("retry-after: 1") && refusal.contains("\"unavailable\""));
    assert!(rest(ask(server, "/small").await).await.ends_with("small"));
    assert!(rest(unread).await.len() > LARGE);
    assert!(rest(ask(server, "/large").await).await.len() > LARGE);
}

#[tokio::test]
async fn a_request_that_is_not_answered_or_a_reply_that_is_not_taken_ends_at_the_time_limit() {
    let server = start(Limits { exchange_timeout: Duration::from_secs(3), ..PATIENT }, Router::new()).await;
    let mut unread = ask(server, "/large").await;
    assert_eq!(status(&mut unread).await, 200);
    assert_eq!(rest(ask(server, "/never").await).await, "");
    assert!(rest(unread).await.len() < LARGE);
    assert_eq!(status(&mut ask(server, "/large").await).await, 200);
}

/// The test's runtime has one thread, and stands for that of the duties.
#[tokio::test]
async fn requests_that_never_yield_take_five_threads_and_none_of_the_callers() {
    let (entered, gate) = (Arc::new(Semaphore::new(0)), Arc::new(RwLock::new(())));
    let (counted, waited) = (entered.clone(), gate.clone());
    let hog = async move || {
        tokio::task::block_in_place(|| {
            counted.add_permits(1);
            drop(waited.blocking_read());
        })
    };
    let server = start(PATIENT, Router::new().route("/hog", get(hog))).await;
    let (shut, mut hogs) = (gate.write().await, Vec::new());
    for _ in 0..8 {
        hogs.push(ask(server, "/hog").await);
    }
    entered.acquire_many(5).await.unwrap().forget();
    sleep(Duration::from_millis(500)).await;
    assert_eq!(entered.available_permits(), 0);
    drop(shut);
    for mut hog in hogs {
        assert_eq!(status(&mut hog).await, 200);
    }
}
