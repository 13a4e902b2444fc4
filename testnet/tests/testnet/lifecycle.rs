use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use quorate_testnet::Testnet;
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Net, Running, TESTNET, quorate, text, until};

const NAMES: [&str; 9] =
    ["anvil", "clock", "hub", "miners", "ciphernodes", "validator-0", "validator-1", "validator-2", "validator-3"];

fn signal(running: &Running, signal: Signal) {
    kill_process(Pid::from_child(&running.0), signal).unwrap();
}

async fn until_nothing_runs(dir: &Path) {
    let net = Testnet::open(dir).unwrap();
    until(async || Ok(!NAMES.iter().any(|name| net.is_running(name)))).await;
    assert!(net.chain.rpc().head().await.is_err() && net.validators[0].raw("/livez").await.is_err());
}

/// A detached testnet has no owner to stop it when a test fails.
struct Down<'a>(&'a Path);

impl Drop for Down<'_> {
    fn drop(&mut self) {
        let _ = Testnet::down(self.0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_bring_a_testnet_up_advance_it_and_bring_it_down() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("a new folder");
    let _down = Down(&dir);
    let run = |arguments: &str, code: i32| {
        let output = Command::new(TESTNET)
            .args(arguments.split(' '))
            .args(["--dir", "a new folder"])
            .current_dir(&parent)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments}: {}", text(&output));
        text(&output)
    };
    run("up --miners 8", 0);
    assert!(run("up", 1).contains("holds a testnet already"));
    run("stop validator-1", 0);
    run("stop validator-1", 0);
    assert!(run("stop validator-9", 1).contains("there is no process"));
    assert!(run("advance --epochs 2 --tasks 4 --contested 4", 0).contains("4 rounds certified, of which 4 audited"));
    run("start validator-1", 0);
    assert!(run("advance --tasks 1 --contested 2", 1).contains("more than --tasks"));

    let net = Testnet::open(&dir).unwrap();
    let before = net.chain.rpc().head().await.unwrap();
    until(async || Ok(net.chain.rpc().head().await?.number > before.number)).await;
    let ceiling = before.timestamp / 3600 * 3600 + 2639;
    net.chain.mine_at(ceiling).await.unwrap();
    let at_ceiling = net.chain.rpc().head().await.unwrap().number;
    until(async || Ok(net.chain.rpc().head().await?.number > at_ceiling + 1)).await;
    assert_eq!(net.chain.rpc().head().await.unwrap().timestamp, ceiling);

    run("down", 0);
    until_nothing_runs(&dir).await;
    run("down", 0);
    assert!(run("advance", 1).contains("is down"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_narrated_run_reaches_an_audit_and_leaves_nothing_behind_however_it_ends() {
    for ending in [Signal::INT, Signal::KILL] {
        let dir = tempfile::tempdir().unwrap();
        let _down = Down(dir.path());
        let mut run = Running(
            Command::new(TESTNET).arg("run").arg("--dir").arg(dir.path()).stdout(Stdio::piped()).spawn().unwrap(),
        );
        let lines = BufReader::new(run.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        let story = lines.take_while(|line| !line.starts_with("Running until Ctrl-C")).collect::<Vec<_>>().join("\n");
        for told in [
            "is certified as",
            "contested, since miner",
            "the validators re-executed it",
            "through SecureWeave",
            "proposed a slash",
            "miner claims",
            "the committee, rebuilt from logs, is certified",
        ] {
            assert!(story.contains(told), "{story}");
        }
        signal(&run, ending);
        assert_eq!(run.0.wait().unwrap().success(), ending == Signal::INT);
        until_nothing_runs(dir.path()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_validator_runs_once_stops_cleanly_on_sigterm_and_keeps_its_signing_log_apart() {
    let net = Net::up().await;
    let (driver, epoch) = net.in_new_epoch().await;
    let mut running = net.run_with(0, &[]).await;
    let second = quorate(&["run", "--config", net.config(0), "--api-listen", "127.0.0.1:0"]);
    assert!(!second.status.success() && text(&second).contains("in use by another process"), "{}", text(&second));
    driver.await_rounds(&driver.run_tasks(&quorate_testnet::drive::Planned::mix(2, 1)).await.unwrap()).await.unwrap();
    signal(&running, Signal::TERM);
    assert_eq!(running.0.wait().unwrap().code(), Some(0));

    let data_dir = &net.description.validators[0].data_dir;
    std::fs::remove_dir_all(data_dir.join("store")).unwrap();
    net.start("validator-0").await.unwrap();
    driver.await_snapshot(epoch).await.unwrap();
    net.stop("validator-0").unwrap();
    std::fs::remove_dir_all(data_dir.join("signing-log")).unwrap();
    assert!(format!("{:#}", net.start("validator-0").await.unwrap_err()).contains("there is no signing log"));
}
