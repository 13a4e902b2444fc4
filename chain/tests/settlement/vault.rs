//! The rules of RewardVault.

use alloy_primitives::U256;
use quorate_chain::settlement::bindings::{RewardVault::*, Status};
use quorate_chain::settlement::{claim_call, settle_call};
use quorate_proto::{Claim, Kind};
use quorate_rules::necter::rewards::{Rewards, Totals};
use quorate_rules::necter::{amount::Amount, canon::Canonical, consensus::RewardModel};

use crate::{anvil::*, world::*};

#[tokio::test]
async fn only_the_certified_receipt_of_this_vault_settles_and_only_once() {
    let world = World::start(necta(100)).await;
    let (good, next) = (world.rewards(EPOCH), world.rewards(EPOCH + 1));
    let unbalanced = Totals { gross: Amount::tokens(9), ..good.totals };
    for (certified, error) in [
        (Rewards { chain_id: 1, ..good.clone() }, "OtherChain()"),
        (Rewards { project_id: word(1), ..good.clone() }, "OtherProject()"),
        (Rewards { vault_address: STRANGER, ..good.clone() }, "OtherVault()"),
        (Rewards { reward_token: STRANGER, ..good.clone() }, "OtherToken()"),
        (Rewards { epoch_secs: 7200.try_into().unwrap(), ..good.clone() }, "NotTheReceiptsClaim()"),
        (Rewards { totals: unbalanced, ..good.clone() }, "UnbalancedTotals()"),
    ] {
        world.refuses(&world.settle_call(&certified), error).await;
    }

    let (text, right) = (good.canonical(), rewards_claim(&good));
    let forged = Rewards { merkle_root: word(1), ..good.clone() };
    for wrong in [
        Claim { kind: Kind::Reputation, ..right },
        Claim { at: right.at - 1, ..right },
        Claim { subject: rewards_claim(&next).subject, ..right },
        Claim { digest: forged.hash(), ..right },
    ] {
        world.refuses(&settle_call(&text, &world.validators.certify(&[wrong])).unwrap(), "NotTheReceiptsClaim()").await;
    }
    let mut relabelled = world.certify(&good);
    relabelled.claim.digest = forged.hash();
    world.refuses(&settle_call(&forged.canonical(), &relabelled).unwrap(), "BadSignature()").await;
    let strangers = Validators::numbered(9, 0, 4).certify(&[right]);
    world.refuses(&settle_call(&text, &strangers).unwrap(), "UnknownSet()").await;
    for cut in [&text[..0], &text[1..], &text[..text.len() - 1], br#"{"chain_id":1"}"#] {
        world.refuses(&settle_call(cut, &world.certify(&good)).unwrap(), "MalformedReceipt()").await;
    }

    world.run(&world.settle_call(&good)).await;
    world.refuses(&world.settle_call(&good), "AlreadySettled()").await;
    world.refuses(&world.settle_call(&forged), "AlreadySettled()").await;
    world.run(&world.settle_call(&Rewards { reward_model: RewardModel::EpochPool, ..next })).await;
    assert_eq!(world.views().unreserved().await.unwrap(), necta(80));
}

