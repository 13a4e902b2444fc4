//! Validator 3 floods.

use std::time::Duration;

use alloy_primitives::B256;
use bytes::Bytes;
use prost::Message;
use quorate_p2p::{Event, P2p};
use quorate_proto::{
    Attestation, to_bytes,
    wire::{JournalCursor, JournalPage, Request, Response, request::Query, response::Answer},
};
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::{
    raw::{Raw, field, frame, publication},
    target::{Target, bulky_task},
};

fn random() -> B256 {
    rand::random::<[u8; 32]>().into()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_floods_the_gossip_crowds_out_no_attestation() {
    let target = Target::up().await;
    let (network, key, address) = (&target.net.network, target.net.identity(3).node_key().clone(), target.address());
    let attestation = || {
        let attestation = Attestation { signer: 3, root: random(), signature: Default::default() };
        attestation.encode(network.id(), &network.validators, &key, 0)
    };

    // Just within its allowance, so that every message is checked, kept and offered for forwarding.
    target
        .withstands(40_000, 48, async |sent| {
            let (raw, mut pace) = (Raw::dial(network.id(), &key, address), interval(Duration::from_millis(50)));
            pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
            raw.send([raw.subscription(true)]).await;
            let advertisement = || frame(3, field(1, [field(1, raw.topic.as_str()), field(2, random().0)].concat()));
            while raw.send((0..200).map(|_| raw.message(attestation())).chain([advertisement()])).await {
                sent.add(200);
                pace.tick().await;
            }
        })
        .await;

    // As fast as it can, with the largest frames, on as many links as it can get.
    target
        .withstands(20, 48, async |sent| {
            let on_one_link = async || {
                loop {
                    let raw = Raw::dial(network.id(), &key, address);
                    let bulky = |topic| publication(topic, [random().as_slice(), &[0; 7000]].concat(), None);
                    while raw.send([bulky(&raw.topic), bulky("another topic"), raw.message(attestation())]).await {}
                    sent.add(1);
                    sleep(Duration::from_millis(200)).await;
                }
            };
            futures::future::join_all((0..6).map(|_| on_one_link())).await;
        })
        .await;
    let log = std::fs::read_to_string(target.net.dir.join("logs/target.log")).unwrap();
    assert!(log.contains("is cut off"), "{log}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_floods_requests_or_answers_grows_no_memory() {
    let target = Target::up().await;
    let (network, key, address) = (&target.net.network, target.net.identity(3).node_key().clone(), target.address());
    target.certify(&target.net.driver(), &[bulky_task()]).await;
    let join = async || {
        let (p2p, events) = P2p::start(network, &key, "127.0.0.1:0".parse().unwrap(), &[]).unwrap();
        p2p.connected().wait_for(|peers| peers.contains(&0)).await.unwrap();
        (p2p, events)
    };
    let (p2p, _) = join().await;
    let request = |query| Request { query: Some(query) }.encode_to_vec();
    let submission = |cursor: u64| request(Query::SealedAt([&[2], cursor.to_be_bytes().as_slice()].concat().into()));
    let mut bulky = None;
    for cursor in 0..4 {
        let answer = p2p.request(0, submission(cursor), usize::MAX).await.unwrap();
        bulky = bulky.or((answer.len() > 1_000_000).then(|| submission(cursor)));
    }
    let bulky = bulky.unwrap();
    drop(p2p);

    // On four links it asks for the largest document and for journals, and reads nothing.
    target
        .withstands(5000, 64, async |sent| {
            let on_one_link = async || {
                loop {
                    let raw = Raw::dial(network.id(), &key, address);
                    for request in [&bulky, &request(Query::Journal(JournalCursor::default()))].repeat(45) {
                        sent.add(raw.ask(request.clone()).await.into());
                    }
                    sleep(Duration::from_millis(500)).await;
                }
            };
            futures::future::join_all((0..4).map(|_| on_one_link())).await;
        })
        .await;

    // It lists a batch, and sends for it 8 million empty bodies, which would take 256 MiB once decoded. Each such answer
    // is read whole, and the allocator keeps a few of those buffers.
    let (p2p, mut events) = join().await;
    let journal = JournalPage { roots: vec![to_bytes(random())], next: Some(JournalCursor::default()) };
    let journal = Bytes::from(Response { answer: Some(Answer::Journal(journal)) }.encode_to_vec());
    let empty_bodies = Bytes::from(field(2, [0x12, 0].repeat(8 << 20)));
    target
        .withstands(5, 192, async |sent| {
            while let Some(event) = events.recv().await {
                let Event::Request { peer: 0, bytes, reply } = event else { continue };
                let query = Request::decode(bytes.as_slice()).unwrap().query;
                sent.add(matches!(query, Some(Query::Batch(_))).into());
                p2p.respond(
                    reply,
                    if matches!(query, Some(Query::Journal(_))) { &journal } else { &empty_bodies }.clone(),
                );
            }
        })
        .await;
    assert!(target.net.metric(0, "quorate_malformed_total{source=\"peer\"}").await.unwrap() > 0);
}
