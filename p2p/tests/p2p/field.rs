//! Ways in which gossip has failed other projects.

use std::time::{Duration, Instant};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    time::sleep,
};

use crate::members::{Members, free_address, message, reaches, soon};

#[tokio::test]
async fn a_member_that_starts_alone_keeps_dialling_and_can_send_again_what_nobody_heard() {
    let members = Members::new(2);
    let first = members.start(0, &members.listings([1]));
    first.publish(message(0, 1));
    assert!(first.request(1, vec![1], 1).await.unwrap_err().to_string().contains("not connected"));

    let second = members.start(1, &[]);
    reaches(&first, 1).await;
    first.publish(message(0, 1));
    second.hears(&message(0, 1)).await;
}

#[tokio::test]
async fn a_late_joiner_hears_resends_and_can_pull_from_every_peer() {
    let members = Members::new(4);
    let early = members.start_connected(3).await;
    early[0].publish(message(0, 1));
    early[2].hears(&message(0, 1)).await;

    let late = members.start(3, &members.listings(0..3));
    reaches(&late, 3).await;
    early[0].resends_until_heard(&message(0, 1), &late).await;
    for peer in 0..3 {
        assert_eq!(late.request(peer, b"journal".into(), 7).await.unwrap(), "journal");
    }
}

/// With 14 members some links are outside the mesh, and libp2p would close those after 10 s.
#[tokio::test]
async fn no_link_closes_in_a_long_silence() {
    let members = Members::new(14);
    // One link for each pair, so that none is closed as a spare.
    let all: Vec<_> = (0..14).map(|member| members.start(member, &members.listings(0..member))).collect();
    let mut watches = Vec::new();
    for member in &all {
        reaches(member, 13).await;
        watches.push(member.connected());
    }
    watches.iter_mut().for_each(watch::Receiver::mark_unchanged);
    sleep(Duration::from_secs(25)).await;
    assert!(watches.iter().all(|connected| !connected.has_changed().unwrap()));
    all[0].publish(message(0, 1));
    for member in &all[1..] {
        member.hears(&message(0, 1)).await;
    }
}

#[tokio::test]
async fn members_that_know_one_address_find_each_other_again_after_that_node_restarts() {
    let members = Members::new(3);
    let [left, right] = [1, 2].map(|member| members.start(member, &members.listings([0])));
    for life in 0..2 {
        let middle = members.start(0, &[]);
        reaches(&middle, 2).await;
        left.resends_until_heard(&message(1, life), &right).await;
        drop(middle);
        reaches(&left, 0).await;
        reaches(&right, 0).await;
    }
}

#[tokio::test]
async fn a_peer_that_stalls_for_ten_seconds_holds_up_nobody_and_is_not_left_behind() {
    let all = Members::new(4).start_connected(4).await;
    let (resume, resumed) = std::sync::mpsc::channel::<()>();
    all[3].runtime.spawn(async move { resumed.recv() });

    // Far more than its sockets and its queue hold.
    let (began, mut sent) = (Instant::now(), 0);
    while began.elapsed() < Duration::from_secs(10) || sent < 10_000 {
        (sent..sent + 100).for_each(|number| all[0].publish(message(0, number)));
        sent += 100;
        sleep(Duration::from_millis(100)).await;
    }
    for (from, to) in [(0, 1), (1, 2), (2, 0)] {
        all[from].resends_until_heard(&message(from as u8, sent), &all[to]).await;
    }
    assert!(all[3].heard.borrow().len() < 100);

    drop(resume);
    all[0].resends_until_heard(&message(0, sent + 1), &all[3]).await;
    all[3].resends_until_heard(&message(3, 0), &all[0]).await;
}

#[tokio::test]
async fn a_restarted_member_has_the_same_peer_id_even_at_another_address() {
    let mut members = Members::new(2);
    let (steady, restarted) = (members.start(0, &members.listings([1])), members.start(1, &[]));
    reaches(&steady, 1).await;
    drop(restarted);
    reaches(&steady, 0).await;

    // Nothing is kept but the validator's secret.
    let seed = (0..2).find(|&seed| crate::members::identity(seed).member() == members.identities[1].member());
    (members.identities[1], members.addresses[1]) = (crate::members::identity(seed.unwrap()), free_address());
    let restarted = members.start(1, &members.listings([0]));
    steady.resends_until_heard(&message(0, 1), &restarted).await;
    assert_eq!(steady.request(1, b"hello".into(), 5).await.unwrap(), "hello");
}

#[tokio::test]
async fn an_address_where_another_identity_answers_is_set_aside_and_a_dead_one_is_not() {
    let members = Members::new(3);
    let _other = members.start(2, &[]);
    // Both count their callers. The first passes them on to another member, and the second hangs up.
    let [(wrong, wrong_calls), (dead, mut dead_calls)] = [Some(members.addresses[2]), None].map(|onward| {
        let (address, (count, calls)) = (free_address(), watch::channel(0));
        let listener = std::net::TcpListener::bind(address).unwrap();
        listener.set_nonblocking(true).unwrap();
        let listener = TcpListener::from_std(listener).unwrap();
        tokio::spawn(async move {
            while let Ok((mut caller, _)) = listener.accept().await {
                count.send_modify(|calls| *calls += 1);
                if let Some(onward) = onward {
                    let _ = copy_bidirectional(&mut caller, &mut TcpStream::connect(onward).await.unwrap()).await;
                }
            }
        });
        (members.listing(1, address), calls)
    });
    let dialler = members.start(0, &[wrong, dead, members.listing(1, members.addresses[1])]);
    soon("four dials", dead_calls.wait_for(|calls| *calls >= 4)).await.unwrap();
    assert_eq!(*wrong_calls.borrow(), 1);

    let _wanted = members.start(1, &[]);
    reaches(&dialler, 1).await;
    assert!(dialler.connected().borrow().contains(&1));
}
