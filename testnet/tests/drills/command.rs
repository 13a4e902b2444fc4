use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, ChildStderr, Command, Stdio},
    time::Duration,
};

use anyhow::ensure;
use quorate_testnet::{Testnet, client::eventually};
use rustix::process::{Pid, Signal, kill_process};

use crate::{broken, drill, left_behind, text};

/// Starts a drill in `dir`, and returns once its progress has shown `told`.
fn started(dir: &Path, arguments: &str, told: &str) -> (Child, BufReader<ChildStderr>) {
    let mut command = drill(dir, arguments);
    let mut child = command.arg("--dir").arg(dir).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut progress, mut seen) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    while !seen.contains(told) {
        assert!(progress.read_line(&mut seen).unwrap() > 0, "{seen}");
    }
    (child, progress)
}

#[test]
fn damaged_databases_and_a_panic_fail_the_verdict() {
    let dir = tempfile::tempdir().unwrap();
    let (child, _progress) = started(dir.path(), "frozen-peer --size 1 --json", "is frozen");
    // Each goes on with the files that it has open, so only its disk shows the loss.
    for validator in Testnet::open(dir.path()).unwrap().description.validators {
        for database in ["store", "signing-log"].map(|name| validator.data_dir.join(name)) {
            fs::remove_file(database.join("CURRENT")).unwrap();
        }
    }
    let mut log = fs::File::options().append(true).open(dir.path().join("logs/hub.log")).unwrap();
    log.write_all(b"thread 'main' panicked at src/main.rs:1:1:\n").unwrap();

    let output = child.wait_with_output().unwrap();
    assert_eq!(broken(&output), ["nothing_lost", "one_digest", "no_panic"], "{}", text(&output));
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(left_behind(dir.path()), [""; 0]);
}

#[tokio::test]
async fn a_drill_that_is_cut_short_leaves_only_its_files() {
    let endings = [
        ("frozen-peer", "is frozen", Signal::INT),
        ("full-disk", "fills up", Signal::INT),
        ("partition", "are up", Signal::KILL),
    ];
    for (name, told, signal) in endings {
        let dir = tempfile::tempdir().unwrap();
        let (mut child, mut progress) = started(dir.path(), name, told);
        assert!(!left_behind(dir.path()).is_empty());
        if name == "partition" {
            let refusal = Testnet::down(dir.path()).unwrap_err().to_string();
            assert!(refusal.contains("another process namespace"), "{refusal}");
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(!child.wait().unwrap().success());
        let is_clean = async || {
            let left = left_behind(dir.path());
            ensure!(left.is_empty(), "{left:?}");
            Ok(())
        };
        eventually(Duration::from_secs(if signal == Signal::INT { 0 } else { 60 }), is_clean).await.unwrap();
        let mut rest = String::new();
        progress.read_to_string(&mut rest).unwrap();
        assert_eq!(rest.contains("The logs are in"), signal == Signal::INT, "{rest}");
        assert!(dir.path().join("logs/validator-0.log").exists());
    }
}

#[test]
fn bad_arguments_are_refused_before_anything_starts() {
    let scratch = tempfile::tempdir().unwrap();
    for (arguments, told) in [
        ("flood", "full-disk, frozen-peer"),
        ("kills --size 0", "from 1 to 100000 kills"),
        ("lossy-network --size 101", "from 4 to 100 validators"),
        ("partition --seed 1 --dir . --left elsewhere", "only for the drill's own use"),
    ] {
        let output = drill(scratch.path(), arguments).current_dir(&scratch).output().unwrap();
        assert!(!output.status.success() && text(&output).contains(told), "{}", text(&output));
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn a_machine_that_forbids_namespaces_is_named_as_the_cause() {
    let scratch = tempfile::tempdir().unwrap();
    // The limit holds only inside this user namespace.
    let forbid = r#"echo 0 >/proc/sys/user/max_net_namespaces && exec "$0" drill partition"#;
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "sh", "-c", forbid, env!("CARGO_BIN_EXE_quorate-testnet")]);
    let output = command.env("TMPDIR", scratch.path()).output().unwrap();
    assert!(text(&output).contains("this machine forbids them to this user"), "{}", text(&output));
    assert_eq!((output.status.code(), fs::read_dir(scratch.path()).unwrap().count()), (Some(1), 0));
}
