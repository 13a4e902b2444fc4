//! The operator's tools and the files in `ops/`, against real networks.

#[allow(dead_code, reason = "shared with other test programs")]
#[path = "../testnet/harness.rs"]
mod harness;

mod doctor;
mod endpoint;
mod history;
mod monitoring;
mod service;

use std::{path::PathBuf, process::Command};

use harness::{Net, text};
use quorate::files::{read_json, write_json};
use serde_json::Value;

/// Cargo runs a test in its package's folder.
fn in_repository(path: &str) -> PathBuf {
    std::path::absolute("..").unwrap().join(path)
}

/// All that it printed.
#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; `make test` installs it"));
    assert!(output.status.success(), "{command:?}: {}", text(&output));
    text(&output)
}

/// The path of a changed copy of the network file.
fn network_with(net: &Net, change: impl FnOnce(&mut Value)) -> String {
    let mut file = read_json("the network file", &net.description.network_file).unwrap();
    change(&mut file);
    let path = net.dir.join(format!("network-{}.json", rand::random::<u32>()));
    write_json(&path, &file).unwrap();
    path.to_str().unwrap().into()
}
