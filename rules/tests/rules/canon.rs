//! Canonical JSON, and the types that claim to write it directly.

use alloy_primitives::{Address, B256};
use quorate_rules::necter::{
    Code,
    amount::Amount,
    canon::{self, Canonical},
    consensus::{Consensus, TaskSource},
    evidence::Evidence,
    execution::{ExecRound, StateChange},
    finality::Finality,
    keys::Nonce,
    params::PARAMS,
    receipt::Event,
    rewards::Rewards,
    snapshot::{Exclusion, Reason},
    units::MinerUnits,
    vote::TaskVote,
};
use serde_json::{Value, json};

use crate::world::{EPOCH, PROJECT, Round, consensus, node, snapshot, with};

fn recode(text: &str) -> Result<String, Code> {
    let encoded = canon::parse(text.as_bytes()).and_then(|value| canon::encode(&value));
    encoded.map(|bytes| String::from_utf8(bytes).unwrap()).map_err(|invalid| invalid.code)
}

#[track_caller]
fn assert_canonical(object: &(impl Canonical + ?Sized)) {
    let sorted = canon::encode(&json!(object)).unwrap();
    assert_eq!(String::from_utf8(object.canonical()), String::from_utf8(sorted));
}

#[test]
fn every_canonical_type_writes_its_keys_in_order() {
    let (round, hash) = (Round::new(0), B256::repeat_byte(0xcd));
    let mut snapshot = snapshot();
    snapshot.excluded.push(Exclusion { node_key: hash, reason: Reason::BindingMismatch, subscription_id: hash });
    let record = Finality::new(&round.task, &round.tally(&[(0, 1), (1, 1), (2, 1)]), None).unwrap();
    let mut by_api: Consensus = consensus();
    by_api.work.task_source = TaskSource::Api;
    let (function, nonce) = ("f\"\n\u{e9}".into(), Nonce([0xab; 16].into()));
    let exec = ExecRound { function, gas_limit: 1, input_hash: hash, issued_at: 2, module_address: hash, nonce };
    let rows = [MinerUnits { miner: Address::repeat_byte(0xab), units: 3 }];

    assert_canonical(&PARAMS);
    assert_canonical(&consensus());
    assert_canonical(&by_api);
    assert_canonical(&snapshot);
    assert_canonical(&round.task);
    assert_canonical(&round.receipt(1));
    assert_canonical(&record);
    assert_canonical(&Evidence::equivocation(hash, [round.vote(0, 1), round.vote(0, 2)]));
    assert_canonical(&Evidence::invalid_result(hash, &round.vote(0, 2), vec![record.sign(&node(101))]));
    assert_canonical(&exec.versioned());
    assert_canonical(
        &[StateChange { module_address: hash, post_root: hash, post_seq: 1, pre_root: hash, pre_seq: 0 }][..],
    );
    assert_canonical(&[Event { data: canon::parse(br#"{"b":[{"d":1,"c":2}],"a":0}"#).unwrap(), name: "n".into() }][..]);
    assert_canonical(&Rewards::new(1, PROJECT, EPOCH, &consensus(), &rows));
    assert_canonical(&[hash][..]);
}

#[test]
fn keys_ascend_by_code_point_and_only_what_must_be_is_escaped() {
    assert_eq!(
        recode(r#"{"\ud800\udc00": 1, "\ue000": 2, "": 3}"#).unwrap(),
        "{\"\":3,\"\u{e000}\":2,\"\u{10000}\":1}"
    );
    let escaped = r#""\u0008\u000C\u000A\u000D\u0009\u001F\/\u007f\u2028""#;
    assert_eq!(recode(escaped).unwrap(), "\"\\b\\f\\n\\r\\t\\u001f/\u{7f}\u{2028}\"");
    let magic = r#"{"$serde_json::private::RawValue":"1.5"}"#;
    assert_eq!(recode(magic).unwrap(), magic);
}

#[test]
fn what_languages_read_differently_is_refused() {
    let nested = |depth| "[".repeat(depth) + "0" + &"]".repeat(depth);
    assert!(recode(&nested(64)).is_ok());
    let numbers = ["1.0", "1e3", "-0", "01", "9007199254740992", "-9007199254740992", "18446744073709551616"];
    let others = ["", "1 2", r#""\ud800""#, r#""\udc00""#, r#"[{"a":1,"\u0061":1}]"#, &nested(65), &nested(100_000)];
    for text in numbers.into_iter().chain(others) {
        assert_eq!(recode(text), Err(Code::InvalidJson), "{text:.40}");
    }
}

#[test]
fn a_signed_object_is_read_only_from_its_exact_form() {
    let vote = Round::new(0).vote(0, 1);
    let read = |value: &Value| canon::exact::<TaskVote>(value, Code::InvalidVote).map_err(|invalid| invalid.code);
    assert_eq!(read(&json!(vote)), Ok(vote.clone()));
    let mut extended = json!(vote);
    extended["task"]["note"] = Value::Null;
    let module_as = |text: String| with(json!(vote), "/task/module_address", text.into());
    let as_array = with(json!(vote), "/committee", json!([0]));
    for loose in [extended, module_as(format!("0x{}", "AB".repeat(32))), module_as("ab".repeat(32)), as_array] {
        assert_eq!(read(&loose), Err(Code::InvalidVote));
    }
}

#[test]
fn an_amount_has_one_spelling() {
    assert_eq!("1000000000000000000".parse(), Ok(Amount::tokens(1)));
    for text in ["", "01", "+1", "-1", "1_0", "0x1", "1.0", " 1", &"9".repeat(78)] {
        assert!(text.parse::<Amount>().is_err(), "{text}");
    }
}

#[test]
fn a_text_of_too_many_values_is_refused() {
    let list = |item: &str, count| canon::parse(format!("[{}]", vec![item; count].join(",")).as_bytes()).map(drop);
    for (item, most) in [("0", canon::MAX_VALUES), ("[]", canon::MAX_CONTAINERS), ("{}", canon::MAX_CONTAINERS)] {
        assert_eq!(list(item, most - 1), Ok(()));
        assert!(list(item, most).unwrap_err().reason.contains(&format!("more than {most}")));
    }
}
