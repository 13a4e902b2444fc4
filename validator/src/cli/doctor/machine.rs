//! The machine's disk, descriptors, clock and ports.

use std::{
    net::{SocketAddr, TcpListener},
    path::Path,
};

use quorate_rules::necter::params::PARAMS;
use rustix::{
    fs::{Access, access, statvfs},
    process::{Resource, getrlimit},
};

use super::Finding;
use crate::config::DataDir;

const GIB: f64 = (1 << 30) as f64;
/// Below this, the shares of the API, the databases and the peers are tight.
const MIN_DESCRIPTORS: u64 = 512;
/// More than a block's delay and a request's.
const NOTABLE_SKEW_SECS: u64 = 30;
const SET_THE_CLOCK: &str = "turn on time synchronization, as with `timedatectl set-ntp true`";

pub fn disk(data_dir: &DataDir, min_free_gib: u32) -> Finding {
    let (shown, least) = (data_dir.0.display(), f64::from(min_free_gib));
    let folder = data_dir.0.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let free = match access(folder, Access::WRITE_OK).and_then(|()| statvfs(folder)) {
        Ok(volume) => volume.f_bavail as f64 * volume.f_frsize as f64 / GIB,
        Err(cause) => {
            let detail = format!("cannot write to {shown}: {cause}");
            return Finding::fail("disk", detail, "run as the folder's owner, and mount its volume for writing");
        }
    };
    let (detail, fix) = (format!("{free:.1} GiB are free for {shown}"), "free some space: a full disk stops the node");
    match free {
        _ if free < least => Finding::fail("disk", detail, fix),
        _ if free < 5.0 * least => Finding::warn("disk", detail, fix),
        _ => Finding::ok("disk", detail),
    }
}

pub fn descriptors() -> Finding {
    match getrlimit(Resource::Nofile).current {
        Some(limit) if limit < MIN_DESCRIPTORS => Finding::fail(
            "descriptors",
            format!("a process may open {limit} files, and the node can need {MIN_DESCRIPTORS}"),
            "run `ulimit -n 16384` first, or use the systemd unit",
        ),
        Some(limit) => Finding::ok("descriptors", format!("a process may open {limit} files")),
        None => Finding::ok("descriptors", "there is no limit"),
    }
}

/// Each lead is how many seconds this machine's clock is ahead of that one.
pub fn clock(over_hub: Option<i128>, over_chain: Option<i128>) -> Finding {
    let (lead, other) = match (over_hub, over_chain) {
        (Some(lead), _) => (lead, "the Hub's"),
        (None, Some(lead)) => (lead, "the newest block's time"),
        (None, None) => return Finding::warn("clock", "there is nothing to compare it with", SET_THE_CLOCK),
    };
    let side = if lead < 0 { "behind" } else { "ahead of" };
    let detail = format!("it is {} s {side} {other}", lead.unsigned_abs());
    match lead.unsigned_abs() {
        skew if skew > PARAMS.max_skew.into() => Finding::fail("clock", detail, SET_THE_CLOCK),
        skew if skew > NOTABLE_SKEW_SECS.into() => Finding::warn("clock", detail, SET_THE_CLOCK),
        _ => Finding::ok("clock", detail),
    }
}

pub fn port(setting: &str, address: SocketAddr) -> Finding {
    match TcpListener::bind(address) {
        Ok(_) => Finding::ok("ports", format!("{address} is free for `{setting}`")),
        Err(cause) => Finding::fail(
            "ports",
            format!("cannot listen on {address}: {cause}"),
            format!("stop what listens there, or change `{setting}`"),
        ),
    }
}
