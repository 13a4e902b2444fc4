//! A binary that is built on a new CPU must run on an old one.

use std::process::Command;

use crate::harness::text;

#[test]
fn blst_picks_its_instructions_at_run_time_and_the_compiler_assumes_no_new_ones() {
    let mut tree = Command::new(env!("CARGO"));
    tree.args([
        "tree",
        "--frozen",
        "--package",
        "quorate",
        "--edges",
        "normal",
        "--prefix",
        "none",
        "--format",
        "{p} {f}",
    ]);
    let tree = text(&tree.output().unwrap());
    let blst = tree.lines().find(|line| line.starts_with("blst ")).expect(&tree);
    assert!(blst.contains("portable") && !blst.contains("force-adx"), "{blst}");

    // The tests are compiled with the node's flags, and `target-cpu=native` would turn these on.
    let assumed = [cfg!(target_feature = "avx"), cfg!(target_feature = "adx"), cfg!(target_feature = "sve")];
    assert_eq!(assumed, [false; 3]);
}
