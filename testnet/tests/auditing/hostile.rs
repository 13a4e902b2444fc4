//! Bundles made to hang, exhaust or mislead an auditor. Their one validator and their Hub sign anything.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Output, Stdio},
};

use alloy_primitives::{Address, B256};
use flate2::{Compression, write::DeflateEncoder};
use quorate::audit::bundle::Base64;
use quorate_proto::{
    Batch, CertifiedBatch, Identity, Network,
    bls::SecretKey,
    sealed::{Document, Round, Submission, round::Route},
    to_bytes,
    wallet::Wallet,
};
use quorate_rules::{
    necter::receipt::{Effects, Receipt},
    sealed::{
        body::RoundBody,
        round::{Form, SealedRound},
    },
};
use quorate_runtime::Module;
use quorate_testnet::sample;
use rawzip::{CompressionMethod, ZipArchiveWriter};
use serde_json::{Value, json};

use crate::{audit, harness::TESTNET, says};

const ESCAPES: &str = "\u{1b}]0;x\u{7}\u{9b}2J\u{202e}\r";

/// The network, and the bundle of a fallback round that is certified with an empty result.
fn forged(module: &Module, function: &str, input: &str) -> (Value, Value) {
    let (validator, hub) =
        (Identity::new(SecretKey::from_seed(&[1; 32]).unwrap()), Wallet::from_secret(B256::repeat_byte(2)).unwrap());
    let file = json!({
        "v": 1, "name": "forged", "chain_id": 1, "first_block": 0, "hub": {"url": "http://127.0.0.1:0", "address": hub.address()},
        "token": Address::ZERO, "staking": Address::ZERO, "project_registry": Address::ZERO, "validator_registry": Address::ZERO,
        "validators": {"set_id": 0, "active_from": 0, "members": [validator.member()]},
    });
    let network: Network = serde_json::from_value(file.clone()).unwrap();
    let round = Round {
        module_address: to_bytes(module.address()),
        function: function.into(),
        input: to_bytes(input),
        gas_limit: 10_000_000_000,
        issued_at: 3600,
        route: Some(Route::FallbackNonce(to_bytes([0; 16]))),
        ..Round::default()
    };
    let SealedRound { slot, round_id, form: Form::Fallback(exec), .. } =
        SealedRound::read(B256::ZERO, 1, &round).unwrap()
    else {
        panic!()
    };
    let body = RoundBody::Fallback {
        receipt: Receipt::new(module.address(), function, input.as_bytes(), &Effects::default()),
        round: exec,
    };
    let (claim, validators_hash) = (slot.key().claim(3600, body.digest()), network.validators.hash());
    let batch = Batch::new(vec![claim]).unwrap();
    let signature = validator.sign_root(network.id(), validators_hash, batch.root());
    let certificate =
        CertifiedBatch { batch, validators_hash, signers: vec![0], signature }.certificate(network.id(), &claim);
    let sealed = Submission { cursor: 0, project_id: to_bytes(B256::ZERO), epoch: 1, rounds: vec![round] }
        .seal(network.id(), &hub);
    let round = json!({
        "round_id": round_id, "submission": Base64(sealed), "input": Base64(to_bytes(input)), "audit_block": null,
        "module": Base64(module.to_hbc().into()), "result": {"body": body, "certificate": certificate},
    });
    (file, json!({"v": 1, "handovers": [], "snapshot": null, "manifest": null, "round": round}))
}

fn run(network: impl ToString, bundle: impl ToString, more: &[&str]) -> Output {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("network"), network.to_string()).unwrap();
    fs::write(dir.path().join("bundle"), bundle.to_string()).unwrap();
    audit(&dir.path().join("network"), &dir.path().join("bundle"), more)
}

