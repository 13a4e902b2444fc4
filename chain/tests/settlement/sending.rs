//! A settlement gets through, once, whatever the pool and the fees do.

use alloy_primitives::U256;
use quorate_chain::settlement::{Fees, Progress::*, Setback, WalletProblem};
use serde_json::json;

use crate::{anvil::*, payer::*, world::*};

#[tokio::test]
async fn the_leader_sends_once_and_everyone_waits_for_the_confirmations() {
    let world = World::start(necta(100)).await;
    let (mut leader, mut other) = (Payer::new(&world, 11).await, Payer::new(&world, 12).await);
    let (rewards, next) = (world.rewards(EPOCH), world.rewards(EPOCH + 1));
    assert_eq!(leader.step(&world.paying(EPOCH, &[], U256::ZERO, U256::ZERO)).await, Done);
    assert_eq!(leader.step(&world.rewards(GENESIS / HOUR)).await, Waiting);
    assert_eq!(other.look(&rewards, false).await.unwrap(), Waiting);
    assert_eq!(leader.step(&rewards).await, Sent);
    assert_eq!((leader.step(&rewards).await, leader.step(&next).await), (Waiting, Waiting));

    world.chain.mine(CONFIRMATIONS).await;
    assert_eq!((leader.step(&rewards).await, other.step(&rewards).await), (Confirming, Confirming));
    leader.settles(&next).await;
    assert_eq!((leader.step(&rewards).await, other.look(&rewards, false).await.unwrap()), (Done, Done));
    assert_eq!((leader.mined().await, other.mined().await), (2, 0));
}

#[tokio::test]
async fn an_empty_wallet_names_what_it_needs_and_resumes_with_that() {
    let world = World::start(necta(100)).await;
    let (mut payer, rewards) = (Payer::new(&world, 11).await, world.rewards(EPOCH));
    world.chain.dev.set_ether(payer.wallet.address(), U256::ZERO).await.unwrap();
    let Setback::Wallet(WalletProblem::Empty { address, needed, .. }) = payer.setback(&rewards).await else { panic!() };
    world.chain.dev.set_ether(address, needed).await.unwrap();
    payer.settles(&rewards).await;
}

#[tokio::test]
async fn a_fee_rise_is_followed_up_to_the_ceiling() {
    let world = World::start(necta(100)).await;
    let (mut payer, rewards) = (Payer::new(&world, 11).await, world.rewards(EPOCH));
    assert_eq!(payer.step(&rewards).await, Sent);
    world.limit_blocks_to(100_000).await;
    world.mine_at_base_fee(2 * CEILING).await;
    let setback = payer.setback(&rewards).await;
    assert!(matches!(setback, Setback::Wallet(WalletProblem::FeeCeiling { .. })), "{setback}");

    world.mine_at_base_fee(80 * GWEI).await;
    world.limit_blocks_to(30_000_000).await;
    assert_eq!(world.pooled().await, 1);
    assert_eq!(payer.step(&rewards).await, Sent);
    world.chain.mine(1).await;
    let block = world.chain.ask("eth_getBlockByNumber", json!(["latest", true])).await;
    assert_eq!(block["transactions"][0]["maxFeePerGas"], json!(U256::from(CEILING)));
    assert_eq!((payer.step(&rewards).await, payer.mined().await), (Confirming, 1));
}

#[tokio::test]
async fn a_transaction_that_blocks_leave_out_is_bumped_after_three() {
    let world = World::start(necta(100)).await;
    let (mut payer, rewards) = (Payer::new(&world, 11).await, world.rewards(EPOCH));
    assert_eq!(payer.step(&rewards).await, Sent);
    world.limit_blocks_to(100_000).await;
    world.chain.mine(2).await;
    assert_eq!(payer.step(&rewards).await, Waiting);
    world.chain.mine(1).await;
    world.limit_blocks_to(30_000_000).await;
    assert_eq!(world.pooled().await, 1);
    payer.settles(&rewards).await;
    assert_eq!(payer.mined().await, 1);
}

#[tokio::test]
async fn a_nonce_stuck_since_an_earlier_run_is_outbid_within_the_ceiling() {
    let world = World::start(necta(100)).await;
    let (mut payer, rewards) = (Payer::new(&world, 11).await, world.rewards(EPOCH));
    payer.leave(Fees { tip: 20 * GWEI, max: 40 * GWEI }).await;
    payer.settles(&rewards).await;
    assert_eq!(payer.mined().await, 1);

    let next = world.rewards(EPOCH + 1);
    payer.leave(Fees { tip: 2 * CEILING, max: 2 * CEILING }).await;
    let setback = payer.setback(&next).await;
    assert!(matches!(setback, Setback::Wallet(WalletProblem::StuckNonce { nonce: 1, .. })), "{setback}");
    world.chain.mine(1).await;
    payer.settles(&next).await;
}

#[tokio::test]
async fn a_dropped_or_reorganized_transaction_is_sent_again_any_number_of_times() {
    let world = World::start(necta(100)).await;
    let (mut payer, rewards) = (Payer::new(&world, 11).await, world.rewards(EPOCH));
    assert_eq!(payer.step(&rewards).await, Sent);
    for _ in 0..4 {
        world.chain.ask("anvil_dropAllTransactions", json!([])).await;
        world.chain.mine(1).await;
        payer.settles(&rewards).await;
        world.chain.roll_back(1).await;
    }
    payer.settles(&rewards).await;
    assert_eq!((payer.mined().await, world.views().unreserved().await.unwrap()), (1, necta(90)));
}

#[tokio::test]
async fn the_next_leader_yields_to_a_settlement_in_the_pool() {
    let world = World::start(necta(100)).await;
    let (mut first, mut second) = (Payer::new(&world, 11).await, Payer::new(&world, 12).await);
    let rewards = world.rewards(EPOCH);
    assert_eq!((first.step(&rewards).await, second.step(&rewards).await), (Sent, Waiting));
    world.chain.mine(1).await;
    assert_eq!((first.step(&rewards).await, second.step(&rewards).await), (Confirming, Confirming));
    assert_eq!((first.mined().await, second.mined().await), (1, 0));
}

#[tokio::test]
async fn the_loser_of_a_race_cancels_rather_than_pay_for_a_revert() {
    let world = World::start(necta(100)).await;
    let (mut loser, rewards) = (Payer::new(&world, 11).await, world.paying(EPOCH, &[necta(1); 40], necta(2), necta(1)));
    assert_eq!(loser.step(&rewards).await, Sent);
    // The block has room only for the stranger's, which offers more.
    world.limit_blocks_to(1_000_000).await;
    world.run(&world.settle_call(&rewards)).await;
    assert_eq!(world.pooled().await, 1);

    assert_eq!(loser.look(&rewards, false).await.unwrap(), Confirming);
    world.chain.mine(1).await;
    assert_eq!((loser.mined().await, world.chain.gas_used().await), (1, 21_000));
}
