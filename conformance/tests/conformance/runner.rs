//! The runner must fail whenever it has not shown a case to hold.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::BINARY;

fn vectors(files: &[(&str, String)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    dir
}

fn one_case(input: Value, expected: Value) -> String {
    json!([{"name": "sample", "input": input, "expected": expected}]).to_string()
}

fn quorum_of_four(expected: Value) -> (&'static str, String) {
    ("necter/quorum.json", one_case(json!({"n": 4}), expected))
}

/// The exit code and the standard output.
fn run(dir: &Path) -> (i32, String) {
    let output = Command::new(BINARY).arg(dir).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn right_answers_and_expected_refusals_pass() {
    let slug =
        one_case(json!({"developer": format!("0x{}", "11".repeat(20)), "slug": "-"}), json!({"error": "invalid_slug"}));
    let dir =
        vectors(&[quorum_of_four(json!({"quorum": 3})), ("necter/project_id.json", slug), ("README.md", "".into())]);
    assert_eq!(run(dir.path()), (0, "2 passed, 0 failed\n".into()));
}

#[test]
fn the_whole_expectation_is_compared() {
    for (expected, difference) in [
        (json!({"quorum": 2}), "at `quorum`, expected 2 but got 3"),
        (json!({"quorum": 3, "more": 1}), "at `more`, expected 1 but got nothing"),
        (json!({}), "at `quorum`, expected nothing but got 3"),
        (json!({"error": "invalid_json"}), r#"at `error`, expected "invalid_json" but got nothing"#),
    ] {
        let said = format!("FAILED necter/quorum.json sample: {difference}\n0 passed, 1 failed\n");
        assert_eq!(run(vectors(&[quorum_of_four(expected)]).path()), (1, said));
    }
}

#[test]
fn what_cannot_be_run_fails_and_the_rest_still_runs() {
    let any = one_case(json!({"op": "guess"}), json!({"error": "invalid_vote"}));
    for (name, text) in [
        ("necter/unheard_of.json", any.clone()),
        ("necter/task_vote.json", any.clone()),
        ("necter/keys.json", any.clone()),
        ("elsewhere/quorum.json", any.clone()),
        ("interfold/unheard_of.json", format!(r#"{{"kind": "unheard-of", "cases": {any}}}"#)),
        ("runtime/receipt.json", "[{".into()),
        ("runtime/keccak256.json", r#"[{"input": {"utf8": ""}}]"#.into()),
        ("bls/ethereum/guess/case.json", r#"{"input": {}, "output": null}"#.into()),
        ("bls/eip2335/scrypt.json", "{}".into()),
    ] {
        let (code, said) = run(vectors(&[(name, text), quorum_of_four(json!({"quorum": 3}))]).path());
        assert!(code == 1 && said.starts_with(&format!("FAILED {name}")), "{said}");
        assert!(said.ends_with("\n1 passed, 1 failed\n"), "{said}");
    }
}

#[test]
fn a_file_that_names_its_kind_goes_by_that_wherever_it_is() {
    let buffer = |expected: u64| {
        format!(r#"{{"kind": "buffer", "cases": {}}}"#, one_case(json!({"t": 1, "n": 3}), json!({"buffer": expected})))
    };
    let dir = vectors(&[("anywhere.json", buffer(3)), ("interfold/seed.json", buffer(4))]);
    let said = "FAILED interfold/seed.json sample: at `buffer`, expected 4 but got 3\n1 passed, 1 failed\n";
    assert_eq!(run(dir.path()), (1, said.into()));
}

#[test]
fn links_are_followed_but_a_loop_or_a_dead_one_fails() {
    let (real, linked) = (vectors(&[quorum_of_four(json!({"quorum": 3}))]), vectors(&[]));
    symlink(real.path().join("necter"), linked.path().join("necter")).unwrap();
    assert_eq!(run(linked.path()), (0, "1 passed, 0 failed\n".into()));
    symlink(linked.path(), linked.path().join("bls")).unwrap();
    symlink(real.path().join("absent"), linked.path().join("runtime")).unwrap();
    assert!(run(linked.path()).1.ends_with("1 passed, 2 failed\n"));
}

#[test]
fn no_folder_or_no_cases_is_an_error() {
    let empty = vectors(&[("necter/quorum.json", "[]".into())]);
    assert_eq!(run(empty.path()), (2, String::new()));
    assert_eq!(run(&empty.path().join("absent")), (2, String::new()));
}
