//! A stranger floods the API and the peers' port, from a loopback address of its own.

use std::{net::SocketAddr, time::Duration};

use futures::future::join_all;
use tokio::{
    io::{AsyncWriteExt, Interest, copy, sink},
    net::TcpSocket,
    time::sleep,
};

use crate::target::{Sent, Target, bulky_task};

/// Sends `text`, stays until the validator hangs up, and comes back.
async fn pester(server: SocketAddr, text: &str, reads: bool, sent: &Sent) {
    loop {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 2], 0).into()).unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        if let Ok(mut stream) = socket.connect(server).await {
            let _ = stream.write_all(text.as_bytes()).await;
            sent.add(1);
            if reads {
                let _ = copy(&mut stream, &mut sink()).await;
            } else {
                let _ = tokio::time::timeout(Duration::from_secs(2), stream.ready(Interest::ERROR)).await;
            }
        }
        sleep(Duration::from_millis(rand::random_range(0..2000))).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stranger_that_floods_the_api_and_the_peers_port_starves_no_duty() {
    let target = Target::up().await;
    let bulky = target.certify(&target.net.driver(), &[bulky_task()]).await.pop().unwrap();
    let api: SocketAddr = target.net.validators[0].url.trim_start_matches("http://").parse().unwrap();
    let peers = SocketAddr::new(api.ip(), target.address().split('/').nth(4).unwrap().parse().unwrap());
    let get = |path: &str| format!("GET {path} HTTP/1.1\r\n\r\n");
    let (project, round) = (target.net.project, bulky.round_id);
    let costly = [
        format!("/v1/bundles/rounds/{round}"),
        format!("/v1/explain/{round}"),
        format!("/v1/committees/{project}/{}", bulky.epoch),
        format!("/v1/beacons/3600/{}", bulky.epoch - 1),
        "/v1/explorer/rounds?limit=200".into(),
        "/metrics".into(),
    ];
    for path in &costly[..3] {
        assert_eq!(target.net.validators[0].raw(path).await.unwrap().0, 200, "{path}");
    }
    let kinds = [
        (peers, String::new(), true),
        (peers, "\u{13}/multistream/1.0.0\n\u{7}/noise\n".into(), true),
        (api, String::new(), true),
        (api, "GET /livez HTTP/1.1\r\nx: ".into(), true),
        (api, format!("GET /livez HTTP/1.1\r\nx: {}", "x".repeat(100_000)), true),
        (api, get("/v1/events?wait=30&type=none"), true),
        (api, get(&costly[0]).repeat(20), false),
        (api, costly.iter().map(|path| get(path)).collect::<String>().repeat(20), true),
    ];
    target
        .withstands(4000, 128, async |sent| {
            let crowd = kinds.iter().cycle().take(480).map(|(server, text, reads)| pester(*server, text, *reads, sent));
            let bystander = async {
                loop {
                    assert_eq!(target.net.validators[0].raw("/livez").await.unwrap().0, 200);
                    sleep(Duration::from_millis(250)).await;
                }
            };
            tokio::join!(join_all(crowd), bystander);
        })
        .await;
}
