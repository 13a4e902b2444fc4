//! Loading a validator set.

use alloy_primitives::B256;
use quorate_proto::{MAX_MEMBERS, Member, SetError, ValidatorSet, bls::PointError, quorum};
use serde_json::json;

use crate::validators::{infinity, members};

#[test]
fn two_quorums_share_an_honest_member_and_the_honest_alone_are_one() {
    for n in 1..=MAX_MEMBERS {
        let faulty = (n - 1) / 3;
        assert!(2 * quorum(n) - n > faulty && quorum(n) <= n - faulty, "n = {n}");
    }
}

#[test]
fn the_hash_covers_the_id_the_time_and_both_keys_but_not_the_order() {
    let hash = |id, from, members| ValidatorSet::new(id, from, members).unwrap().hash();
    let (reversed, mut swapped) = (members(4).into_iter().rev().collect(), members(4));
    (swapped[0].public_key, swapped[1].public_key) = (swapped[1].public_key, swapped[0].public_key);
    let original = hash(1, 2, members(4));
    assert_eq!(hash(1, 2, reversed), original);
    assert!(
        ![hash(0, 2, members(4)), hash(1, 3, members(4)), hash(1, 2, members(3)), hash(1, 2, swapped)]
            .contains(&original)
    );
}

#[test]
fn each_bad_member_is_named() {
    let [good, other] = members(2).try_into().unwrap();
    let key = other.bls_public_key;
    let refusal = |bad: Member| ValidatorSet::new(0, 0, vec![good.clone(), bad]).unwrap_err();
    let with_key = |bls_public_key| refusal(Member { bls_public_key, proof_of_possession: infinity(), ..other });
    assert_eq!(with_key(infinity()), SetError::BlsKey(infinity(), PointError::Infinity));
    assert_eq!(with_key(Default::default()), SetError::BlsKey(Default::default(), PointError::Invalid));
    assert_eq!(with_key(key), SetError::Possession(key));
    assert_eq!(refusal(Member { proof_of_possession: good.proof_of_possession, ..other }), SetError::Possession(key));
    assert_eq!(refusal(Member { public_key: B256::ZERO, ..other }), SetError::Ed25519Key(B256::ZERO));
    assert!(matches!(refusal(Member { public_key: good.public_key, ..other }), SetError::Repeated(_)));
    assert_eq!(refusal(Member { public_key: other.public_key, ..good }), SetError::Repeated(good.bls_public_key));
    for size in [0, MAX_MEMBERS + 1] {
        assert_eq!(ValidatorSet::new(0, 0, vec![good.clone(); size]).unwrap_err(), SetError::Size(size));
    }
}

#[test]
fn reading_json_makes_the_same_checks() {
    let set = ValidatorSet::new(1, 2, members(3)).unwrap();
    let mut listed = json!(set);
    assert_eq!(serde_json::from_value::<ValidatorSet>(listed.clone()).unwrap().hash(), set.hash());
    listed["members"][0]["proof_of_possession"] = listed["members"][1]["proof_of_possession"].clone();
    assert!(serde_json::from_value::<ValidatorSet>(listed).is_err());
}
