//! Gives each validator a network namespace, with one veth link to the sandbox's.
//!
//! anvil and the Hub answer at the near end of every link. The kernel forwards nothing, so what validators send each
//! other gets through only by the router.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddrV4},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use super::{Sandbox, Weather, router::Router};
use crate::genesis::{Host, Setup};

const SERVICES: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 1);
/// The validators' /24.
const HOSTS: Ipv4Addr = Ipv4Addr::new(10, 77, 1, 0);

pub struct Wan {
    pub router: Router,
    sandbox: Sandbox,
    dir: PathBuf,
    hosts: Vec<Ipv4Addr>,
}

impl Wan {
    pub fn build(sandbox: Sandbox, dir: &Path, hosts: u32, weather: Weather, seed: u64) -> Result<Self> {
        // A new namespace starts with the machine's setting.
        fs::write("/proc/sys/net/ipv4/ip_forward", "0")
            .context("cannot turn off forwarding in the drill's namespace")?;
        sandbox.run(&format!("ip address add {SERVICES}/32 dev lo"), &[])?;
        let hosts = (1..=hosts).map(|nth| Ipv4Addr::from_bits(HOSTS.to_bits() + nth)).collect();
        let wan = Self { router: Router::start(HOSTS, weather, seed)?, sandbox, dir: dir.join("hosts"), hosts };
        fs::create_dir_all(&wan.dir)?;
        wan.hosts.iter().try_for_each(|&ip| wan.add_host(ip))?;
        Ok(wan)
    }

    pub fn setup(&self) -> Setup {
        let host = |&ip| Host { ip, launcher: vec!["nsenter".into(), self.net_flag(ip).into()] };
        Setup { services: SERVICES, hosts: self.hosts.iter().map(host).collect(), ..Setup::default() }
    }

    /// How long it takes to open a TCP connection, which is one round trip unless a packet is lost.
    pub fn time_to_connect(&self, from: Ipv4Addr, to: SocketAddrV4) -> Result<Duration> {
        let (connect, started) = (format!(": </dev/tcp/{}/{}", to.ip(), to.port()), Instant::now());
        self.sandbox.run("nsenter {} bash -c {}", &[&self.net_flag(from), &connect])?;
        Ok(started.elapsed())
    }

    fn add_host(&self, ip: Ipv4Addr) -> Result<()> {
        let (file, flag, link) = (self.dir.join(ip.to_string()), self.net_flag(ip), format!("host{}", ip.octets()[3]));
        fs::write(&file, "")?;
        self.sandbox.run("unshare {} true", &[&flag])?;
        // Otherwise up to 64 kB would cross as one packet, and be lost as one.
        let veth = format!("ip link add name {link} type veth peer name uplink gso_max_segs 1 netns {{}}");
        self.sandbox.run(&veth, &[&file])?;
        for near in [format!("address add {SERVICES} peer {ip} dev {link}"), format!("link set {link} up")] {
            self.sandbox.run(&format!("ip {near}"), &[])?;
        }
        let address = format!("address add {ip} peer {SERVICES} dev uplink");
        for far in ["link set lo up", &address, "link set uplink up", &format!("route add default via {SERVICES}")] {
            self.sandbox.run(&format!("nsenter {{}} ip {far}"), &[&flag])?;
        }
        Ok(())
    }

    fn net_flag(&self, ip: Ipv4Addr) -> String {
        format!("--net={}", self.dir.join(ip.to_string()).display())
    }
}