#[tokio::test]
async fn everyone_is_paid_once_and_only_after_the_challenge() {
    let world = World::start(necta(25)).await;
    let (chain, rewards, release) = (&world.chain, world.rewards(EPOCH), releaseCall { epoch: EPOCH });
    let claim = |index| claim_call(&rewards, miner(index)).unwrap();
    world.refuses(&claim(0), "NotSettled()").await;
    world.run(&world.settle_call(&world.rewards(EPOCH + 1))).await;
    world.run(&world.settle_call(&rewards)).await;
    let (settlement, head) = (world.views().settlement(EPOCH).await.unwrap(), chain.head().await);
    assert_eq!((settlement.status, settlement.root), (Status::Settled, rewards.merkle_root));
    assert_eq!((settlement.blockNumber, settlement.claimableAt), (head.number, head.timestamp + HOUR));

    chain.pass(HOUR - 1).await;
    world.refuses(&claim(0), "ChallengeRunning()").await;
    world.refuses(&release, "ChallengeRunning()").await;
    chain.pass(1).await;
    chain.refuses(ARBITER, world.vault, &vetoCall { epoch: EPOCH }, "ChallengeOver()").await;
    world.refuses(&claimCall { amount: necta(2), ..claim(0) }, "NotInRoot()").await;
    world.refuses(&claimCall { miner: STRANGER, ..claim(0) }, "NotInRoot()").await;
    world.refuses(&claimCall { epoch: EPOCH + 1, ..claim(0) }, "NotInRoot()").await;
    for (index, amount) in [(0, 1), (1, 2), (2, 4)] {
        assert!(!world.views().is_claimed(EPOCH, miner(index)).await.unwrap());
        world.run(&claim(index)).await;
        world.refuses(&claim(index), "AlreadyPaid()").await;
        assert!(world.views().is_claimed(EPOCH, miner(index)).await.unwrap());
        assert_eq!(chain.balance(miner(index)).await, necta(amount));
    }
    world.run(&release).await;
    world.refuses(&release, "AlreadyPaid()").await;
    assert_eq!((chain.balance(DEVELOPER).await, chain.balance(TREASURY).await), (necta(2), necta(1)));
    assert_eq!((chain.balance(world.vault).await, world.views().unreserved().await.unwrap()), (necta(15), necta(5)));
}

#[tokio::test]
async fn a_veto_is_final_and_frees_the_reserve_for_an_underfunded_epoch() {
    let world = World::start(necta(20) - U256::ONE).await;
    let (vetoed, next, veto) = (world.rewards(EPOCH), world.rewards(EPOCH + 1), vetoCall { epoch: EPOCH });
    world.chain.refuses(ARBITER, world.vault, &veto, "NotSettled()").await;
    world.run(&world.settle_call(&vetoed)).await;
    world.refuses(&world.settle_call(&next), "Underfunded(uint256,uint256)").await;

    world.refuses(&veto, "NotArbiter()").await;
    world.chain.run(ARBITER, world.vault, &veto).await;
    world.chain.refuses(ARBITER, world.vault, &veto, "NotSettled()").await;
    assert_eq!(world.views().unreserved().await.unwrap(), necta(20) - U256::ONE);
    world.refuses(&world.settle_call(&vetoed), "AlreadySettled()").await;
    world.run(&world.settle_call(&next)).await;

    world.chain.pass(HOUR).await;
    world.refuses(&claim_call(&vetoed, miner(0)).unwrap(), "NotSettled()").await;
    world.refuses(&releaseCall { epoch: EPOCH }, "NotSettled()").await;
}

#[tokio::test]
async fn a_root_that_promises_more_than_its_total_cannot_reach_other_funds() {
    let world = World::start(necta(100)).await;
    let greedy = world.paying(EPOCH, &[necta(8)], U256::ZERO, U256::ZERO);
    world.run(&world.settle_call(&Rewards { totals: world.rewards(EPOCH).totals, ..greedy.clone() })).await;
    world.chain.pass(HOUR).await;
    world.refuses(&claim_call(&greedy, miner(0)).unwrap(), "OverMinersTotal()").await;
}

#[tokio::test]
async fn the_largest_amounts_are_paid_exactly() {
    let world = World::start(U256::ZERO).await;
    // A token of its own, so that the vault can hold the whole supply.
    let contracts = world.chain.dev.deploy().await.unwrap();
    let terms = quorate_chain::settlement::bindings::Terms { token: contracts.token, ..world.terms };
    let vault = world.chain.dev.deploy_vault(terms.clone()).await.unwrap();
    let mut world = World { terms, vault, ..world };
    world.chain.contracts = contracts;
    world.fund(U256::MAX).await;

    let (most, rest) = (U256::MAX - necta(3), necta(1));
    let rewards = world.paying(EPOCH, &[most, rest], rest, rest);
    assert_eq!(rewards.totals.gross.0, U256::MAX);
    world.run(&world.settle_call(&rewards)).await;
    world.refuses(&world.settle_call(&world.rewards(EPOCH + 1)), "Underfunded(uint256,uint256)").await;
    world.chain.pass(HOUR).await;
    world.run(&claim_call(&rewards, miner(0)).unwrap()).await;
    world.run(&releaseCall { epoch: EPOCH }).await;
    assert_eq!((world.chain.balance(miner(0)).await, world.chain.balance(vault).await), (most, rest));
}
