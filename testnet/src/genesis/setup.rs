//! How a drill's testnet differs from the usual one.

use std::{net::Ipv4Addr, path::PathBuf};

use quorate_rules::necter::epoch::EpochLength;

pub struct Setup {
    /// Where anvil, the Hub, and every validator with no host of its own listen.
    pub services: Ipv4Addr,
    pub hosts: Vec<Host>,
    /// Of the first project.
    pub epoch_length: EpochLength,
    /// Flags for `quorate init`.
    pub settings: Vec<String>,
    /// So that a start goes straight to its databases.
    pub has_light_keystores: bool,
}

pub struct Host {
    pub ip: Ipv4Addr,
    /// The words that go before a command to run it there.
    pub launcher: Vec<PathBuf>,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            services: Ipv4Addr::LOCALHOST,
            hosts: Vec::new(),
            epoch_length: EpochLength::HOUR,
            settings: Vec::new(),
            has_light_keystores: false,
        }
    }
}
