//! The indexes, as rounds change state and the process restarts.

use std::sync::Arc;

use quorate::api::explorer::Explorer;
use quorate_rules::sealed::round::RoundState::{self, *};
use quorate_testnet::client::Api;
use serde_json::{Value, json};

use crate::{
    stored::{PROJECTS, Stored},
    world::get,
};

async fn all(api: &Api, list: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), json!(""));
    while let Some(at) = cursor.as_str() {
        let mut page = get(api, &format!("{list}&limit=173&cursor={at}")).await;
        items.append(page["items"].as_array_mut().unwrap());
        cursor = page["next_cursor"].take();
    }
    items
}

/// Each filter gives what filtering the whole list gives, and each round is counted and announced once.
async fn assert_consistent(api: &Api, stored: &Stored, finalized: usize) {
    let whole = all(api, "/v1/explorer/rounds?").await;
    for state in [Pending, Escalated, Failed, Finalized].map(|state| json!(state)) {
        let query = format!("/v1/explorer/rounds?state={}", state.as_str().unwrap());
        let mut expected: Vec<_> = whole.iter().filter(|round| round["state"] == state).cloned().collect();
        assert!(all(api, &query).await == expected, "{query}");
        expected.retain(|round| round["module_address"] == json!(PROJECTS[1]));
        assert!(all(api, &format!("{query}&module={}", PROJECTS[1])).await == expected, "{query} with a module");
    }
    assert!(all(api, "/v1/explorer/rounds?kind=task").await == whole);
    assert_eq!(whole.iter().filter(|round| round["state"] == "finalized").count(), finalized);
    assert_eq!(all(api, "/v1/events?type=round.finalized").await.len(), finalized);
    let epochs = all(api, "/v1/explorer/epochs?").await;
    assert_eq!(epochs.iter().map(|epoch| epoch["rounds"].as_u64().unwrap()).sum::<u64>(), 5000);
    let last_day = whole.iter().filter(|round| round["created_at"].as_u64().unwrap() >= stored.now - 86_400 + 60);
    assert_eq!(get(api, "/v1/explorer/stats").await["rounds_24h"], last_day.count());
}

#[tokio::test(flavor = "multi_thread")]
async fn lists_follow_rounds_that_end_late_or_after_failing_and_across_a_restart() {
    let stored = Arc::new(Stored::new(100, 50).unwrap());
    let ids: Vec<_> = stored.archive().oldest_first(&[]).map(|row| row.unwrap().1.round_id).collect();
    let set =
        |places: &[usize], state: RoundState| stored.states.lock().extend(places.iter().map(|&at| (ids[at], state)));
    set(&[1, 51, 4999], Pending);
    set(&[2, 4501], Escalated);
    let (api, mut catch_up) = stored.start().await.unwrap();
    assert_consistent(&api, &stored, 4495).await;

    // The first round had failed.
    set(&[0, 51], Finalized);
    (0..10).for_each(|_| catch_up().unwrap());
    assert_consistent(&api, &stored, 4497).await;

    set(&[1, 2], Finalized);
    let (api, _) = stored.start().await.unwrap();
    assert_consistent(&api, &stored, 4499).await;
    assert_eq!(all(&api, "/v1/events?type=round.escalated").await.len(), 2);
}
