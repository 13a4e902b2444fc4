//! Shares out the process's file descriptors, so that no part of a node can use up those of another.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Every share is at its largest by here.
const ENOUGH: u64 = 16_384;

/// Raises the soft limit as far as the hard one allows, or as is of use. Call it before taking any share.
pub fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(ENOUGH, |hard| hard.min(ENOUGH));
    if current.is_some_and(|soft| soft < wanted) {
        // If the system refuses, the shares are those of the old limit.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

fn limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(ENOUGH, |soft| soft.min(ENOUGH)) as usize
}

pub fn api_connections() -> usize {
    (limit() / 8).clamp(8, 1024)
}

/// Of peers that have dialled us and not yet shown who they are.
pub fn handshakes() -> usize {
    (limit() / 32).clamp(8, 256)
}

/// Each takes two pipes and a process handle.
pub fn workers() -> usize {
    limit() / 8
}

/// For each of the two databases.
pub fn database_files() -> usize {
    (limit() / 8).clamp(24, 192)
}
