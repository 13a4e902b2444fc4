use alloy_primitives::B256;
use prost::Message;
use quorate_p2p::{Event, P2p};
use quorate_proto::{
    Attestation, Batch, ClaimKey,
    wire::{Claims, Request, Response, request::Query, response::Answer},
};
use quorate_testnet::drive::Planned;

use crate::{
    harness::{Net, until},
    proxy::{Proxy, Treatment},
};

async fn dropped(net: &Net, validator: usize, source: &str) -> anyhow::Result<u64> {
    net.metric(validator, &format!("quorate_malformed_total{{source=\"{source}\"}}")).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_sends_garbage_and_lies_is_counted_named_and_stops_nothing() {
    let net = Net::up().await;
    let driver = net.driver();
    net.stop("validator-3").unwrap();
    let liar = net.identity(3);
    let (p2p, mut events) = P2p::start(&net.network, liar.node_key(), "127.0.0.1:0".parse().unwrap(), &[]).unwrap();
    let stranger_key = quorate_proto::ed25519::NodeKey::from_seed(B256::repeat_byte(1));
    let (stranger, _) = P2p::start(&net.network, &stranger_key, "127.0.0.1:0".parse().unwrap(), &[]).unwrap();
    p2p.connected().wait_for(|peers| peers.len() == 3).await.unwrap();
    let (network_id, set) = (net.network.id(), &net.network.validators);
    let gossip = |signer, root, signature| {
        p2p.publish(Attestation { signer, root, signature }.encode(network_id, set, liar.node_key(), 1))
    };

    // Its requests time out unanswered for now, so these three are all that is malformed.
    assert_eq!(dropped(&net, 0, "peer").await.unwrap(), 0);
    p2p.publish(b"\xff\xff garbage".to_vec());
    gossip(1, B256::ZERO, Default::default());
    assert_eq!(p2p.request(0, b"\xff garbage".to_vec(), 1).await.unwrap(), "");
    until(async || Ok(dropped(&net, 0, "peer").await? == 3)).await;

    // It signs a wrong snapshot, says so when asked, and answers every other request with garbage.
    let epoch = driver.epoch().await.unwrap() + 1;
    let lie =
        Batch::new(vec![ClaimKey::snapshot(net.project, epoch).claim(epoch * 3600, B256::repeat_byte(0x66))]).unwrap();
    let answer_requests = async {
        while let Some(event) = events.recv().await {
            let Event::Request { bytes, reply, .. } = event else { continue };
            let confession = Response { answer: Some(Answer::Claims(Claims { claims: lie.to_wire() })) };
            let is_asked = matches!(Request::decode(bytes.as_slice()).unwrap().query, Some(Query::Claims(_)));
            p2p.respond(reply, if is_asked { confession.encode_to_vec() } else { vec![0xff; 9] });
        }
    };
    let story = async {
        driver.next_epoch().await.unwrap().1.unwrap();
        gossip(3, lie.root(), liar.sign_root(network_id, set.hash(), lie.root()));
        net.await_report(0, &format!("validator 3 signed {} for snapshot", B256::repeat_byte(0x66))).await;
        driver.await_rounds(&driver.run_tasks(&Planned::mix(3, 1)).await.unwrap()).await.unwrap();
        until(async || Ok(dropped(&net, 0, "peer").await? > 3)).await;
        assert!(stranger.connected().borrow().is_empty(), "only members may connect");
    };
    tokio::select! { () = story => {}, () = answer_requests => panic!("the swarm stopped") }
}

#[tokio::test(flavor = "multi_thread")]
async fn corrupted_hub_documents_are_dropped_and_counted_and_nothing_is_signed_from_them() {
    let net = Net::sized(quorate_testnet::Size { validators: 1, miners: 5 }).await;
    let proxy = Proxy::to(&net.description.hub).await;
    let _child = net.run_with(0, &["--hub-url", &proxy.url]).await;
    let driver = net.driver();
    let expect_drops_and_no_signature = async |signed| {
        // The second drop is of a request that began under the current rule.
        let before = dropped(&net, 0, "hub").await.unwrap();
        until(async || Ok(dropped(&net, 0, "hub").await? > before + 1)).await;
        assert_eq!(net.metric(0, "quorate_signed_roots_total").await.unwrap(), signed);
    };
    proxy.treat(|path, _| if path.contains("/proposals/") { Treatment::Corrupt } else { Treatment::Pass });
    let epoch = driver.open_window().await.unwrap().epoch;
    expect_drops_and_no_signature(0).await;
    proxy.treat(
        |path, _| if path.contains("/manifests/") { Treatment::Replace("{\"manifest\":[]}") } else { Treatment::Pass },
    );
    expect_drops_and_no_signature(0).await;
    proxy.treat(|path, _| if path.ends_with("/bindings") { Treatment::Corrupt } else { Treatment::Pass });
    expect_drops_and_no_signature(0).await;
    proxy.treat(|path, _| if path.contains("/submissions/") { Treatment::Corrupt } else { Treatment::Pass });
    driver.await_snapshot(epoch).await.unwrap();
    driver.begin_epoch(epoch).await.unwrap();

    let issued = driver.run_tasks(&Planned::mix(1, 1)).await.unwrap();
    expect_drops_and_no_signature(1).await;
    proxy.treat(|path, _| if path.ends_with("/hbc") { Treatment::Corrupt } else { Treatment::Pass });
    expect_drops_and_no_signature(1).await;
    proxy.treat(|_, _| Treatment::Pass);
    driver.await_rounds(&issued).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_endpoint_that_talks_nonsense_or_stalls_makes_the_node_not_ready_and_never_shows_its_key() {
    let net = Net::sized(quorate_testnet::Size { validators: 1, miners: 3 }).await;
    let proxy = Proxy::to(&net.description.chain_rpc).await;
    proxy.treat(|_, _| Treatment::Replace(r#"{"jsonrpc":"2.0","id":0,"result":"0x1"}"#));
    net.stop("validator-0").unwrap();
    let refused = crate::harness::quorate(&["run", "--config", net.config(0), "--rpc-url", &proxy.url]);
    assert!(crate::harness::text(&refused).contains("serves chain 1, but the network is on chain 31337"));

    proxy.treat(|_, _| Treatment::Pass);
    let _child = net.run_with(0, &["--rpc-url", &format!("{}/?key=canary", proxy.url), "--stall-secs", "3"]).await;
    let readiness = async || net.validators[0].raw("/readyz").await;
    until(async || Ok(readiness().await?.0 == 200)).await;

    proxy.treat(|_, _| Treatment::Replace("<html>canary</html>"));
    until(async || Ok(readiness().await?.0 == 503 && dropped(&net, 0, "endpoint").await? > 0)).await;
    let driver = net.driver();
    let epoch = driver.open_window().await.unwrap().epoch;
    tokio::time::sleep(crate::harness::A_WHILE).await;
    assert_eq!(net.metric(0, "quorate_signed_roots_total").await.unwrap(), 0);
    for route in ["/readyz", "/v1/node", "/metrics"] {
        assert!(!net.validators[0].raw(route).await.unwrap().1.contains("canary"));
    }

    proxy.treat(|_, _| Treatment::Pass);
    driver.await_snapshot(epoch).await.unwrap();
    until(async || Ok(readiness().await?.1.contains("no new block has arrived"))).await;
    drop(driver);
    until(async || Ok(readiness().await?.0 == 200)).await;
}
