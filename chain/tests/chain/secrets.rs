//! An API key in the URL never shows, even when the provider echoes it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use quorate_chain::{Follower, MemoryEvents, Rpc, http};
use serde_json::json;
use tokio::net::TcpSocket;
use url::Url;

use crate::anvil::*;
use crate::proxy::{Proxy, Reply};

const CREDENTIALS: &str = "canaryuser:canary/password";

fn with_keys(url: &Url) -> Url {
    let mut url = url.join("/v3/CanaryPath?apikey=canary%2Fquery").unwrap();
    url.set_username("canaryuser").unwrap();
    url.set_password(Some("canary/password")).unwrap();
    url
}

#[track_caller]
fn assert_clean(text: &str) {
    assert!(!text.to_lowercase().contains("canary") && !text.contains(&STANDARD.encode(CREDENTIALS)[..12]), "{text}");
}

#[derive(Clone, Default)]
struct Captured(Arc<Mutex<Vec<u8>>>);

impl io::Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn an_echoed_key_reaches_no_error_and_no_trace() {
    // Global, since a subscriber of one thread misses call sites that another test's thread reaches first.
    let log = Captured::default();
    let writer = log.clone();
    tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(move || writer.clone()).init();

    let chain = Anvil::start().await;
    let proxy = Proxy::start(&chain).await;
    let url = with_keys(&proxy.url);
    let echo = format!("bad key in {url} canarypath canary/query {CREDENTIALS} Basic {}", STANDARD.encode(CREDENTIALS));
    let replies: [fn(String) -> Reply; 5] = [
        |echo| Reply::Raw(403, echo),
        |echo| Reply::Raw(403, format!("{:x<290}{echo}", "bad key")),
        |echo| Reply::Error(200, json!({"code": -32000, "message": echo, "data": {"url": echo}})),
        |echo| Reply::Raw(200, json!(echo).to_string()),
        |echo| Reply::Result(json!(echo)),
    ];
    for method in ["eth_getBlockByNumber", "eth_getLogs"] {
        for reply in replies {
            let echo = echo.clone();
            proxy.inject(
                move |call, result| if call.method == method { reply(echo.clone()) } else { Reply::Result(result) },
            );
            let urls = [url.clone(), url.clone()];
            let mut follower = Follower::new(&urls, chain.deployment(), 4, Arc::new(MemoryEvents::default())).unwrap();
            let error = follower.sync().await.unwrap_err();
            assert!(error.to_string().contains("bad key"), "the provider's words are kept: {error}");
            assert_clean(&format!("{error} {error:?} {:?}", follower.endpoints().health().report()));
        }
    }
    let log = String::from_utf8(log.0.lock().clone()).unwrap();
    assert!(log.contains("endpoint 1 failed"));
    log.lines().for_each(assert_clean);
}

#[tokio::test]
async fn a_refused_connection_names_its_cause_and_only_the_origin() {
    // Bound, so that the port is ours, but not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let origin = format!("http://{}", socket.local_addr().unwrap());
    let url = with_keys(&origin.parse().unwrap());
    assert_eq!(http::origin(&url), origin);

    let rpc = Rpc::with_timeout(&url, Duration::from_secs(5)).unwrap();
    let error = rpc.head().await.unwrap_err();
    assert!(
        error.to_string().starts_with(&format!("RPC endpoint {origin}: cannot connect: Connection refused")),
        "{error}"
    );
    assert_clean(&format!("{rpc:?} {error:?}"));
}
