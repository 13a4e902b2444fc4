//! Free loopback ports that no other testnet will take, even while the process on one is stopped.
//!
//! Each testnet has a block of ports, and passes over a block in which any is taken. It listens on the block's first
//! port until anvil runs, and from then on anvil's port keeps others out.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    ops::Range,
};

use anyhow::{Context, Result};
use rand::seq::SliceRandom;

/// Enough for 100 validators.
const BLOCK: u16 = 256;
/// Below the ports that outgoing connections use.
const RANGE: Range<u16> = 10_240..32_768;

pub struct Ports {
    _claim: TcpListener,
    free: Range<u16>,
}

impl Ports {
    pub fn claim() -> Result<Self> {
        let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
        let mut blocks: Vec<_> = RANGE.step_by(BLOCK.into()).collect();
        blocks.shuffle(&mut rand::rng());
        let claim = |first| {
            let ports = Self { _claim: listen(first)?, free: first + 1..first + BLOCK };
            ports.free.clone().all(|port| listen(port).is_some()).then_some(ports)
        };
        blocks.into_iter().find_map(claim).context("no block of loopback ports is free")
    }

    pub fn next(&mut self) -> Result<SocketAddr> {
        Ok((Ipv4Addr::LOCALHOST, self.free.next().context("the testnet needs too many ports")?).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_stays_taken_while_it_is_claimed_or_any_of_its_ports_is_in_use() {
        let mut claimed: Vec<_> = (0..20).map(|_| Ports::claim().unwrap()).collect();
        let in_use: Vec<_> =
            claimed.drain(10..).map(|mut ports| TcpListener::bind(ports.next().unwrap()).unwrap()).collect();
        let ports =
            claimed.iter().map(|ports| ports.free.start).chain(in_use.iter().map(|l| l.local_addr().unwrap().port()));
        let taken: std::collections::BTreeSet<_> = ports.collect();
        assert_eq!(taken.len(), 20);
        assert!((0..50).all(|_| !taken.contains(&Ports::claim().unwrap().free.start)));
    }
}
