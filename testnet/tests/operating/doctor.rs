use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, Output},
};

use alloy_primitives::U256;
use axum::{Json, Router};
use quorate::{alarms::Alarms, config::DataDir, process::unix_time};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    endpoint::{SECRET, edited, on_public_chain, public_chain, serve},
    harness::{Net, TESTNET, quorate, text, until},
    network_with,
};

#[derive(Debug, Deserialize)]
struct Report {
    ok: bool,
    checks: Vec<Finding>,
}

#[derive(Debug, Deserialize)]
struct Finding {
    check: String,
    verdict: String,
    detail: String,
    fix: Option<String>,
}

impl Report {
    /// Checks what holds for every report.
    fn of(output: &Output) -> Self {
        assert!(!text(output).contains(SECRET), "{}", text(output));
        let report: Self = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(output)));
        assert_eq!(report.ok, report.failed().is_empty());
        assert_eq!(output.status.code(), Some((!report.ok).into()));
        assert!(report.checks.iter().all(|finding| finding.fix.is_some() == (finding.verdict != "ok")));
        report
    }

    fn failed(&self) -> Vec<&str> {
        self.checks.iter().filter(|finding| finding.verdict == "fail").map(|finding| finding.check.as_str()).collect()
    }

    #[track_caller]
    fn has(&self, verdict: &str, check: &str, words: &str) -> &Self {
        let is_it = |found: &Finding| found.verdict == verdict && found.check == check && found.detail.contains(words);
        assert!(self.checks.iter().any(is_it), "no {verdict} of {check} with {words:?} in {:#?}", self.checks);
        self
    }

    /// And nothing else does.
    #[track_caller]
    fn fails(&self, check: &str, words: &str) -> &Self {
        assert!(self.failed().iter().all(|failed| *failed == check), "{:#?}", self.checks);
        self.has("fail", check, words)
    }
}

/// The machine that runs the tests may itself be short of space.
fn arguments(net: &Net) -> [&str; 6] {
    ["doctor", "--json", "--config", net.config(0), "--min-free-gib", "0"]
}

fn doctor(net: &Net, more: &[&str]) -> Report {
    Report::of(&tokio::task::block_in_place(|| quorate(&[&arguments(net), more].concat())))
}

