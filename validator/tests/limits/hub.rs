use std::{sync::Arc, time::Duration};

use alloy_primitives::B256;
use quorate::hub::{HubClient, HubError};
use quorate_proto::{Network, ed25519::NodeKey, sealed::MAX_SEALED_BYTES};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    time::timeout,
};

async fn hub() -> (TcpListener, Arc<HubClient>) {
    let network: Network = serde_json::from_str(include_str!("../../../samples/network.json")).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    (listener, HubClient::new(url, &network, NodeKey::from_seed(B256::ZERO)).unwrap().into())
}

#[tokio::test]
async fn a_silent_hub_holds_twelve_sockets_and_modules_take_four_of_them() {
    let ((listener, client), mut held) = (hub().await, Vec::new());
    for (is_module, more) in [(true, 4), (false, 8)] {
        for client in vec![client.clone(); 30] {
            tokio::spawn(async move {
                if is_module { drop(client.module(B256::ZERO).await) } else { drop(client.sealed(B256::ZERO).await) }
            });
        }
        for _ in 0..more {
            held.push(timeout(Duration::from_secs(20), listener.accept()).await.unwrap());
        }
        assert!(timeout(Duration::from_millis(500), listener.accept()).await.is_err());
    }
}

#[tokio::test]
async fn a_reply_past_its_limit_is_refused_whether_it_is_announced_or_endless() {
    for length in [format!("content-length: {}\r\n", MAX_SEALED_BYTES + 1), String::new()] {
        let (listener, client) = hub().await;
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            stream.write_all(format!("HTTP/1.1 200 OK\r\n{length}\r\n").as_bytes()).await.unwrap();
            while stream.write_all(&[0; 8192]).await.is_ok() {}
        });
        let refusal = client.sealed(B256::ZERO).await.unwrap_err();
        assert!(matches!(&refusal, HubError::Malformed(why) if why.0.contains("over the limit")), "{refusal}");
    }
}
