//! Gossip and requests between validators. Messages are bytes here.
//!
//! Only members may connect. Gossip is best effort, and a message is forwarded only once the node has accepted it.

mod addresses;
mod behaviour;
mod codec;
mod driver;
mod gossip;
pub mod limits;
mod peers;
mod transport;

use std::{
    collections::BTreeSet,
    net::{SocketAddr, TcpListener},
};

use bytes::Bytes;
pub use libp2p::PeerId;
use libp2p::{Multiaddr, gossipsub::MessageId, multiaddr::Protocol, request_response::ResponseChannel};
pub use peers::peer_id;
use quorate_proto::{
    Network,
    ed25519::{NodeKey, PublicKey},
};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot, watch};

/// Events on their way to the node. Few, since only those behind them wait their turn by sender.
const HANDED_OVER: usize = 64;
/// Past this, a command is dropped: all are best effort, or are given again.
const WAITING_COMMANDS: usize = 16_384;

#[derive(Debug, thiserror::Error)]
pub enum P2pError {
    #[error("cannot listen for peers on {address}: {cause}")]
    Listen { address: SocketAddr, cause: String },
    #[error("the peer address `{0}` is not a multiaddress that ends in /p2p/<peer id>")]
    PeerAddress(String),
    #[error("cannot start libp2p: {0}")]
    Setup(String),
    #[error("validator {peer} did not answer: {cause}")]
    NoAnswer { peer: u32, cause: String },
}

pub enum Event {
    /// To be passed to [`P2p::judge`].
    Gossip {
        bytes: Vec<u8>,
        ticket: Ticket,
    },
    Request {
        peer: u32,
        bytes: Vec<u8>,
        reply: Reply,
    },
}

pub struct Ticket(MessageId, PeerId);

/// What the node makes of a gossiped message.
pub enum Verdict {
    /// Provably by this member, so it may be forwarded.
    By(PublicKey),
    /// We cannot tell, which is not the sender's fault.
    Unknown,
    /// No honest peer would have sent it.
    Invalid,
}

pub struct Reply(ResponseChannel<Bytes>, OwnedSemaphorePermit);

impl Reply {
    /// False once the request has timed out or its link has closed.
    pub fn is_awaited(&self) -> bool {
        self.0.is_open()
    }
}

type Answer = oneshot::Sender<Result<Bytes, String>>;

enum Command {
    Admit(Vec<(u32, PublicKey)>),
    Publish(Vec<u8>),
    Judge(Ticket, Verdict),
    Request { peer: u32, request: codec::Request, answer: Answer },
    Respond(Reply, Bytes),
}

/// The swarm runs on a task of its own until this is dropped. Peers are named by numbers, which for set 0 are their indexes.
pub struct P2p {
    commands: mpsc::Sender<Command>,
    connected: watch::Receiver<BTreeSet<u32>>,
}

impl P2p {
    /// Dials the network file's peers and `extra_peers`, and keeps dialling those that drop.
    pub fn start(
        network: &Network,
        key: &NodeKey,
        listen: SocketAddr,
        extra_peers: &[String],
    ) -> Result<(Self, mpsc::Receiver<Event>), P2pError> {
        let addresses = addresses::Addresses::new(network.peers.iter().chain(extra_peers))?;
        let mut swarm = behaviour::swarm(network.id(), key).map_err(|e| P2pError::Setup(e.to_string()))?;
        let cannot_listen =
            |cause: &dyn std::fmt::Display| P2pError::Listen { address: listen, cause: cause.to_string() };
        // libp2p listens with SO_REUSEPORT, and would silently share the port with another validator.
        drop(TcpListener::bind(listen).map_err(|error| cannot_listen(&error))?);
        swarm
            .listen_on(Multiaddr::from(listen.ip()).with(Protocol::Tcp(listen.port())))
            .map_err(|error| cannot_listen(&error))?;
        let (commands, command_inbox) = mpsc::channel(WAITING_COMMANDS);
        let (events, event_inbox) = mpsc::channel(HANDED_OVER);
        let (announce, connected) = watch::channel(BTreeSet::new());
        tokio::spawn(driver::Driver::new(swarm, addresses, announce).run(command_inbox, events));
        let p2p = Self { commands, connected };
        p2p.admit((0..).zip(network.validators.node_keys()).collect());
        Ok((p2p, event_inbox))
    }

    /// From now on only these may connect, each under its number.
    pub fn admit(&self, members: Vec<(u32, PublicKey)>) {
        self.send(Command::Admit(members));
    }

    /// The peers that can hear our gossip.
    pub fn connected(&self) -> watch::Receiver<BTreeSet<u32>> {
        self.connected.clone()
    }

    pub fn publish(&self, bytes: Vec<u8>) {
        self.send(Command::Publish(bytes));
    }

    pub fn judge(&self, ticket: Ticket, verdict: Verdict) {
        self.send(Command::Judge(ticket, verdict));
    }

    /// A response of over `response_limit` bytes is not read to its end, and is an error.
    pub async fn request(&self, peer: u32, bytes: Vec<u8>, response_limit: usize) -> Result<Bytes, P2pError> {
        let (answer, answered) = oneshot::channel();
        self.send(Command::Request { peer, request: codec::Request { bytes, response_limit }, answer });
        answered.await.unwrap_or(Err("it is not connected".into())).map_err(|cause| P2pError::NoAnswer { peer, cause })
    }

    /// `bytes` are dropped once they are sent, or the peer has taken too long to read them.
    pub fn respond(&self, reply: Reply, bytes: impl Into<Bytes>) {
        self.send(Command::Respond(reply, bytes.into()));
    }

    fn send(&self, command: Command) {
        let _ = self.commands.try_send(command);
    }
}
