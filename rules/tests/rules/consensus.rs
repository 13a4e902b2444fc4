//! The limits of a consensus object, and the manifest around it.

use alloy_primitives::{B256, U256};
use quorate_proto::Version;
use quorate_rules::necter::{
    Code,
    amount::Amount,
    binding::Scope,
    consensus::Consensus,
    manifest::{MAX_MANIFEST_BYTES, Manifest, SignedManifest},
    project::project_id,
};
use serde_json::{Value, json};

use crate::world::{SCOPE, consensus, consensus_json, wallet, with};

fn allows(pointer: &str, value: Value) -> bool {
    Consensus::from_json(&with(consensus_json(), pointer, value)).is_ok()
}

#[test]
fn each_number_is_allowed_to_its_limit_and_no_further() {
    for (pointer, least, most) in [
        ("/work/max_gas_limit", 1, 10_000_000_000_i64),
        ("/work/round_secs", 10, 600),
        ("/work/lease_secs", 5, 60),
        ("/work/dispute_window_secs", 3600, 604_800),
        ("/work/task_source/interval_secs", 10, 3600),
        ("/work/committee/size", 3, 31),
        ("/work/committee/min_size", 3, 4),
        ("/work/committee/backups", 0, 16),
        ("/work/committee/weight_cap_multiple", 1, 100),
        ("/economics/max_units_per_epoch", 1, 1_000_000_000),
        ("/economics/max_recipients_per_epoch", 1, 10_000),
        ("/economics/slashing_bp/invalid_result", 0, 5000),
        ("/economics/slashing_bp/missed_sla", 0, 500),
    ] {
        let verdicts = [least - 1, least, most, most + 1].map(|value| allows(pointer, value.into()));
        assert_eq!(verdicts, [false, true, true, false], "{pointer}");
    }
    let (least, most) = (Amount::tokens(1).0, Amount::tokens(1_000_000).0);
    let bonds = [least - U256::ONE, least, most, most + U256::ONE];
    assert_eq!(bonds.map(|wei| allows("/economics/min_collateral", json!(Amount(wei)))), [false, true, true, false]);
    let lengths: Vec<_> = (0..100).filter(|halves| allows("/work/epoch_secs", (halves * 1800).into())).collect();
    assert_eq!(lengths, [1, 2, 3, 4, 6, 8, 12, 24].map(|hours| 2 * hours));
}

#[test]
fn the_other_rules_of_a_consensus_object() {
    let split = |miner, developer, treasury| json!({"miner": miner, "developer": developer, "treasury": treasury});
    let functions = |count| (1..count).map(|index| format!("f{index:02}")).chain(["score".into()]).collect();
    assert!(allows("/economics/fee_split_bp", split(5000, 5000, 0)) && allows("/work/functions", functions(64)));
    for (pointer, value) in [
        ("/economics/fee_split_bp", split(4999, 5000, 1)),
        ("/economics/fee_split_bp", split(8500, 1000, 501)),
        ("/economics/reward_per_unit", json!("0")),
        ("/economics/reward_model", json!("epoch-pool")),
        ("/economics/daily_emission", json!("0")),
        ("/modules/verifier", json!(B256::ZERO)),
        ("/work/class", json!("probabilistic")),
        ("/work/verification", json!("")),
        ("/work/execution", json!("validators")),
        ("/work/committee/selection", json!("")),
        ("/work/functions", functions(65)),
        ("/work/functions", json!(["score", "add"])),
        ("/work/functions", json!(["1", "score"])),
        ("/work/task_source/function", json!("unlisted")),
        ("/work/task_source/gas_limit", json!(0)),
        ("/work/task_source", json!({"kind": "api", "interval_secs": 60})),
    ] {
        assert!(!allows(pointer, value.clone()), "{pointer}: {value}");
    }
}

#[test]
fn a_slug_is_3_to_48_characters_with_hyphens_only_inside() {
    let refusal = |slug: &str| project_id(wallet(1).address(), slug).err().map(|invalid| invalid.code);
    assert_eq!(["a-1", &"a".repeat(48)].map(refusal), [None; 2]);
    assert_eq!(["ab", &"a".repeat(49), "-ab", "ab-", "aBc", "a_b", "añb"].map(refusal), [Some(Code::InvalidSlug); 7]);
}

fn manifest() -> Manifest {
    Manifest {
        chain_id: SCOPE.chain_id,
        consensus: consensus(),
        developer: wallet(1).address(),
        listing: json!({"name": "Sample"}),
        network: SCOPE.network.into(),
        previous: None,
        scheduling: json!({}),
        slug: "sample".into(),
        v: Version,
        version: 1,
    }
}

#[test]
fn a_manifest_must_be_whole_in_scope_and_signed_by_its_developer() {
    let holds =
        |manifest: Manifest, signer| manifest.sign(&wallet(signer)).and_then(|signed| signed.verify(SCOPE)).is_ok();
    assert!(holds(manifest(), 1) && holds(Manifest { version: 2, previous: Some(B256::ZERO), ..manifest() }, 1));
    assert!(!holds(manifest(), 2));
    let mut hasty = manifest();
    hasty.consensus.work.round_secs = 9;
    for refused in [
        hasty,
        Manifest { version: 2, ..manifest() },
        Manifest { previous: Some(B256::ZERO), ..manifest() },
        Manifest { version: 0, previous: Some(B256::ZERO), ..manifest() },
        Manifest { chain_id: 1, ..manifest() },
        Manifest { listing: "x".repeat(MAX_MANIFEST_BYTES).into(), ..manifest() },
    ] {
        assert!(!holds(refused, 1));
    }
    assert!(manifest().sign(&wallet(1)).unwrap().verify(Scope { network: "other", ..SCOPE }).is_err());
}

#[test]
fn an_envelopes_hashes_may_be_absent_but_not_wrong() {
    let signed = manifest().sign(&wallet(1)).unwrap();
    let read = |value| serde_json::from_value::<SignedManifest>(value).unwrap();
    assert_eq!(read(json!({"manifest": signed.manifest, "sig_type": "eip191", "signature": signed.signature})), signed);
    for pointer in ["/consensus_hash", "/manifest_hash", "/project_id", "/sig_type", "/manifest/listing"] {
        assert!(read(with(json!(signed), pointer, json!(B256::ZERO))).verify(SCOPE).is_err(), "{pointer}");
    }
}

#[test]
fn a_manifests_signature_may_count_v_from_zero() {
    let mut signed = manifest().sign(&wallet(1)).unwrap();
    signed.signature[64] -= 27;
    assert_eq!(signed.verify(SCOPE), Ok(()));
    signed.signature[64] ^= 1;
    assert!(signed.verify(SCOPE).is_err());
}
