//! The rules of the token and of Staking.

use alloy_primitives::{Address, U256};
use quorate_chain::contracts::NectaToken::{approveCall, mintCall};
use quorate_chain::contracts::Staking::*;
use quorate_chain::dev::DevError;

use crate::anvil::*;

const NO_ROLE: &str = "AccessControlUnauthorizedAccount(address,bytes32)";

#[tokio::test]
async fn only_the_owner_mints() {
    let chain = Anvil::start().await;
    let mint = mintCall { to: STRANGER, amount: necta(1) };
    chain.refuses(STRANGER, chain.contracts.token, &mint, "OwnableUnauthorizedAccount(address)").await;

    let refused = chain.dev.send_as(STRANGER, chain.contracts.token, &mint).await.unwrap();
    assert!(matches!(chain.dev.confirm(&[refused]).await, Err(DevError::Unmined(_))));
    chain.pass(12).await;
    assert!(matches!(chain.dev.confirm(&[refused]).await, Err(DevError::Reverted(_))));
}

#[tokio::test]
async fn a_bond_goes_from_the_minimum_to_withdrawal_and_starts_afresh() {
    let chain = Anvil::start().await;
    let (owner, staking, id) = (chain.miner.address(), chain.contracts.staking, chain.subscription_id(1));
    let bond = |amount| bondCall { projectId: chain.project_id, nodeKey: word(1), amount };
    let pay = |payout| setPayoutCall { subscriptionId: id, payout };
    let (unbond, withdraw) = (unbondCall { subscriptionId: id }, withdrawCall { subscriptionId: id });
    let funds = chain.balance(owner).await;
    chain.run(owner, chain.contracts.token, &approveCall { spender: staking, value: U256::MAX }).await;

    chain.refuses(owner, staking, &unbond, "UnknownSubscription()").await;
    chain.refuses(owner, staking, &bond(necta(MINIMUM) - U256::ONE), "BelowMinimum()").await;
    chain.refuses(owner, staking, &bondCall { projectId: word(9), ..bond(necta(MINIMUM)) }, "UnknownProject()").await;
    chain.run(owner, staking, &bond(necta(MINIMUM))).await;
    chain.refuses(owner, staking, &bond(U256::ZERO), "ZeroAmount()").await;
    chain.run(owner, staking, &bond(necta(1))).await;
    let bonded = chain.subscription(id).await;
    assert_eq!((bonded.payout, bonded.collateral), (owner, necta(MINIMUM + 1)));

    chain.refuses(STRANGER, staking, &pay(STRANGER), "NotOwner()").await;
    chain.refuses(owner, staking, &pay(Address::ZERO), "ZeroAddress()").await;
    chain.run(owner, staking, &pay(STRANGER)).await;
    assert_eq!(chain.subscription(id).await.payout, STRANGER);

    chain.refuses(owner, staking, &withdraw, "NotReleased()").await;
    chain.refuses(STRANGER, staking, &unbond, "NotOwner()").await;
    let unbonded = chain.run(owner, staking, &unbond).await;
    assert_eq!(chain.subscription(id).await.releaseAt, unbonded.timestamp + DAY);
    chain.refuses(owner, staking, &unbond, "Unbonding()").await;
    chain.refuses(owner, staking, &bond(necta(1)), "Unbonding()").await;
    chain.pass(DAY - 1).await;
    chain.refuses(owner, staking, &withdraw, "NotReleased()").await;
    chain.pass(1).await;
    chain.refuses(STRANGER, staking, &withdraw, "NotOwner()").await;
    chain.run(owner, staking, &withdraw).await;
    assert_eq!(chain.balance(owner).await, funds, "the bond returns to its owner, not to the payout address");

    chain.refuses(owner, staking, &bond(necta(1)), "BelowMinimum()").await;
    chain.run(owner, staking, &bond(necta(MINIMUM))).await;
    assert_eq!(chain.subscription(id).await.payout, owner);
    assert_eq!(chain.event_count(staking).await, 6);
}

#[tokio::test]
async fn a_slash_waits_for_its_window_then_jails_until_a_top_up_reaches_the_minimum() {
    let chain = Anvil::start().await;
    let (staking, id) = (chain.contracts.staking, chain.subscription_id(1));
    let propose = |share| proposeSlashCall { subscriptionId: id, evidenceHash: word(7), shareBp: share };
    let execute = executeSlashCall { evidenceHash: word(7) };
    chain.refuses(OPERATOR, staking, &propose(5000), "UnknownSubscription()").await;
    chain.bond([1]).await;

    chain.refuses(STRANGER, staking, &propose(5000), NO_ROLE).await;
    chain.refuses(OPERATOR, staking, &propose(0), "InvalidShare()").await;
    chain.refuses(OPERATOR, staking, &propose(10_001), "InvalidShare()").await;
    chain.refuses(STRANGER, staking, &execute, "NoPendingSlash()").await;
    chain.run(OPERATOR, staking, &propose(5000)).await;
    chain.refuses(OPERATOR, staking, &propose(5000), "EvidenceUsed()").await;
    chain.pass(HOUR - 1).await;
    chain.refuses(STRANGER, staking, &execute, "DisputeWindowOpen()").await;
    chain.run(STRANGER, staking, &execute).await;

    let slashed = chain.subscription(id).await;
    assert_eq!((slashed.collateral, slashed.jailed), (necta(5), true));
    assert_eq!(chain.balance(OPERATOR).await, necta(5), "the treasury is paid");
    chain.refuses(STRANGER, staking, &execute, "NoPendingSlash()").await;
    chain.refuses(OPERATOR, staking, &propose(5000), "EvidenceUsed()").await;

    chain.settle(&[chain.relay(chain.bond_intent(1, 4)).await]).await;
    assert!(chain.subscription(id).await.jailed);
    chain.settle(&[chain.relay(chain.bond_intent(1, 1)).await]).await;
    assert!(!chain.subscription(id).await.jailed);
}

#[tokio::test]
async fn pending_slashes_block_withdrawal_and_never_take_more_than_the_bond() {
    let chain = Anvil::start().await;
    let (owner, staking, id) = (chain.miner.address(), chain.contracts.staking, chain.subscription_id(1));
    let propose = |evidence| proposeSlashCall { subscriptionId: id, evidenceHash: word(evidence), shareBp: 8000 };
    let (cancel, withdraw) = (cancelSlashCall { evidenceHash: word(1) }, withdrawCall { subscriptionId: id });
    chain.bond([1, 2]).await;
    chain.run(owner, staking, &unbondCall { subscriptionId: id }).await;
    for evidence in 1..=3 {
        chain.run(OPERATOR, staking, &propose(evidence)).await;
    }
    chain.pass(DAY).await;

    chain.refuses(owner, staking, &cancel, NO_ROLE).await;
    chain.run(OPERATOR, staking, &cancel).await;
    chain.refuses(OPERATOR, staking, &cancel, "NoPendingSlash()").await;
    chain.refuses(OPERATOR, staking, &executeSlashCall { evidenceHash: word(1) }, "NoPendingSlash()").await;
    chain.refuses(OPERATOR, staking, &propose(1), "EvidenceUsed()").await;
    for evidence in 2..=3 {
        chain.refuses(owner, staking, &withdraw, "SlashPending()").await;
        chain.run(STRANGER, staking, &executeSlashCall { evidenceHash: word(evidence) }).await;
    }
    chain.run(owner, staking, &withdraw).await;
    assert_eq!(chain.balance(OPERATOR).await, necta(MINIMUM));
    assert_eq!(chain.balance(staking).await, necta(MINIMUM), "the other bond is whole");
}
