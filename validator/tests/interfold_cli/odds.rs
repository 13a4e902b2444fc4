//! `odds`, where the answer is known: one of four owners is left out of three seats.

use alloy_primitives::U256;
use quorate_chain::interfold::stand_ins::TestnetBonding;
use serde_json::Value;

use crate::world::{World, operator, owner};

#[track_caller]
fn assert_chances(report: &Value, key: &str, expected: &[f64]) {
    let found: Vec<_> = report["owners"].as_array().unwrap().iter().map(|row| row[key].as_f64().unwrap()).collect();
    let bound = report["error_bound"].as_f64().unwrap();
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < bound),
        "{found:?}"
    );
}

#[tokio::test]
async fn odds_follow_owners_and_show_what_buying_changes() {
    let world = World::start(&[(0, 4), (0, 6), (1, 10), (2, 10), (3, 10)].map(|(who, n)| (who, U256::from(n)))).await;
    world.run(&["odds"]).reports(0, &["committee of 3", "75.0000%", "within 1e-9"]);
    // With twice the tickets, an owner is left out only if it loses three times: 3/5 * 2/4 * 1/3.
    assert_chances(&world.json(&["odds", "--buy", "10"]), "chance_after", &[0.9; 4]);
    let [second, newcomer] = [1, 9].map(|index| owner(index).to_string());
    assert_chances(&world.json(&["odds", "--buy", "10", "--owner", &second]), "chance_after", &[0.7, 0.9, 0.7, 0.7]);
    world.run(&["odds", "--buy", "10", "--owner", &newcomer]).reports(0, &["0.0000%", "60.0000%", "buys 10"]);
    world.run(&["odds", "--size", "1"]).reports(0, &["no committee can form"]);
    world.run(&["odds", "--size", "7"]).refuses("0 (3 seats), 1 (9 seats)");

    let leave = TestnetBonding::deregisterCall { operator: operator(4) };
    world.dev.settle(1, &[world.dev.chain.send(world.dev.deployment.bonding, &leave).await.unwrap()]).await.unwrap();
    assert_chances(&world.json(&["odds"]), "chance", &[1.0; 3]);
}
