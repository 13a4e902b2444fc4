//! What an auditor or a miner can find out: bundles from real networks, and bundles made to mislead.

#[allow(dead_code, reason = "shared with other test programs")]
#[path = "../testnet/harness.rs"]
mod harness;

mod explaining;
mod exports;
mod hostile;
mod tampering;
mod web;

use std::{path::Path, process::Output};

use harness::{quorate, text};

/// Requires the exit code and each of `words`, and gives all that was printed.
#[track_caller]
fn says(output: &Output, code: i32, words: &[&str]) -> String {
    let text = text(output);
    assert_eq!(output.status.code(), Some(code), "{text}");
    words.iter().for_each(|word| assert!(text.contains(word), "no {word:?} in\n{text}"));
    text
}

fn audit(network: &Path, bundle: &Path, more: &[&str]) -> Output {
    quorate(&[&["audit", "--network", network.to_str().unwrap(), bundle.to_str().unwrap()], more].concat())
}
