//! The systemd unit. No test can count on a running systemd, so the node's system calls are traced instead.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
};

use quorate_testnet::{Size, drive::Planned};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    harness::{Net, Running, TESTNET, until},
    succeeds,
};

const UNIT: &str = include_str!("../../../ops/systemd/quorate.service");

fn settings(key: &str) -> impl Iterator<Item = &'static str> {
    UNIT.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix('='))
}

fn system_calls(name: &str) -> BTreeSet<String> {
    if !name.starts_with('@') {
        return [name.into()].into();
    }
    let listed = succeeds(Command::new("systemd-analyze").args(["syscall-filter", name]));
    listed.lines().skip(1).map(str::trim).filter(|line| !line.starts_with('#')).flat_map(system_calls).collect()
}

fn allowed_system_calls() -> BTreeSet<String> {
    let mut allowed = system_calls("@default");
    for list in settings("SystemCallFilter") {
        let named: BTreeSet<_> = list.trim_start_matches('~').split(' ').flat_map(system_calls).collect();
        allowed = if list.starts_with('~') { &allowed - &named } else { &allowed | &named };
    }
    allowed
}

/// strace and the node under it, which would outlive strace alone.
struct Traced(Running);

impl Drop for Traced {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0.0), Signal::KILL);
    }
}

#[test]
fn systemd_accepts_the_unit_and_rates_it_as_hardened() {
    let dir = tempfile::tempdir().unwrap();
    let (unit, quorate) = (dir.path().join("quorate.service"), Path::new(TESTNET).with_file_name("quorate"));
    fs::write(&unit, UNIT.replace("/usr/local/bin/quorate", quorate.to_str().unwrap())).unwrap();
    let analyze = |arguments: &[&str]| succeeds(Command::new("systemd-analyze").args(arguments).arg(&unit));
    let remarks = analyze(&["verify", "--recursive-errors=no", "--man=no"]);
    assert!(!remarks.contains("quorate.service"), "{remarks}");
    analyze(&["security", "--offline=true", "--threshold=20"]);
    assert!(settings("Restart").eq(["on-failure"]) && settings("RestartPreventExitStatus").eq(["78"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_unit_allows_every_system_call_of_a_node_and_its_workers() {
    let net = Net::sized(Size { validators: 1, miners: 12 }).await;
    net.stop("validator-0").unwrap();
    let (trace, mut strace) = (net.dir.join("trace"), Command::new("strace"));
    strace.args(["-f", "-qq", "-o"]).arg(&trace).arg(Path::new(TESTNET).with_file_name("quorate"));
    strace.args(["run", "--config", net.config(0)]).stderr(Stdio::null()).process_group(0);
    let traced = Traced(Running(strace.spawn().unwrap()));
    until(async || Ok(net.status(0).await?.not_ready.is_empty())).await;
    let (driver, _) = net.in_new_epoch().await;
    let issued = driver.run_tasks(&Planned::mix(1, 1)).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    drop(traced);

    let trace = String::from_utf8_lossy(&fs::read(trace).unwrap()).into_owned();
    let calls = trace.lines().filter_map(|line| line.split_once(' ')?.1.trim_start().split_once('('));
    let calls: Vec<_> = calls.filter(|(name, _)| !name.contains(' ')).collect();
    let used: BTreeSet<_> = calls.iter().map(|(name, _)| name.to_string()).collect();
    assert!(used.contains("seccomp"), "no worker confined itself");
    assert_eq!(&used - &allowed_system_calls(), BTreeSet::new());
    let families = settings("RestrictAddressFamilies").next().unwrap();
    for (_, arguments) in calls.iter().filter(|(name, _)| *name == "socket") {
        assert!(families.split(' ').any(|family| arguments.starts_with(&format!("{family},"))), "{arguments}");
    }
    let makes_code = calls.iter().any(|(name, arguments)| *name == "mprotect" && arguments.contains("PROT_EXEC"));
    assert!(makes_code && settings("MemoryDenyWriteExecute").next().is_none());
}
