//! The rules of ValidatorRegistry.

use quorate_chain::contracts::ValidatorRegistry::*;

use crate::anvil::*;

fn member(first_byte: u8, last_byte: u8) -> Member {
    let key = [&[first_byte][..], &[0; 46], &[last_byte]].concat();
    Member {
        blsPublicKey: key.into(),
        proofOfPossession: [last_byte; 96].into(),
        ed25519PublicKey: word(last_byte.into()),
    }
}

#[tokio::test]
async fn the_owner_announces_well_formed_sets_in_order_and_two_days_ahead() {
    let chain = Anvil::start().await;
    let registry = chain.contracts.validator_registry;
    let members = vec![member(1, 2), member(1, 3), member(2, 1)];
    let good = announceCall { setId: 1, activeFrom: GENESIS + 3 * DAY, members: members.clone() };
    let with = |members: &[Member]| announceCall { members: members.to_vec(), ..good.clone() };

    chain.refuses(STRANGER, registry, &good, "OwnableUnauthorizedAccount(address)").await;
    for (call, error) in [
        (announceCall { setId: 0, ..good.clone() }, "NotNextSet()"),
        (announceCall { setId: 2, ..good.clone() }, "NotNextSet()"),
        (announceCall { activeFrom: GENESIS + 3 * DAY + HOUR, ..good.clone() }, "NotMidnight()"),
        (announceCall { activeFrom: GENESIS + 2 * DAY, ..good.clone() }, "ShortNotice()"),
        (with(&[]), "EmptySet()"),
        (with(&[Member { blsPublicKey: [1; 47].into(), ..member(1, 1) }]), "MalformedMember(uint256)"),
        (with(&[Member { proofOfPossession: [1; 95].into(), ..member(1, 1) }]), "MalformedMember(uint256)"),
        (with(&[member(1, 1), member(1, 1)]), "NotAscending(uint256)"),
        (with(&[member(2, 1), member(1, 2)]), "NotAscending(uint256)"),
    ] {
        chain.refuses(OPERATOR, registry, &call, error).await;
    }

    chain.run(OPERATOR, registry, &good).await;
    let set = chain.rpc.call(registry, &validatorSetCall { setId: 1 }).await.unwrap();
    assert_eq!((set.activeFrom, set.members), (good.activeFrom, members));
    assert_eq!(chain.rpc.call(registry, &latestSetIdCall {}).await.unwrap(), 1);
    chain.refuses(OPERATOR, registry, &announceCall { setId: 2, ..good }, "NotAfterPreviousSet()").await;
    for unknown in [0, 2] {
        chain.refuses(STRANGER, registry, &validatorSetCall { setId: unknown }, "UnknownSet()").await;
    }
}
