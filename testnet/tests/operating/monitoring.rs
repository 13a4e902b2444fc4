use std::{
    fs,
    net::TcpListener,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};
use quorate_testnet::{
    client::{Api, eventually},
    drive::Planned,
};
use serde_json::Value;

use crate::{
    harness::{Net, Running, SOON},
    in_repository, succeeds,
};

const ALERTS: &str = include_str!("../../../ops/prometheus/alerts.yml");
const ALERT_TESTS: &str = include_str!("../../../ops/prometheus/alerts.test.yml");
const SETTINGS: &str = include_str!("../../../ops/prometheus/prometheus.yml");
const DASHBOARD: &str = include_str!("../../../ops/grafana/quorate.json");
const MANUAL: &str = include_str!("../../../docs/monitoring.md");

fn program(name: &str) -> Command {
    let folder = Command::new(in_repository("scripts/setup.sh")).arg("prometheus").stderr(Stdio::inherit()).output();
    Command::new(PathBuf::from(String::from_utf8(folder.unwrap().stdout).unwrap().trim()).join(name))
}

/// With the shipped settings, but for their targets and their pace.
fn scrape(net: &Net) -> (Running, Api) {
    let targets: Vec<_> = net.validators.iter().map(|api| api.url.trim_start_matches("http://")).collect();
    let settings = SETTINGS.replace("15s", "1s").replace("[\"127.0.0.1:7070\"]", &format!("{targets:?}"));
    fs::write(net.dir.join("prometheus.yml"), settings).unwrap();
    fs::write(net.dir.join("alerts.yml"), ALERTS).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut prometheus = program("prometheus");
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=metrics"]).current_dir(&net.dir);
    prometheus.arg(format!("--web.listen-address={address}"));
    prometheus.stderr(fs::File::create(net.dir.join("logs/prometheus.log")).unwrap());
    (Running(prometheus.spawn().unwrap()), Api::new(&format!("http://{address}")).unwrap())
}

async fn await_data(prometheus: &Api, query: &str) {
    let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let has_data = async || -> Result<()> {
        let reply: Value = prometheus.get(&format!("/api/v1/query?query={encoded}")).await?;
        let series = reply["data"]["result"].as_array().unwrap();
        ensure!(!series.is_empty() && series.iter().all(|one| one["value"][1] != "NaN"), "{query} gives {reply}");
        Ok(())
    };
    eventually(SOON, has_data).await.unwrap();
}

#[test]
fn every_alert_passes_its_promtool_test_and_is_in_the_manual() {
    succeeds(program("promtool").args(["test", "rules"]).arg(in_repository("ops/prometheus/alerts.test.yml")));
    for (_, alert) in ALERTS.lines().filter_map(|line| line.split_once("- alert: ")) {
        assert!(ALERT_TESTS.contains(&format!("alertname: {alert}\n")), "{alert} has no test");
        assert!(MANUAL.contains(&format!("`{alert}`")), "{alert} is not in the manual");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_real_prometheus_every_query_has_data_and_a_missed_snapshot_fires_its_alert() {
    let net = Net::up().await;
    let (_process, prometheus) = scrape(&net);
    let (driver, _) = net.in_new_epoch().await;
    let issued = driver.run_tasks(&Planned::mix(2, 1)).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();

    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries: Vec<_> = targets.map(|target| target["expr"].as_str().unwrap()).collect();
    assert_eq!(queries.len(), DASHBOARD.matches("\"expr\"").count());
    for query in queries {
        await_data(&prometheus, &query.replace("$instance", ".*").replace("$__rate_interval", "1m")).await;
    }
    // promtool's series are made up, so only this shows that the node exports what the rules select.
    for (start, _) in ALERTS.match_indices("quorate_") {
        await_data(&prometheus, ALERTS[start..].split([' ', '[', ')', '\n']).next().unwrap()).await;
    }
    let (_, text) = net.validators[0].raw("/metrics").await.unwrap();
    for name in text.lines().filter_map(|line| line.strip_prefix("quorate_")?.split(['{', ' ']).next()) {
        assert!(MANUAL.contains(&format!("`{name}")), "{name} is not in the manual");
    }

    net.stop("validator-2").unwrap();
    net.stop("validator-3").unwrap();
    let epoch = driver.open_window().await.unwrap().epoch;
    await_data(&prometheus, "quorate_next_deadline_seconds < 960").await;
    driver.begin_epoch(epoch).await.unwrap();
    for alert in ["QuorateDown", "QuorateTooFewPeers", "QuorateSnapshotMissed"] {
        await_data(&prometheus, &format!("ALERTS{{alertname=\"{alert}\"}}")).await;
    }
}
