//! The limits on gossip and on handshakes.

use std::time::{Duration, Instant};

use quorate_p2p::{Event, P2p, limits};
use tokio::{io::AsyncReadExt, net::TcpStream, time::sleep};

use crate::{
    members::{Members, message, reaches, soon},
    raw::{Raw, publication},
};

/// The last member dials the first.
pub async fn faulty(members: &Members, first: &P2p) -> Raw {
    let (last, mut connected) = (members.identities.len() - 1, first.connected());
    let raw = Raw::dial(members.network.id(), members.identities[last].node_key(), &members.listings([0])[0]);
    raw.send([raw.subscription(true)]).await;
    soon("it connects", connected.wait_for(|peers| peers.contains(&(last as u32)))).await.unwrap();
    raw
}

#[tokio::test]
async fn a_member_that_sends_too_much_of_any_kind_is_cut_off_and_stays_out() {
    let kinds: [fn(&Raw, u32) -> Vec<u8>; 4] = [
        |raw, _| raw.message(message(2, 0)),
        |raw, number| raw.message(message(0xff, number)),
        |raw, number| raw.subscription(number.is_multiple_of(2)),
        |_, number| publication("another topic", message(2, number), None),
    ];
    for kind in kinds {
        let members = Members::new(3);
        let honest = members.start_connected(2).await;
        let (raw, mut sent) = (faulty(&members, &honest[0]).await, 0);
        let flood = async {
            while raw.send((sent..sent + 100).map(|number| kind(&raw, number))).await {
                sent += 100;
            }
        };
        soon("it is cut off", flood).await;
        reaches(&honest[0], 1).await;

        let again = Raw::dial(members.network.id(), members.identities[2].node_key(), &members.listings([0])[0]);
        again.send([again.message(message(2, u32::MAX))]).await;
        soon("it is refused", again.closed()).await;
        honest[1].resends_until_heard(&message(1, 0), &honest[0]).await;
        assert!(!honest[0].heard.borrow().contains(&message(2, u32::MAX)));
    }
}

#[tokio::test]
async fn a_full_queue_costs_only_its_sender_and_does_not_shut_out_an_honest_copy() {
    let members = Members::new(3);
    let ((busy, mut events), honest) = (members.bare(0, &[]), members.start(1, &members.listings([0])));
    reaches(&honest, 1).await;
    reaches(&busy, 1).await;
    let (raw, wanted) = (faulty(&members, &busy).await, message(1, 0));
    raw.send((0..5000).map(|number| raw.message(message(2, number)))).await;
    raw.send([raw.message(wanted.clone()), raw.subscription(false)]).await;
    reaches(&busy, 1).await;

    honest.publish(wanted.clone());
    let (mut flood, mut place) = (0, None);
    // Slowly until the honest message is in, so that it has the flood to overtake.
    while place.is_none() || flood < limits::WAITING_MESSAGES {
        match soon("a message", events.recv()).await {
            Some(Event::Gossip { bytes, .. }) if bytes == wanted => place = Some(flood),
            _ if place.is_none() => (flood, ()) = (flood + 1, sleep(Duration::from_millis(20)).await),
            _ => flood += 1,
        }
    }
    assert!(place.unwrap() < limits::WAITING_MESSAGES / 2, "{place:?}");
    honest.publish(message(1, 1));
    while !matches!(events.recv().await, Some(Event::Gossip { bytes, .. }) if bytes[0] == 1) {
        flood += 1;
    }
    assert!(flood + events.len() <= limits::WAITING_MESSAGES + events.max_capacity(), "{flood}");
}

#[tokio::test]
async fn a_message_that_is_too_long_padded_or_of_another_topic_never_reaches_the_node() {
    let members = Members::new(2);
    let member = members.start(0, &[]);
    let (raw, longest) = (faulty(&members, &member).await, vec![1; limits::MESSAGE_BYTES]);
    raw.send([
        raw.message(vec![1; limits::MESSAGE_BYTES + 1]),
        publication(&raw.topic, message(1, 0), Some(vec![0; 4000])),
        publication("another topic", longest.clone(), None),
        raw.message(longest.clone()),
    ])
    .await;
    member.hears(&longest).await;
    assert_eq!(member.heard.borrow().len(), 1);
}

#[tokio::test]
async fn a_flood_is_forwarded_only_within_its_authors_share() {
    let members = Members::new(4);
    let middle = members.start(0, &[]);
    let [left, right] = [1, 2].map(|member| members.start(member, &members.listings([0])));
    left.resends_until_heard(&message(1, 0), &right).await;
    let (raw, began) = (faulty(&members, &middle).await, Instant::now());
    for batch in 0..15 {
        raw.send((0..1000).map(|number| raw.message(message(3, batch * 1000 + number)))).await;
        middle.hears(&message(3, batch * 1000 + 999)).await;
    }
    let (share, secs) = (limits::FORWARDED.divided(4), began.elapsed().as_secs() as u32 + 1);
    left.resends_until_heard(&message(1, 1), &right).await;
    let forwarded = right.heard.borrow().iter().filter(|heard| heard[0] == 3).count() as u32;
    assert!((1..=share.burst + secs * share.per_second).contains(&forwarded), "{forwarded} in {secs} s");
}

#[tokio::test]
async fn an_honest_member_holds_itself_to_what_its_peers_take() {
    let all = Members::new(2).start_connected(2).await;
    let began = Instant::now();
    for batch in 0..100 {
        (0..1000).for_each(|number| all[0].publish(message(0, batch * 1000 + number)));
        // Answered only after those have been dealt with.
        all[0].request(1, Vec::new(), 0).await.unwrap();
    }
    let most = limits::PUBLISHED.burst + (began.elapsed().as_secs() as u32 + 1) * limits::PUBLISHED.per_second;
    assert!((1..=most).contains(&(all[1].heard.borrow().len() as u32)));
}

#[tokio::test]
async fn strangers_that_never_finish_a_handshake_are_displaced_by_a_member() {
    let members = Members::new(2);
    let (crowded, places) = (members.start(0, &[]), quorate_limits::descriptors::handshakes());
    let (mut silent, began) = (Vec::new(), Instant::now());
    for _ in 0..=places {
        silent.push(TcpStream::connect(members.addresses[0]).await.unwrap());
    }
    assert!(!matches!(soon("the first is closed", silent[0].read(&mut [0])).await, Ok(1)));
    let _member = members.start(1, &members.listings([0]));
    reaches(&crowded, 1).await;
    assert!(began.elapsed() < limits::HANDSHAKE_TIMEOUT, "both came about only as the strangers timed out");
    assert!(!matches!(soon("the last times out", silent[places].read(&mut [0])).await, Ok(1)));
}
