//! The manifest, the address, and which calls are refused.

use alloy_primitives::{B256, keccak256};
use quorate_runtime::{
    Call, ExecuteError, Module, ModuleError,
    limits::{MAX_GAS_LIMIT, MAX_INPUT_BYTES},
};
use serde_json::{Value, json};

use crate::guests::manifest;

fn load(manifest: impl ToString) -> Result<Module, ModuleError> {
    Module::from_parts(manifest.to_string().as_bytes(), b"wasm".to_vec())
}

fn with(key: &str, value: Value) -> Result<Module, ModuleError> {
    let mut manifest = manifest();
    manifest[key] = value;
    load(manifest)
}

#[test]
fn the_address_covers_the_canonical_manifest_and_the_wasm() {
    let canonical = r#"{"compiler":"wat","description":"é","functions":["a","b"],"language":"wat","name":"sample","runtime":"hive-wasm-v1"}"#;
    let loose =
        canonical.replace(r#""compiler":"wat","#, " ").replace('é', "\\u00e9").replace('}', r#", "compiler": "wat"}"#);
    assert_eq!(load(loose).unwrap().address(), keccak256(format!("{canonical}wasm")));
}

#[test]
fn a_stated_address_must_be_the_computed_one() {
    let module = load(manifest()).unwrap();
    assert_eq!(with("manifest_address", json!(module.address())), Ok(module.clone()));
    let wrong = ModuleError::Address { stated: B256::ZERO, computed: module.address() };
    assert_eq!(with("manifest_address", json!(B256::ZERO)), Err(wrong));
}

#[test]
fn each_key_is_held_to_its_rule() {
    let names = |count: usize| json!((0..count).map(|index| format!("f{index:03}")).collect::<Vec<_>>());
    let text = |len: usize| json!("a".repeat(len));
    for (key, fits, refused) in [
        ("name", text(128), vec![text(0), text(129), json!("é".repeat(65)), json!(1)]),
        ("compiler", text(128), vec![text(0), text(129)]),
        ("language", json!("c++_9-"), vec![text(0), text(33), json!("Rust")]),
        ("runtime", json!("hive-wasm-v1"), vec![json!("hive-wasm-v2")]),
        ("version", text(1024), vec![text(1025), Value::Null, json!(1.5)]),
        ("description", text(0), vec![text(1025)]),
        ("functions", names(256), vec![names(0), names(257), json!(["b", "a"]), json!(["a", "a"])]),
        ("functions", json!(["Z", "_", text(64)]), vec![json!(["1a"]), json!([""]), json!([text(65)])]),
    ] {
        assert!(with(key, fits).is_ok(), "{key}");
        for value in refused {
            assert!(matches!(with(key, value.clone()), Err(ModuleError::Manifest(_))), "{key}: {value}");
        }
    }
}

#[test]
fn a_manifest_has_each_required_key_once_and_no_other() {
    let good = manifest().to_string();
    let (repeated, missing) = (good.replace('{', r#"{"name":"sample","#), good.replace(r#""name":"sample","#, ""));
    for text in [repeated, missing, good.replace('{', r#"{"created_at":1,"#), "[]".into(), good.clone() + "x"] {
        assert!(matches!(load(&text), Err(ModuleError::Manifest(_))), "{text}");
    }
}

#[test]
fn a_call_outside_the_limits_is_refused() {
    let module = load(manifest()).unwrap();
    let admit = |function: &str, len, gas_limit| {
        Call { function: function.into(), input: vec![0; len], gas_limit }.admit(&module)
    };
    assert_eq!(admit("a", 0, 1), Ok(0));
    assert_eq!(admit("b", MAX_INPUT_BYTES, MAX_GAS_LIMIT), Ok(1));
    for (admitted, refusal) in [
        (admit("c", 0, 1), ExecuteError::UnknownFunction("c".into())),
        (admit("a", 0, 0), ExecuteError::GasLimit(0)),
        (admit("a", 0, MAX_GAS_LIMIT + 1), ExecuteError::GasLimit(MAX_GAS_LIMIT + 1)),
        (admit("a", MAX_INPUT_BYTES + 1, 1), ExecuteError::InputTooLarge(MAX_INPUT_BYTES + 1)),
    ] {
        assert!(refusal.is_refusal());
        assert_eq!(admitted, Err(refusal));
    }
}
