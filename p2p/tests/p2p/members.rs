//! A network whose members each run on a thread of their own, so that one can be stalled or stopped.

use std::{
    collections::BTreeSet,
    net::{SocketAddr, TcpListener},
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use alloy_primitives::Address;
use quorate_p2p::{Event, P2p, Verdict, peer_id};
use quorate_proto::{Identity, Network, ValidatorSet, Version, bls::SecretKey};
use tokio::{
    runtime::{Builder, Handle},
    sync::{mpsc, oneshot, watch},
    time::{sleep, timeout},
};

/// For what must happen. It only bounds a failure.
pub async fn soon<T>(what: &str, happens: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(90), happens).await.unwrap_or_else(|_| panic!("never happened: {what}"))
}

/// On a loopback address of its own, where no other socket takes the port before it is used.
pub fn free_address() -> SocketAddr {
    static NEXT: AtomicU8 = AtomicU8::new(1);
    let [.., high, low] = std::process::id().to_be_bytes();
    let ip = [127, high | 1, low, NEXT.fetch_add(1, Ordering::Relaxed)];
    TcpListener::bind(SocketAddr::from((ip, 0))).unwrap().local_addr().unwrap()
}

pub fn identity(seed: u8) -> Identity {
    Identity::new(SecretKey::from_seed(&[seed; 32]).unwrap())
}

/// Its first byte names its author. One that names no member is invalid.
pub fn message(author: u8, number: u32) -> Vec<u8> {
    [[author].as_slice(), &number.to_be_bytes(), &[0; 250]].concat()
}

pub struct Members {
    pub network: Network,
    pub identities: Vec<Identity>,
    pub addresses: Vec<SocketAddr>,
}

impl Members {
    pub fn new(count: u8) -> Self {
        quorate_limits::descriptors::raise_limit();
        let mut identities: Vec<_> = (0..count).map(identity).collect();
        let validators = ValidatorSet::new(0, 0, identities.iter().map(Identity::member).collect()).unwrap();
        identities.sort_by_key(|identity| validators.index_of(&identity.node_key().public_key()));
        let network = Network {
            v: Version,
            name: "test".into(),
            chain_id: 1,
            token: Address::ZERO,
            staking: Address::ZERO,
            project_registry: Address::ZERO,
            validator_registry: Address::ZERO,
            first_block: 0,
            hub: None,
            interfold: None,
            verifier: None,
            validators,
            peers: Vec::new(),
        };
        Self { network, identities, addresses: (0..count).map(|_| free_address()).collect() }
    }

    /// Says that the member is at `address`.
    pub fn listing(&self, member: usize, address: SocketAddr) -> String {
        let id = peer_id(&self.identities[member].node_key().public_key()).unwrap();
        format!("/ip4/{}/tcp/{}/p2p/{id}", address.ip(), address.port())
    }

    pub fn listings(&self, members: impl IntoIterator<Item = usize>) -> Vec<String> {
        members.into_iter().map(|member| self.listing(member, self.addresses[member])).collect()
    }

    /// Its events are left to the test.
    pub fn bare(&self, member: usize, peers: &[String]) -> (P2p, mpsc::Receiver<Event>) {
        P2p::start(&self.network, self.identities[member].node_key(), self.addresses[member], peers).unwrap()
    }

    /// It judges all gossip, and answers a request with the request.
    pub fn start(&self, member: usize, peers: &[String]) -> Member {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let (p2p, mut events) = {
            let _inside = runtime.enter();
            self.bare(member, peers)
        };
        let (p2p, keys) = (Arc::new(p2p), self.network.validators.node_keys());
        let ((hear, heard), (stop, stopped)) = (watch::channel(BTreeSet::new()), oneshot::channel());
        let serving = p2p.clone();
        runtime.spawn(async move {
            while let Some(event) = events.recv().await {
                match event {
                    Event::Gossip { bytes, ticket } => {
                        let author = keys.get(usize::from(bytes[0])).copied();
                        serving.judge(ticket, author.map_or(Verdict::Invalid, Verdict::By));
                        hear.send_modify(|heard| _ = heard.insert(bytes));
                    }
                    Event::Request { bytes, reply, .. } => serving.respond(reply, bytes),
                }
            }
        });
        let handle = runtime.handle().clone();
        let thread = thread::spawn(move || _ = runtime.block_on(stopped));
        Member { p2p, heard, runtime: handle, running: Some((stop, thread)) }
    }

    /// Each dials all the others.
    pub async fn start_connected(&self, count: usize) -> Vec<Member> {
        let peers = self.listings(0..self.identities.len());
        let started: Vec<_> = (0..count).map(|member| self.start(member, &peers)).collect();
        for member in &started {
            reaches(member, count - 1).await;
        }
        started
    }
}

pub async fn reaches(member: &P2p, peers: usize) {
    let mut connected = member.connected();
    soon(&format!("{peers} peers"), connected.wait_for(|connected| connected.len() == peers)).await.unwrap();
}

/// Dropping it closes its sockets with no goodbye.
pub struct Member {
    p2p: Arc<P2p>,
    pub heard: watch::Receiver<BTreeSet<Vec<u8>>>,
    pub runtime: Handle,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Member {
    pub async fn hears(&self, message: &[u8]) {
        soon("a message arrives", self.heard.clone().wait_for(|heard| heard.contains(message))).await.unwrap();
    }

    /// Sends a message again and again, as the duties do, each time with a new nonce.
    pub async fn resends_until_heard(&self, message: &[u8], by: &Member) {
        let is_it = |heard: &Vec<u8>| heard.starts_with(message);
        let resend = async {
            for nonce in 0_u32.. {
                self.publish([message, &nonce.to_be_bytes()].concat());
                sleep(Duration::from_millis(200)).await;
                if by.heard.borrow().iter().any(is_it) {
                    return;
                }
            }
        };
        soon("a resend arrives", resend).await;
    }
}

impl Deref for Member {
    type Target = P2p;

    fn deref(&self) -> &P2p {
        &self.p2p
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
