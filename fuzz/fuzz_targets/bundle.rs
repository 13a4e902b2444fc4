//! A bundle, through the whole audit. The first byte picks the network: that of a round or that of an epoch.
#![no_main]

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use libfuzzer_sys::fuzz_target;
use quorate::audit::{Auditor, reader::Parts};
use quorate_fuzz::{BUNDLE, NETWORK, seed};
use quorate_proto::Network;
use quorate_runtime::{WorkerPool, worker};
use serde_json::Value;
use tokio::runtime::Runtime;

const REAL: [(&str, &str); 2] =
    [(NETWORK, BUNDLE), (include_str!("../seeds/network.json"), include_str!("../seeds/epoch.jsonl"))];

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static WORKERS: LazyLock<Arc<WorkerPool>> =
    LazyLock::new(|| WorkerPool::of_this_program(Duration::from_secs(30)).into());
static NETWORKS: LazyLock<[Network; 2]> = LazyLock::new(|| REAL.map(|(file, _)| serde_json::from_str(file).unwrap()));

fuzz_target!(init: start(), |data: &[u8]| {
    if let [which @ (0 | 1), bundle @ ..] = data
        && holds(usize::from(*which), bundle)
    {
        let real = REAL[usize::from(*which)].1.as_bytes();
        assert_eq!(vouched_for(bundle), vouched_for(real), "an altered bundle passes");
    }
});

fn start() {
    if std::env::args().nth(1).is_some_and(|argument| argument == "worker") {
        worker::serve();
        std::process::exit(0);
    }
    for (which, (_, bundle)) in REAL.iter().enumerate() {
        assert!(holds(which, bundle.as_bytes()), "seed {which} is out of date");
        seed("bundle", [[&[which as u8], bundle.as_bytes()].concat()]);
    }
}

fn holds(network: usize, bundle: &[u8]) -> bool {
    let auditor =
        Auditor { network: &NETWORKS[network], workers: WORKERS.clone(), rpc_url: None, progress: &|_, _, _| {} };
    RUNTIME.block_on(auditor.audit(bundle)).is_ok_and(|report| report.holds)
}

/// Every body, claim and consensus object. The rest may differ in spelling, or is reported as unauthenticated.
fn vouched_for(bundle: &[u8]) -> Vec<String> {
    fn gather(value: &Value, found: &mut Vec<String>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            match key.as_str() {
                "body" | "consensus" | "signers" | "at" | "kind" => found.push(inner.to_string()),
                "digest" | "subject" => found.push(inner.to_string().to_lowercase().replace("0x", "")),
                _ => gather(inner, found),
            }
        }
        value.as_array().into_iter().flatten().for_each(|item| gather(item, found));
    }
    let (mut parts, mut found) = (Parts::new(bundle), Vec::new());
    while let Some(part) = parts.next().unwrap() {
        gather(&part, &mut found);
    }
    found.sort();
    found
}
