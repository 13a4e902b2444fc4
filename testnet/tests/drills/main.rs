//! Each drill at a small size, through the command that an operator runs.

mod command;
mod small;

use std::{
    path::Path,
    process::{Command, Output},
};

use serde_json::Value;

/// A drill that makes its temporary folder in `scratch`.
fn drill(scratch: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quorate-testnet"));
    command.arg("drill").args(arguments.split(' ')).env("TMPDIR", scratch);
    command
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[output.stderr.as_slice(), &output.stdout].concat()).into()
}

/// The promises that a verdict in JSON says were broken.
fn broken(output: &Output) -> Vec<String> {
    let verdict: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(output)));
    let checks = verdict["checks"].as_array().unwrap();
    assert_eq!(checks.len(), 6);
    let failed = checks.iter().filter(|check| check["held"] != true);
    failed.map(|check| check["promise"].as_str().unwrap().into()).collect()
}

/// The processes that name `dir` or run in it, and the mounts there.
fn left_behind(dir: &Path) -> Vec<String> {
    let read = |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|process| {
        let folder = std::fs::read_link(process.path().join("cwd")).unwrap_or_default();
        format!("{} in {}", read(&process.path().join("cmdline")), folder.display())
    });
    let mounts = read("/proc/self/mounts".as_ref());
    processes.chain(mounts.lines().map(String::from)).filter(|line| line.contains(dir.to_str().unwrap())).collect()
}
