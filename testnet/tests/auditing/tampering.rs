//! Changes each field of a bundle in turn.

use std::{path::Path, sync::Arc, time::Duration};

use alloy_primitives::B256;
use quorate::audit::{Auditor, report::Report};
use quorate_proto::Network;
use quorate_runtime::WorkerPool;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::Value;

use crate::harness::TESTNET;

/// The JSON pointer and the dotted path of every value below `value`.
fn fields(value: &Value, (pointer, path): (String, String), found: &mut Vec<(String, String)>) {
    let children: Vec<_> = match value {
        Value::Object(keys) => keys.iter().map(|(key, child)| (format!("/{key}"), format!(".{key}"), child)).collect(),
        Value::Array(items) => {
            items.iter().zip(0..).map(|(child, i)| (format!("/{i}"), format!("[{i}]"), child)).collect()
        }
        _ => Vec::new(),
    };
    found.extend(children.is_empty().then(|| (pointer.clone(), path.clone())));
    children
        .into_iter()
        .for_each(|(step, name, child)| fields(child, (format!("{pointer}{step}"), format!("{path}{name}")), found));
}

/// To another value of the same form, so that the change gets past the parser.
fn change(value: &mut Value, rng: &mut StdRng) {
    *value = match &*value {
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => (number.as_u64().unwrap() + rng.random_range(1..=3)).into(),
        Value::String(text) => {
            // The middle third holds neither a `0x` nor a ZIP file's framing.
            let (mut text, at) =
                (text.clone(), rng.random_range(text.len() / 3..=text.len() * 2 / 3).min(text.len() - 1));
            text.replace_range(at..=at, if &text[at..=at] == "1" { "2" } else { "1" });
            text.into()
        }
        Value::Array(_) => vec![Value::from(B256::ZERO.to_string())].into(),
        _ => serde_json::json!({"number": 1, "hash": B256::ZERO, "timestamp": u64::MAX}),
    }
}

/// Requires each change to be named, or to be of a field that the report calls unauthenticated. Gives how many held.
pub async fn change_each_field(network: &Network, bundle: &str, seed: u64) -> usize {
    let workers = Arc::new(WorkerPool::new(Path::new(TESTNET).with_file_name("quorate"), Duration::from_secs(30)));
    let auditor = Auditor { network, workers, rpc_url: None, progress: &|_, _, _| {} };
    let audit = async |parts: &[Value]| {
        auditor.audit(parts.iter().map(|part| format!("{part}\n")).collect::<String>().as_bytes()).await
    };
    let parts: Vec<Value> = serde_json::Deserializer::from_str(bundle).into_iter().map(Result::unwrap).collect();
    assert!(audit(&parts).await.unwrap().holds);
    let (rng, mut held, mut submissions) = (&mut StdRng::seed_from_u64(seed), 0, 0);
    for (index, part) in parts.iter().enumerate() {
        let mut found = Vec::new();
        fields(part, Default::default(), &mut found);
        for (pointer, path) in found {
            let mut changed = parts.clone();
            change(changed[index].pointer_mut(&pointer).unwrap(), rng);
            let (in_part, context) = (&path[1..], format!("seed {seed}, part {index}, {path}"));
            let path = match in_part.strip_prefix("submission.") {
                Some(rest) => format!("submissions[{submissions}].{rest}"),
                None if index > 0 => "modules".into(),
                None => in_part.into(),
            };
            match audit(&changed).await {
                Ok(Report { failure: Some(failure), .. }) => {
                    // Another round's `seq` makes that round's certificate the wrong one.
                    let within = if path.ends_with(".seq") {
                        failure.field.split(".rounds").next().unwrap()
                    } else {
                        &failure.field
                    };
                    assert!(path.starts_with(within) || within.starts_with(&path), "{context}: {failure}");
                }
                Ok(report) => {
                    let unindexed: String = path.chars().filter(|c| !c.is_ascii_digit()).collect();
                    assert!(
                        report.unauthenticated.iter().any(|field| unindexed.starts_with(field)),
                        "{context} went unnoticed"
                    );
                    held += 1;
                }
                Err(error) => {
                    let error = format!("{error:#}");
                    let named = error.split('`').nth(1).unwrap_or("nothing");
                    assert!(
                        in_part.starts_with(named) || named.starts_with(in_part) || path == named,
                        "{context}: {error}"
                    );
                }
            }
        }
        submissions += usize::from(part.get("submission").is_some());
    }
    held
}

#[tokio::test(flavor = "multi_thread")]
async fn every_field_of_the_shipped_bundle_is_authenticated() {
    let network = serde_json::from_str(include_str!("../../../samples/network.json")).unwrap();
    for seed in 0..3 {
        assert_eq!(change_each_field(&network, include_str!("../../../samples/contested-round.json"), seed).await, 0);
    }
}