#[tokio::test(flavor = "multi_thread")]
async fn each_fault_of_an_endpoint_the_hub_or_the_clock_is_named() {
    let net = Net::up().await;
    net.chain.mine(70, 1).await.unwrap();
    let with_endpoint = |url: String| doctor(&net, &["--rpc-url", &url]);
    let is = |request: &Value, method: &str| request["method"] == method;

    with_endpoint(format!("http://127.0.0.1:0/{SECRET}")).fails("endpoint", "cannot connect");
    with_endpoint(public_chain(&net, 0).await).fails("endpoint", "serves chain 5");
    let echo = |request: &Value, reply: &mut Value| {
        *reply =
            json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -1, "message": format!("bad {SECRET}")}});
    };
    with_endpoint(edited(&net, echo).await).fails("endpoint", "bad ***");
    let pruned = move |request: &Value, reply: &mut Value| {
        if is(request, "eth_getLogs") {
            reply["result"] = json!([]);
        }
    };
    with_endpoint(edited(&net, pruned).await).fails("old logs", "lack event 0").has("fail", "old logs", "set-up");

    let edit_block = async |tag: &'static str, field: &'static str, value: Value| {
        let edit = move |request: &Value, reply: &mut Value| {
            if is(request, "eth_getBlockByNumber") && request["params"][0] == tag {
                *reply.pointer_mut(field).unwrap() = value.clone();
            }
        };
        edited(&net, edit).await
    };
    with_endpoint(edit_block("finalized", "/result", Value::Null).await).has("fail", "finality", "no finalized block");
    with_endpoint(edit_block("finalized", "/result/timestamp", json!("0x1")).await).has("warn", "finality", "before");
    let behind = edit_block("latest", "/result/number", json!("0x30")).await;
    with_endpoint(format!("{},{behind}", net.description.chain_rpc)).has("fail", "lag", "behind another endpoint");
    let other_chain = public_chain(&net, 0).await;
    doctor(&net, &["--interfold-rpc-url", &other_chain]).fails("endpoint", "serves chain 5");

    let (public, no_hub) = (network_with(&net, on_public_chain), format!("http://127.0.0.1:0/{SECRET}"));
    let (stale, early) = (public_chain(&net, 900).await, public_chain(&net, -900).await);
    doctor(&net, &["--network", &public, "--rpc-url", &stale]).has("fail", "lag", "s old").has("ok", "clock", "Hub");
    doctor(&net, &["--network", &public, "--rpc-url", &early, "--hub-url", &no_hub])
        .has("fail", "clock", "behind the newest block")
        .has("fail", "hub", "no Hub answers");
    let late_hub = serve(Router::new().fallback(async || Json(json!({"time": unix_time() - 4 * 3600})))).await;
    doctor(&net, &["--hub-url", &late_hub]).fails("clock", "ahead of the Hub's");
    doctor(&net, &["--hub-url", &serve(Router::new().fallback(async || SECRET)).await]).fails("hub", "another form");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_fault_of_the_machine_the_key_or_the_peers_is_named_whether_or_not_the_node_runs() {
    let net = Net::up().await;
    let file = |name: &str| net.dir.join(name).to_str().unwrap().to_owned();
    let healthy = doctor(&net, &[]);
    assert!(healthy.has("ok", "node", "is ready").has("ok", "peers", "3 of the 3").ok, "{healthy:#?}");
    healthy.has("ok", "old logs", "Interfold").has("ok", "signing log", "may sign").has("warn", "secrets", "mnemonic");

    let shown = text(&quorate(&["doctor", "--config", net.config(0), "--min-free-gib", "4000000000"]));
    assert!(shown.contains("FAIL  disk") && shown.contains("fix: free some space"), "{shown}");
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 200 && exec \"$@\"", "sh"]).arg(Path::new(TESTNET).with_file_name("quorate"));
    Report::of(&limited.args(arguments(&net)).output().unwrap()).fails("descriptors", "200 files");
    doctor(&net, &["--password-file", &file("validator-1/password.txt")]).fails("keystore", "password is wrong");
    doctor(&net, &["--wallet-keystore", &file("validator-1/wallet.json")]).fails("wallet", "password is wrong");
    doctor(&net, &["--data-dir", &file("validator-1/data")]).fails("signing log", "belongs to key");
    doctor(&net, &["--data-dir", &file("unmounted")]).fails("signing log", "there is no signing log");
    doctor(&net, &["--network", &file("testnet.json")]).fails("network", "not valid");
    doctor(&net, &["--poll-ms", "0"]).fails("config", "poll_ms");
    let ours = json!(net.identity(0).member().public_key);
    let without_us = network_with(&net, |network| {
        network["validators"]["members"].as_array_mut().unwrap().retain(|member| member["public_key"] != ours);
    });
    doctor(&net, &["--network", &without_us]).fails("membership", "in none of");

    // Three faults at once, which stay until the end.
    let password = file("validator-0/password.txt");
    fs::set_permissions(&password, fs::Permissions::from_mode(0o640)).unwrap();
    net.chain.set_ether(net.status(0).await.unwrap().settlement.unwrap().wallet, U256::ZERO).await.unwrap();
    Alarms::new(&DataDir(file("validator-0/data").into())).raise("reorg-1".into(), "a drill".into()).unwrap();
    net.stop("validator-3").unwrap();
    until(async || Ok(net.status(0).await?.duties.peers.len() == 2)).await;
    let report = doctor(&net, &[]);
    report.has("fail", "secrets", "0640").has("fail", "wallet", "holds 0 ether").has("fail", "node", "a drill");
    report.has("warn", "peers", "2 of the 3");

    net.stop("validator-0").unwrap();
    let stopped = doctor(&net, &[]);
    stopped.has("ok", "node", "not running").has("warn", "peers", "cannot reach").has("warn", "peers", "2 of the 3");
    assert_eq!(stopped.failed(), ["secrets", "wallet"]);
    net.stop("validator-2").unwrap();
    let taken = net.description.validators[1].api.trim_start_matches("http://");
    doctor(&net, &["--api-listen", taken, "--peer", "example.org:7071"])
        .has("fail", "ports", "cannot listen")
        .has("fail", "peers", "no peer's address")
        .has("fail", "peers", "a quorum is 3");
}
