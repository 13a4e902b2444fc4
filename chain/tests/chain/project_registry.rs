//! The rules of ProjectRegistry.

use alloy_primitives::U256;
use alloy_primitives::aliases::U48;
use quorate_chain::contracts::ProjectRegistry::*;
use quorate_rules::necter::project::project_id;

use crate::anvil::*;

fn version(consensus: u64, minimum: u64) -> Version {
    Version {
        consensusHash: word(consensus),
        manifestHash: word(0),
        minCollateral: necta(minimum),
        disputeWindowSecs: 7200,
    }
}

#[tokio::test]
async fn registration_checks_the_slug_and_the_terms() {
    let chain = Anvil::start().await;
    let registry = chain.contracts.project_registry;
    let register = |slug: &str, epoch_secs, first| registerCall { slug: slug.into(), epochSecs: epoch_secs, first };

    for slug in ["a-0", "a--9z", &"z".repeat(48)] {
        let id = chain.rpc.call(registry, &register(slug, 86_400, version(1, 1))).await.unwrap();
        assert_eq!(id, project_id(alloy_primitives::Address::ZERO, slug).unwrap());
    }
    for slug in ["", "ab", &"z".repeat(49), "-ab", "ab-", "aBc", "a_c", "a/c", "a:c", "añc"] {
        chain.refuses(DEVELOPER, registry, &register(slug, 3600, version(1, 1)), "InvalidSlug()").await;
    }
    for epoch_secs in [0, 1800, 5 * 3600, 48 * 3600] {
        chain.refuses(DEVELOPER, registry, &register("new", epoch_secs, version(1, 1)), "InvalidEpochLength()").await;
    }
    for minimum in [necta(1) - U256::ONE, necta(1_000_000) + U256::ONE] {
        let first = Version { minCollateral: minimum, ..version(1, 1) };
        chain.refuses(DEVELOPER, registry, &register("new", 3600, first), "InvalidMinCollateral()").await;
    }
    for window in [3599, 604_801] {
        let first = Version { disputeWindowSecs: window, ..version(1, 1) };
        chain.refuses(DEVELOPER, registry, &register("new", 3600, first), "InvalidDisputeWindow()").await;
    }
    chain.refuses(DEVELOPER, registry, &register("sample", 3600, version(1, 1)), "AlreadyRegistered()").await;
}

#[tokio::test]
async fn a_version_takes_effect_in_the_first_epoch_that_starts_an_hour_or_more_later() {
    let chain = Anvil::start().await;
    let (registry, id) = (chain.contracts.project_registry, chain.project_id);
    let publish = |number, next| publishVersionCall { projectId: id, version: number, next };
    chain.refuses(STRANGER, registry, &publish(2, version(2, 20)), "NotDeveloper()").await;
    chain.refuses(DEVELOPER, registry, &publish(3, version(2, 20)), "NotNextVersion()").await;

    // Version 2 is exactly an hour ahead of epoch 3. Versions 3 and 4 just miss it, and the later one counts.
    for (number, time) in [(2, 2 * HOUR), (3, 2 * HOUR + 1), (4, 2 * HOUR + 2)] {
        let call = publish(number, version(number.into(), u64::from(number) * 10));
        let sent = chain.dev.send_as(DEVELOPER, registry, &call).await.unwrap();
        chain.dev.mine_at(GENESIS + time).await.unwrap();
        chain.dev.confirm(&[sent]).await.unwrap();
    }
    let mut follower = chain.follower();
    follower.sync().await.unwrap();
    let projects = follower.projects();
    for (epoch, hash) in (GENESIS / HOUR..).zip([None, None, Some(0xc1), Some(2), Some(4), Some(4)]) {
        let call = consensusHashAtCall { projectId: id, epoch: U48::from(epoch) };
        assert_eq!(chain.rpc.call(registry, &call).await.unwrap(), word(hash.unwrap_or(0)));
        assert_eq!(projects.get(&id).unwrap().consensus_hash(epoch), hash.map(word));
    }

    for (time, minimum, window) in [(3 * HOUR - 1, MINIMUM, 3600), (3 * HOUR, 20, 7200), (4 * HOUR, 40, 7200)] {
        chain.dev.mine_at(GENESIS + time).await.unwrap();
        let terms = chain.rpc.call(registry, &termsOfCall { projectId: id }).await.unwrap();
        assert_eq!((terms.minCollateral, terms.disputeWindowSecs), (necta(minimum), window));
    }
}
