//! `trace` and `list` on an honest endpoint.

use alloy_primitives::{B256, U256};
use quorate_chain::interfold::{calls::Registry, stand_ins::TestnetRegistry};
use quorate_rules::interfold::{committee_hash, e3_id};
use serde_json::{Value, json};

use crate::world::{World, operator, owner};

#[tokio::test]
async fn a_trace_tells_a_committee_from_its_request_to_its_aggregator() {
    let world = World::start(&[0, 0, 1, 2, 3, 4].map(|owner| (owner, U256::from(20)))).await;
    let (draw, registry) = (world.draw().await, world.dev.deployment.registry);
    let best = |index| draw.best_among(operator(index), 1..=20).unwrap();
    // Operator 4 sends the wrong ticket and operator 5 none. The worst goes first, so someone is displaced.
    let worse = best(4).number % 20 + 1;
    let mut tickets =
        [0, 1, 2, 3, 4].map(|index| (index, U256::from(if index == 4 { worse } else { best(index).number })));
    tickets.sort_by_key(|&(index, ticket)| std::cmp::Reverse(draw.score(operator(index), ticket)));
    for (index, ticket) in tickets {
        world.submit(draw.e3_id, index, ticket).await;
    }
    world.run(&["trace", "0"]).reports(0, &["still open"]);
    world.finalize(draw.e3_id).await;
    let call = Registry::getActiveCommitteeNodesCall { e3Id: draw.e3_id };
    let members = world.dev.chain.rpc().call(registry, &call).await.unwrap().nodes;
    let expel = TestnetRegistry::expelCall { e3Id: draw.e3_id, node: members[0], reason: B256::ZERO };
    world.dev.settle(1, &[world.dev.chain.send(registry, &expel).await.unwrap()]).await.unwrap();

    let wrong = format!("{} sent ticket {worse}; its best was {}", operator(4), best(4).number);
    let absent = format!("{} sent no ticket; its best was {}", operator(5), best(5).number);
    let displaced = format!("displaced {}", operator(tickets[0].0));
    let seed = draw.seed.to_string();
    world.run(&["trace", "0"]).reports(0, &[&seed, &wrong, &absent, &displaced, "expelled", "The chain agrees: it"]);

    let trace = world.json(&["trace", "0"]);
    let column =
        |list: &str, key: &str| trace[list].as_array().unwrap().iter().map(|row| row[key].clone()).collect::<Value>();
    assert_eq!((column("committee", "operator"), column("committee", "party")), (json!(members), json!([0, 1, 2])));
    assert_eq!(
        (&trace["aggregator"], &trace["committee_hash"]),
        (&json!(members[1]), &json!(committee_hash(&members)))
    );
    assert_eq!(column("pool", "owner"), json!([0, 0, 1, 2, 3, 4].map(owner)));
    let conduct = json!(["sent_best", "sent_best", "sent_best", "sent_best", "sent_worse", "sent_nothing"]);
    assert_eq!((column("pool", "conduct"), &trace["claim"]["kind"]), (conduct, &json!("interfold")));
}

#[tokio::test]
async fn operators_off_the_shortlist_are_not_blamed() {
    let world = World::start(&(0..8).map(|owner| (owner, U256::ONE)).collect::<Vec<_>>()).await;
    let draw = world.draw().await;
    let mut best_first: Vec<_> = (0..8).collect();
    best_first.sort_by_key(|&index| draw.score(operator(index), U256::ONE));
    for &index in &best_first[..6] {
        world.submit(draw.e3_id, index, U256::ONE).await;
    }
    world.run(&["trace", "0"]).reports(0, &["2 operators off the shortlist sent nothing", "Every other sent its best"]);
}

