//! The limits on requests between members.

use std::sync::Arc;

use futures::{StreamExt, stream::FuturesUnordered};
use quorate_limits::holding;
use quorate_p2p::{Event, Reply, limits};
use tokio::sync::{Semaphore, mpsc::Receiver};

use crate::{
    gossip::faulty,
    members::{Members, reaches, soon},
};

async fn next_request(events: &mut Receiver<Event>) -> (u32, Reply) {
    match soon("a request", events.recv()).await {
        Some(Event::Request { peer, reply, .. }) => (peer, reply),
        _ => panic!("not a request"),
    }
}

#[tokio::test]
async fn a_request_or_a_response_past_its_limit_is_refused() {
    let all = Members::new(2).start_connected(2).await;
    let echo = async |length, response_limit| all[0].request(1, vec![7; length], response_limit).await;
    assert_eq!(echo(limits::REQUEST_BYTES, limits::REQUEST_BYTES).await.unwrap().len(), limits::REQUEST_BYTES);
    assert!(echo(101, 100).await.unwrap_err().to_string().contains("over 100 bytes"));
    assert!(echo(limits::REQUEST_BYTES + 1, usize::MAX).await.unwrap_or_default().is_empty());
}

#[tokio::test]
async fn a_peer_that_does_not_answer_is_asked_only_so_much_at_once() {
    let members = Members::new(2);
    let ((silent, mut events), asking) = (members.bare(0, &[]), members.start(1, &members.listings([0])));
    reaches(&asking, 1).await;
    let mut asked: FuturesUnordered<_> =
        (0..=limits::REQUESTS_TO_PEER).map(|_| asking.request(0, Vec::new(), 2)).collect();
    assert!(asked.next().await.unwrap().unwrap_err().to_string().contains("unanswered"));
    for _ in 0..limits::REQUESTS_TO_PEER {
        silent.respond(next_request(&mut events).await.1, "ok");
        assert_eq!(asked.next().await.unwrap().unwrap(), "ok");
    }
}

#[tokio::test]
async fn a_peer_that_reads_no_response_has_only_so_many_in_hand_and_takes_no_turn_from_another() {
    let members = Members::new(3);
    let ((serving, mut events), honest) = (members.bare(0, &[]), members.start(1, &members.listings([0])));
    reaches(&honest, 1).await;
    let (raw, unsent) = (faulty(&members, &serving).await, Arc::new(Semaphore::new(limits::REQUESTS_FROM_PEER)));
    for _ in 0..limits::REQUESTS_FROM_PEER {
        raw.ask(vec![1]).await;
        let response = holding(vec![0; 1 << 20], unsent.clone().try_acquire_owned().unwrap());
        serving.respond(next_request(&mut events).await.1, response);
    }
    for _ in 0..8 {
        raw.ask(vec![1]).await;
        let serve = async {
            let (peer, reply) = next_request(&mut events).await;
            assert_eq!(peer, 1);
            serving.respond(reply, "ok");
        };
        assert_eq!(tokio::join!(honest.request(0, Vec::new(), 2), serve).0.unwrap(), "ok");
    }
    assert_eq!(unsent.available_permits(), 0);
    drop(raw);
    drop(soon("the responses are dropped", unsent.acquire_many(limits::REQUESTS_FROM_PEER as u32)).await);
}
