//! Signed intents.

use alloy_primitives::{Address, U256};
use alloy_sol_types::SolCall;
use quorate_chain::contracts::NectaToken::permitCall;
use quorate_chain::contracts::Staking::{
    Permit, bondBySigCall, setPayoutBySigCall, unbondBySigCall, withdrawBySigCall,
};
use quorate_chain::intent::{Intent, Scope};
use quorate_proto::wallet::Wallet;

use crate::anvil::*;

#[tokio::test]
async fn several_intents_of_one_owner_share_a_block() {
    let chain = Anvil::start().await;
    let subscription_id = chain.subscription_id(1);
    let queued = [
        chain.relay(chain.bond_intent(1, MINIMUM)).await,
        chain.relay(Intent::SetPayout { subscription_id, payout: STRANGER }).await,
        chain.relay(chain.bond_intent(1, 3)).await,
        chain.relay(Intent::Unbond { subscription_id }).await,
    ];
    let block = chain.settle(&queued).await;
    let bond = chain.subscription(subscription_id).await;
    assert_eq!((bond.collateral, bond.payout, bond.releaseAt), (necta(MINIMUM + 3), STRANGER, block.timestamp + DAY));

    chain.pass(DAY).await;
    chain.settle(&[chain.relay(Intent::Withdraw { subscription_id }).await]).await;
    assert_eq!(chain.subscription(subscription_id).await.owner, Address::ZERO);
}

#[tokio::test]
async fn expired_misdirected_and_replayed_intents_are_refused() {
    let chain = Anvil::start().await;
    let (staking, subscription_id) = (chain.contracts.staking, chain.subscription_id(1));
    let now = U256::from(chain.bond([1]).await.timestamp);
    let scope = chain.dev.scope(&chain.contracts, chain.miner.address()).await.unwrap();
    let flaws = [
        (Scope { deadline: now - U256::ONE, ..scope }, "ExpiredIntent()"),
        (Scope { chain_id: 1, ..scope }, "InvalidSignature()"),
        (Scope { staking: STRANGER, ..scope }, "InvalidSignature()"),
        (Scope { nonce: scope.nonce + U256::ONE, ..scope }, "InvalidSignature()"),
    ];
    let set_payout = Intent::SetPayout { subscription_id, payout: STRANGER };
    for intent in
        [chain.bond_intent(1, 1), set_payout, Intent::Unbond { subscription_id }, Intent::Withdraw { subscription_id }]
    {
        for (scope, error) in flaws {
            chain.refuses_data(STRANGER, staking, intent.sign(&chain.miner, &scope), error).await;
        }
    }

    let signed = setPayoutBySigCall::abi_decode(&set_payout.sign(&chain.miner, &scope)).unwrap();
    chain.run(STRANGER, staking, &signed).await;
    chain.refuses(STRANGER, staking, &signed, "InvalidSignature()").await;
}

#[tokio::test]
async fn forged_and_altered_intents_are_refused() {
    let chain = Anvil::start().await;
    let (staking, subscription_id) = (chain.contracts.staking, chain.subscription_id(1));
    chain.bond([1]).await;
    let scope = chain.dev.scope(&chain.contracts, chain.miner.address()).await.unwrap();
    let (other, unbond) = (Wallet::from_secret(word(2)).unwrap(), Intent::Unbond { subscription_id });

    let mut forged = unbondBySigCall::abi_decode(&unbond.sign(&other, &scope)).unwrap();
    forged.by.owner = chain.miner.address();
    chain.refuses(STRANGER, staking, &forged, "InvalidSignature()").await;
    chain
        .refuses_data(STRANGER, staking, unbond.sign(&other, &Scope { nonce: U256::ZERO, ..scope }), "NotOwner()")
        .await;

    let by = unbondBySigCall::abi_decode(&unbond.sign(&chain.miner, &scope)).unwrap().by;
    let retyped = withdrawBySigCall { subscriptionId: subscription_id, by };
    chain.refuses(STRANGER, staking, &retyped, "InvalidSignature()").await;

    let bond = bondBySigCall::abi_decode(&chain.bond_intent(2, MINIMUM).sign(&chain.miner, &scope)).unwrap();
    chain.refuses(STRANGER, staking, &bondBySigCall { nodeKey: word(3), ..bond }, "InvalidSignature()").await;
}

#[tokio::test]
async fn a_bond_survives_a_permit_that_was_sent_first_but_not_a_bad_one() {
    let chain = Anvil::start().await;
    let (owner, staking) = (chain.miner.address(), chain.contracts.staking);
    let scope = chain.dev.scope(&chain.contracts, owner).await.unwrap();
    let bond = bondBySigCall::abi_decode(&chain.bond_intent(1, MINIMUM).sign(&chain.miner, &scope)).unwrap();

    let unpermitted = bondBySigCall { permit: Permit::default(), ..bond.clone() };
    chain.refuses(STRANGER, staking, &unpermitted, "ERC20InsufficientAllowance(address,uint256,uint256)").await;

    let Permit { deadline, v, r, s } = bond.permit;
    let permit = permitCall { owner, spender: staking, value: bond.amount, deadline, v, r, s };
    chain.run(STRANGER, chain.contracts.token, &permit).await;
    chain.run(OPERATOR, staking, &bond).await;
    assert_eq!(chain.subscription(chain.subscription_id(1)).await.collateral, necta(MINIMUM));
}
