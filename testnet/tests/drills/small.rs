use crate::{broken, drill, left_behind, text};

fn holds(name: &str, size: u32) {
    let scratch = tempfile::tempdir().unwrap();
    let output = drill(scratch.path(), &format!("{name} --size {size} --json")).output().unwrap();
    if !output.status.success() {
        panic!("{}\nkept in {}", text(&output), scratch.keep().display());
    }
    assert_eq!(broken(&output), [""; 0]);
    assert_eq!(left_behind(scratch.path()), [""; 0]);
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0, "its folder is left");
}

#[test]
fn kills() {
    holds("kills", 16);
}

#[test]
fn full_disk() {
    holds("full-disk", 2);
}

#[test]
fn frozen_peer() {
    holds("frozen-peer", 3);
}

#[test]
fn partition() {
    holds("partition", 2);
}

#[test]
fn hub_outage() {
    holds("hub-outage", 2);
}

#[test]
fn deep_reorg() {
    holds("deep-reorg", 70);
}

#[test]
fn late_joiner() {
    holds("late-joiner", 6);
}

#[test]
fn lossy_network() {
    holds("lossy-network", 4);
}

#[test]
fn age() {
    holds("age", 22);
}