fn zip_bomb() -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, megabytes) in [("manifest.json", 0), ("module.wasm", 300)] {
        let (mut entry, config) =
            archive.new_file(name).compression_method(CompressionMethod::DEFLATE).start().unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        (0..megabytes).for_each(|_| writer.write_all(&[0; 1 << 20]).unwrap());
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

#[test]
fn the_shipped_bundle_holds_however_it_was_saved_and_no_part_of_it_does() {
    let (network, bundle) =
        (include_str!("../../../samples/network.json"), include_str!("../../../samples/contested-round.json"));
    let report = says(&run(network, bundle, &[]), 0, &["contested", "voted a WRONG result", "All holds"]);
    let pretty = format!("\u{feff}\n{:#}\n\n", serde_json::from_str::<Value>(bundle).unwrap()).replace('\n', "\r\n");
    assert_eq!(says(&run(network, pretty, &[]), 0, &[]), report);
    for length in [1, 40, bundle.len() / 2, bundle.trim_end().len() - 1] {
        says(&run(network, &bundle[..length], &[]), 2, &["cut short"]);
    }
    says(&run(network, "", &[]), 2, &["it is empty"]);
    says(&run(network, format!("{bundle}{bundle}"), &[]), 2, &["more after its end"]);
    says(&run(network, bundle.replacen(r#""v":1"#, r#""v":2"#, 1), &[]), 2, &["version 2 is not supported"]);
    says(&run(network.replace("quorate-testnet", "another"), bundle, &[]), 1, &["did not seal"]);
}

#[test]
fn workers_start_after_an_upgrade_has_removed_the_running_binary() {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = dir.path().join("quorate");
    fs::hard_link(Path::new(TESTNET).with_file_name("quorate"), &program).unwrap();
    let mut audit = Command::new(&program);
    audit.args(["audit", "--network", "/dev/stdin", "../samples/contested-round.json"]);
    let mut audit = audit.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    fs::remove_file(program).unwrap();
    audit.stdin.take().unwrap().write_all(include_bytes!("../../../samples/network.json")).unwrap();
    says(&audit.wait_with_output().unwrap(), 0, &["All holds"]);
}

#[test]
fn a_zip_bomb_deep_nesting_a_huge_part_and_an_endless_task_are_refused() {
    let (network, bundle) = forged(&sample::module().unwrap(), "stall", "1");
    says(&run(&network, &bundle, &["--deadline-secs", "1"]), 2, &["still running at its deadline", "fix: "]);
    let with = |pointer: &str, text: &str| {
        let mut bundle = bundle.clone();
        *bundle.pointer_mut(pointer).unwrap() = "HERE".into();
        run(&network, bundle.to_string().replace("\"HERE\"", text), &[])
    };
    says(
        &with("/round/module", &json!(Base64(zip_bomb().into())).to_string()),
        2,
        &["`round.module`", "over its limit"],
    );
    let deep = "[".repeat(1_000_000) + &"]".repeat(1_000_000);
    says(&with("/round/result/body", &deep), 2, &["`round.result.body`", "recursion limit"]);
    says(&with("/round/result/certificate", &deep), 2, &["`round.result.certificate"]);
    says(&with("/handovers", &deep), 1, &["`handovers[0]`"]);
    says(&with("/round/input", &format!("\"{}\"", "A".repeat(129 << 20))), 2, &["over 128 MiB"]);
}

#[test]
fn control_characters_in_names_inputs_and_outputs_never_reach_the_terminal() {
    let echo = r#"(module (memory (export "memory") 1) (func (export "__alloc") (param i32) (result i32) (i32.const 64))
        (func (export "__hive_entry") (param i32 i32 i32) (result i64)
          (i64.or (i64.shl (i64.extend_i32_u (local.get 1)) (i64.const 32)) (i64.extend_i32_u (local.get 2)))))"#;
    let manifest = json!({"name": "na\u{202e}me", "compiler": "wat", "language": "wat", "runtime": "hive-wasm-v1", "functions": ["echo"]});
    let module = Module::from_parts(manifest.to_string().as_bytes(), wat::parse_str(echo).unwrap()).unwrap();
    let (network, bundle) = forged(&module, "echo", ESCAPES);
    let mut unknown_key = bundle.clone();
    unknown_key[ESCAPES] = 1.into();
    for printed in [
        says(&run(&network, &bundle, &[]), 1, &["gives \"", "the validators gave"]),
        says(&run(&network, &bundle, &["--json"]), 1, &["the validators gave"]),
        says(&run(&network, &unknown_key, &[]), 2, &["unknown field"]),
    ] {
        assert!(!printed.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']), "{printed:?}");
    }
}
