//! Carries IP packets between validators, and loses or delays them.
//!
//! Many kernels lack netem, and `/dev/net/tun` may be root's alone. Packet sockets need neither.

use std::{
    collections::BTreeSet,
    io::Read,
    net::{Ipv4Addr, SocketAddrV4},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use socket2::{Domain, Protocol, SockFilter, Socket, Type};

const ETHERTYPE_IPV4: u16 = 0x0800;
const IPPROTO_RAW: i32 = 255;
const TCP: u8 = 6;
/// Past this many packets on their way, more are lost, as at any router.
const MAX_IN_FLIGHT: usize = 65_536;

/// In each direction.
#[derive(Clone, Copy, Default)]
pub struct Weather {
    pub loss: f64,
    pub delay: Duration,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub carried: u64,
    pub lost: u64,
    /// At a partition.
    pub stopped: u64,
}

#[derive(Default)]
struct State {
    counts: Counts,
    cut_off: BTreeSet<Ipv4Addr>,
}

/// It runs for as long as the sandbox does.
pub struct Router(Arc<Mutex<State>>);

impl Router {
    /// For the packets that go to the /24 of `subnet`.
    pub(super) fn start(subnet: Ipv4Addr, weather: Weather, seed: u64) -> Result<Self> {
        let ipv4 = Protocol::from(i32::from(ETHERTYPE_IPV4.to_be()));
        let mut inbound =
            Socket::new(Domain::PACKET, Type::DGRAM, Some(ipv4)).context("cannot open a packet socket")?;
        inbound.attach_filter(&bound_for(subnet))?;
        inbound.set_recv_buffer_size(8 << 20)?;
        let outbound =
            Socket::new(Domain::IPV4, Type::RAW, Some(IPPROTO_RAW.into())).context("cannot open a raw socket")?;
        let (state, (queue, in_flight)) = (Arc::new(Mutex::new(State::default())), mpsc::sync_channel(MAX_IN_FLIGHT));
        let router = Self(state.clone());
        thread::spawn(move || {
            let (mut buffer, mut luck) = (vec![0; 1 << 16], StdRng::seed_from_u64(seed));
            loop {
                let Ok(length) = inbound.read(&mut buffer) else { continue };
                let Some((from, to)) = finish_checksum(&mut buffer[..length]) else { continue };
                let (State { counts, cut_off }, due) = (&mut *state.lock(), Instant::now() + weather.delay);
                if cut_off.contains(&from) != cut_off.contains(&to) {
                    counts.stopped += 1;
                } else if luck.random_bool(weather.loss)
                    || queue.try_send((due, to, buffer[..length].to_vec())).is_err()
                {
                    counts.lost += 1;
                } else {
                    counts.carried += 1;
                }
            }
        });
        thread::spawn(move || {
            for (due, to, packet) in in_flight {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                let _ = outbound.send_to(&packet, &SocketAddrV4::new(to, 0).into());
            }
        });
        Ok(router)
    }

    /// From now on these hosts reach only each other. None heals the network.
    pub fn cut_off(&self, hosts: BTreeSet<Ipv4Addr>) {
        self.0.lock().cut_off = hosts;
    }

    pub fn counts(&self) -> Counts {
        self.0.lock().counts
    }
}

/// Classic BPF, so that the kernel spares us the traffic of anvil and the Hub.
fn bound_for(subnet: Ipv4Addr) -> [SockFilter; 5] {
    let (load_word, and, jump_if_equal, keep_bytes) = (0x20, 0x54, 0x15, 0x06);
    [
        SockFilter::new(load_word, 0, 0, 16),
        SockFilter::new(and, 0, 0, 0xffff_ff00),
        SockFilter::new(jump_if_equal, 0, 1, subnet.to_bits()),
        SockFilter::new(keep_bytes, 0, 0, u32::MAX),
        SockFilter::new(keep_bytes, 0, 0, 0),
    ]
}

/// A veth leaves TCP's checksum to hardware that is not there. Gives the source and destination of a TCP packet.
fn finish_checksum(packet: &mut [u8]) -> Option<(Ipv4Addr, Ipv4Addr)> {
    let (header, segment) = packet.split_at_mut_checked(usize::from(packet.first()? & 0xf) * 4)?;
    let addresses = header.get(12..20).filter(|_| header[9] == TCP)?;
    segment.get_mut(16..18)?.fill(0);
    let word = |pair: &[u8]| u32::from(u16::from_be_bytes([pair[0], pair.get(1).copied().unwrap_or(0)]));
    let mut sum = addresses.chunks(2).chain(segment.chunks(2)).map(word).sum::<u32>();
    sum += u32::from(TCP) + segment.len() as u32;
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    segment[16..18].copy_from_slice(&(!sum as u16).to_be_bytes());
    let address = |at: usize| Ipv4Addr::new(header[at], header[at + 1], header[at + 2], header[at + 3]);
    Some((address(12), address(16)))
}
