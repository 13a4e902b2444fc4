//! What time does to a validator: old epochs are pruned, and what an earlier release stored still opens.

#[allow(dead_code, reason = "shared with other test programs")]
#[path = "../testnet/harness.rs"]
mod harness;

mod formats;
mod pruning;
mod sampling;

use std::{fs, path::Path, process::Output};

/// Runs `quorate`. Words that start with `@` are paths under `dir`.
fn run(dir: &Path, line: &str) -> Output {
    let complete = |word: &str| word.strip_prefix('@').map_or(word.into(), |path| dir.join(path).display().to_string());
    let words: Vec<String> = line.split(' ').map(complete).collect();
    harness::quorate(&words.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Gives what it printed.
#[track_caller]
fn succeeds(dir: &Path, line: &str) -> String {
    let output = run(dir, line);
    assert!(output.status.success(), "{line}: {}", harness::text(&output));
    String::from_utf8(output.stdout).unwrap()
}

/// Exports from the first validator to a file in the testnet's folder.
#[track_caller]
fn export(net: &harness::Net, what: &str, file: &str) {
    let exported = succeeds(&net.dir, &format!("export {what} --api {}", net.validators[0].url));
    fs::write(net.dir.join(file), exported).unwrap();
}