#[tokio::test]
async fn each_outcome_is_listed_and_a_wrong_committee_exits_1() {
    let world = World::usual().await;
    world.run(&["list"]).reports(0, &["0 requests"]);
    world.decided(5).await;
    world.decided(3).await;
    let late = world.dev.request(0).await.unwrap();
    world.dev.settle(61, &[world.dev.respond(late, U256::ONE).await.unwrap()]).await.unwrap();
    world.finalize(late).await;
    world
        .run(&["list"])
        .reports(0, &["finalized", "failed: too few members", "failed: formation timed out", "degraded"]);
    world.run(&["trace", "1"]).reports(0, &["candidates for 2 of 3 seats", "failed (too few members)"]);
    world.run(&["trace", "2"]).reports(0, &["after the randomness deadline", "failed (formation timed out)"]);

    world.dev.settle(1, &[world.dev.drill_wrong_committee(true).await.unwrap()]).await.unwrap();
    world.decided(5).await;
    world.run(&["trace", "3"]).reports(1, &["DIFFERS", "was seated, but its ticket wins no seat", "was left out"]);
    assert_eq!(world.json(&["trace", "3"])["claim"], Value::Null);
    world.run(&["list"]).reports(1, &["DIFFERS"]);
    let listed = world.json(&["list"]);
    let agrees: Value =
        listed["requests"].as_array().unwrap().iter().map(|request| request["agrees"].clone()).collect();
    assert_eq!(agrees, json!([true, true, true, false]));
}

#[tokio::test]
async fn an_id_works_as_pasted_and_an_unknown_one_is_explained() {
    let world = World::usual().await;
    world.draw().await;
    let id = world.draw().await.e3_id;
    let hex = B256::from(id).to_string();
    let (decimal, upper, padded) = (id.to_string(), hex.to_uppercase(), format!(" {hex}\n"));
    for words in [&[&*hex][..], &[&decimal], &[&upper], &[&padded], &[&hex[2..]], &[&hex[..30], &hex[30..]], &["1"]] {
        assert_eq!(world.json(&[&["trace"], words].concat())["e3_id"], hex, "{words:?}");
    }
    for (words, cause) in [
        (&["2"][..], "has requests 0 to 1"),
        (&[&(id + U256::ONE).to_string()], "unknown request 2"),
        (&[&e3_id(owner(0), 1).to_string()], "belongs to an Interfold contract at"),
        (&["0", "1"], "more than one id"),
        (&["0x"], "is not an E3 id"),
        (&[&format!("{hex}00")], "is not an E3 id"),
    ] {
        world.run(&[&["trace"], words].concat()).refuses(cause);
    }
}

#[tokio::test]
async fn two_to_the_200_tickets_are_verified_and_left_unsearched() {
    let giant: U256 = U256::ONE << 200;
    let world = World::start(&[(0, giant), (1, U256::ONE), (2, U256::ONE), (3, U256::from(9))]).await;
    let e3_id = world.draw().await.e3_id;
    for (index, ticket) in [(0, giant), (1, U256::ONE), (2, U256::ONE)] {
        world.submit(e3_id, index, ticket).await;
    }
    world.finalize(e3_id).await;
    world.run(&["trace", "0"]).reports(0, &["best ticket was not checked", "200,000,000 hashes", "The chain agrees"]);
    let pool = &world.json(&["trace", "0"])["pool"];
    assert_eq!((&pool[0]["tickets"], &pool[0]["conduct"]), (&json!(giant.to_string()), &json!("not_checked")));
    assert_eq!(pool[1]["conduct"], "sent_best");
    assert_eq!(world.json(&["trace", "0", "--hash-budget", "1"])["pool"][2]["conduct"], "not_checked");
    world.run(&["odds"]).reports(0, &["1.607e60", "100.0000%"]);
}

#[tokio::test]
async fn a_large_pool_shows_progress() {
    let world = World::start(&[0, 1, 2].map(|owner| (owner, U256::from(10_000_000)))).await;
    world.draw().await;
    let output = world.command(&world.url, &["trace", "0"]).env("RAYON_NUM_THREADS", "1").output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && said.contains(" of 30,000,000"), "{said}");
}
