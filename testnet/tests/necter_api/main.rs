//! Necter's read routes, the OpenAPI document and `quorate necter check`, on one testnet that has seen everything.

mod alterations;
mod checking;
#[allow(dead_code, reason = "shared with the other tests")]
#[path = "../testnet/harness.rs"]
mod harness;
mod listings;
mod mock;
mod openapi;
mod routes;
mod shapes;
mod stored;
mod world;

use world::World;

#[tokio::test(flavor = "multi_thread")]
async fn a_network_with_fallback_contested_and_closed_epochs_is_served_and_checked() {
    let world = World::make().await;
    openapi::every_route_answers_as_documented(&world).await;
    routes::validators_and_the_hub_answer_alike(&world).await;
    routes::filters_and_pages_select_the_right_rows(&world).await;
    routes::ids_work_as_pasted(&world).await;
    routes::browsers_may_read(&world).await;
    checking::the_hub_and_a_validator_hold(&world).await;
    let recording = mock::Recording::of(&world).await;
    routes::long_polls_end_with_news_and_a_restart_repeats_nothing(&world).await;
    drop(world);
    checking::limits_and_short_pages_change_nothing(&recording).await;
    checking::what_is_missing_or_broken_is_said(&recording).await;
    checking::signed_but_wrong_objects_are_found(&recording).await;
    alterations::each_is_reported_or_known_to_be_uncovered(&recording).await;
}
