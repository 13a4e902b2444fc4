//! Loading a validator set, and the network file that holds the first.

use alloy_primitives::{Address, B256};
use quorate_proto::{
    MAX_MEMBERS, Member, Network, SetError, ValidatorSet, bls::PointError, interfold::Deployment, network_id, quorum,
};
use serde_json::{Value, json};

use crate::validators::{infinity, members};

#[test]
fn two_quorums_share_an_honest_member_and_the_honest_alone_are_one() {
    for n in 1..=MAX_MEMBERS {
        let faulty = (n - 1) / 3;
        assert!(2 * quorum(n) > n + faulty && quorum(n) <= n - faulty, "n = {n}");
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

#[test]
fn a_seat_takes_both_of_a_members_keys() {
    let set = ValidatorSet::new(0, 0, members(3)).unwrap();
    for (seat, member) in (0..).zip(set.members()) {
        assert_eq!((set.seat_of(member), set.node_keys()[seat as usize]), (Some(seat), member.public_key));
        let other = &set.members()[(seat as usize + 1) % 3];
        assert_eq!(set.seat_of(&Member { public_key: other.public_key, ..*member }), None);
    }
}

fn network_file() -> Value {
    let (address, set) = (Address::repeat_byte, ValidatorSet::new(0, 0, members(1)).unwrap());
    json!({
        "v": 1, "name": "a-9", "chain_id": 5, "token": address(1), "staking": address(2), "project_registry": address(3),
        "validator_registry": address(4), "first_block": 7, "hub": {"url": "u", "address": address(5)},
        "interfold": Deployment::SEPOLIA, "verifier": address(6), "validators": set, "peers": [],
    })
}

fn changed(pointer: &str, value: Value) -> Result<Network, serde_json::Error> {
    let mut file = network_file();
    *file.pointer_mut(pointer).unwrap() = value;
    serde_json::from_value(file)
}

#[test]
fn a_network_file_reads_back_and_its_fingerprint_covers_all_that_is_trusted() {
    let network: Network = serde_json::from_value(network_file()).unwrap();
    assert_eq!((json!(network), network.id()), (network_file(), network_id(5, Address::repeat_byte(2), "a-9")));
    assert_eq!(network.hub().unwrap().address, Address::repeat_byte(5));
    let differs = |pointer, value| changed(pointer, value).unwrap().fingerprint() != network.fingerprint();
    for pointer in ["/token", "/staking", "/project_registry", "/validator_registry", "/hub/address", "/verifier"] {
        assert!(differs(pointer, json!(Address::ZERO)), "{pointer}");
    }
    for pointer in ["/chain_id", "/first_block", "/interfold/chain_id", "/validators/active_from"] {
        assert!(differs(pointer, json!(1)), "{pointer}");
    }
    assert!(!differs("/hub/url", json!("v")) && !differs("/peers", json!(["p"])));
}

#[test]
fn a_network_file_needs_a_plain_name_and_all_of_necter_or_none() {
    for name in ["", "A", "a b", &"a".repeat(65)] {
        assert!(changed("/name", json!(name)).is_err(), "{name}");
    }
    assert!(changed("/token", Value::Null).unwrap_err().to_string().contains("missing field `token`: with `staking`"));
    let mut file = network_file();
    for field in ["token", "staking", "project_registry", "validator_registry", "first_block", "hub"] {
        file[field] = Value::Null;
    }
    assert!(serde_json::from_value::<Network>(file.clone()).unwrap().hub().is_err());
    file["interfold"] = Value::Null;
    assert!(serde_json::from_value::<Network>(file).unwrap_err().to_string().contains("nothing to certify"));
    assert_eq!([1, 5].map(Deployment::built_in), [Some(Deployment::MAINNET), None]);
}
