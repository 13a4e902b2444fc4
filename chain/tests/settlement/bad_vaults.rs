//! What a developer's choice of vault, or the size of a receipt, can cost a validator.

use alloy_primitives::{U256, bytes};
use quorate_chain::settlement::{Hopeless, MAX_CALLDATA, Payout, Progress::*, Setback, VaultProblem, bindings::Terms};
use quorate_rules::necter::rewards::Rewards;

use crate::{anvil::*, payer::*, world::*};

#[track_caller]
fn hopeless(setback: Setback) -> Hopeless {
    let Setback::Hopeless(reason) = setback else { panic!("{setback}") };
    reason
}

#[tokio::test]
async fn an_underfunded_vault_is_settled_once_it_is_funded() {
    let world = World::start(necta(9)).await;
    let (mut payer, rewards) = (Payer::new(&world, 11).await, world.rewards(EPOCH));
    let underfunded = VaultProblem::Underfunded { vault: world.vault, unreserved: necta(9), gross: necta(10) };
    assert!(matches!(payer.setback(&rewards).await, Setback::Vault(problem) if problem == underfunded));
    world.fund(necta(1)).await;
    payer.settles(&rewards).await;
    assert_eq!(payer.mined().await, 1);
}

#[tokio::test]
async fn nothing_is_sent_to_an_address_that_is_not_the_receipts_vault() {
    let world = World::start(necta(100)).await;
    let (dev, mut payer) = (&world.chain.dev, Payer::new(&world, 11).await);
    let at = |vault_address| Rewards { vault_address, ..world.rewards(EPOCH) };
    assert_eq!(hopeless(payer.setback(&at(world.terms.token)).await), Hopeless::NotAVault(world.terms.token));

    let other_network = dev.deploy_verifier(word(1), &world.validators.set).await.unwrap();
    for (terms, term) in [
        (Terms { projectId: word(1), ..world.terms }, "project"),
        (Terms { token: STRANGER, ..world.terms }, "token"),
        (Terms { epochSecs: 7200, ..world.terms }, "epoch length"),
        (Terms { verifier: other_network, ..world.terms }, "network"),
    ] {
        let vault = dev.deploy_vault(terms).await.unwrap();
        assert_eq!(hopeless(payer.setback(&at(vault)).await), Hopeless::OtherTerms { vault, term });
    }
    let other_set = dev.deploy_verifier(NETWORK, &Validators::new(1).set).await.unwrap();
    for verifier in [other_set, STRANGER] {
        let vault = dev.deploy_vault(Terms { verifier, ..world.terms }).await.unwrap();
        world.chain.settle(&[dev.mint(&world.chain.contracts, vault, necta(10)).await.unwrap()]).await;
        assert!(matches!(payer.setback(&at(vault)).await, Setback::Vault(VaultProblem::Refuses { .. })));
    }

    assert!(matches!(payer.setback(&at(STRANGER)).await, Setback::Vault(VaultProblem::NoCode(STRANGER))));
    world.chain.pass(DAY).await;
    assert_eq!(hopeless(payer.setback(&at(STRANGER)).await), Hopeless::NeverDeployed(STRANGER));
    assert_eq!(payer.mined().await, 0);
}

#[tokio::test]
async fn a_token_that_fails_only_in_real_transactions_is_paid_for_three_times() {
    let world = World::start(necta(100)).await;
    let (chain, mut payer, rewards) = (&world.chain, Payer::new(&world, 11).await, world.rewards(EPOCH));
    for _ in 0..3 {
        assert_eq!(payer.step(&rewards).await, Sent);
        // INVALID, which burns all the gas that it is given.
        let honest = chain.replace_code(world.terms.token, bytes!("fe")).await;
        chain.mine(1).await;
        assert!(chain.gas_used().await < 600_000);
        chain.replace_code(world.terms.token, honest).await;
    }
    assert_eq!(hopeless(payer.setback(&rewards).await), Hopeless::KeepsReverting { vault: world.vault, paid: 3 });
}

#[tokio::test]
async fn a_token_that_needs_more_than_the_gas_cap_is_never_paid_for() {
    let world = World::start(necta(100)).await;
    // Loads from 2^20, which costs 2.2 million gas of memory, and then returns the largest balance.
    world.chain.replace_code(world.terms.token, bytes!("62100000515f195f5260205ff3")).await;
    assert_eq!(world.views().unreserved().await.unwrap(), U256::MAX);
    let setback = Payer::new(&world, 11).await.setback(&world.rewards(EPOCH)).await;
    assert!(matches!(setback, Setback::Vault(VaultProblem::Refuses { .. })), "{setback}");
}

#[tokio::test]
async fn an_epoch_settled_with_another_root_is_named() {
    let world = World::start(necta(100)).await;
    world.run(&world.settle_call(&Rewards { merkle_root: word(1), ..world.rewards(EPOCH) })).await;
    world.chain.mine(CONFIRMATIONS).await;
    let setback = Payer::new(&world, 11).await.setback(&world.rewards(EPOCH)).await;
    assert_eq!(hopeless(setback), Hopeless::OtherRoot { vault: world.vault, root: word(1) });
}

#[tokio::test]
async fn the_largest_receipt_that_fits_settles_and_one_more_row_is_refused() {
    let world = World::start(necta(2000)).await;
    let paying = |rows, amount, units| {
        let mut rewards = world.paying(EPOCH, &vec![amount; rows], necta(2), necta(1));
        rewards.compute_units.iter_mut().for_each(|row| row.units = units);
        rewards
    };
    let most_rows = |amount, units| {
        let fits = |rewards: Rewards| Payout::new(rewards.clone(), &world.certify(&rewards)).is_ok();
        Vec::from_iter(1..2000).partition_point(|&rows| fits(paying(rows, amount, units)))
    };
    let (typical, widest) = (most_rows(necta(1), 100), most_rows(U256::MAX >> 11, 999_999));
    let mut payer = Payer::new(&world, 11).await;
    let reason = hopeless(payer.setback(&paying(typical + 1, necta(1), 100)).await);
    assert!(matches!(reason, Hopeless::TooLarge { bytes, .. } if bytes > MAX_CALLDATA), "{reason}");

    payer.settles(&paying(typical, necta(1), 100)).await;
    let block = world.chain.ask("eth_getBlockByNumber", serde_json::json!(["latest", false])).await;
    let raw = world.chain.ask("eth_getRawTransactionByHash", block["transactions"].clone()).await;
    let size = raw.as_str().unwrap().len() / 2 - 1;
    println!("{typical} rows: {size} bytes, {} gas; {widest} of the widest rows", world.chain.gas_used().await);
    assert!((130_800..=128 * 1024).contains(&size) && typical > 1300 && widest > 800, "{size} {typical} {widest}");
}
