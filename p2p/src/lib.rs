//! Gossip and requests between validators. Messages are bytes here.
//!
//! Only members may connect. Gossip is best effort, and a message is forwarded only once the node has accepted it.

mod behaviour;
mod codec;
mod driver;
mod peers;

use std::{
    collections::BTreeSet,
    net::{SocketAddr, TcpListener},
};

pub use codec::MAX_RESPONSE_BYTES;
use libp2p::{Multiaddr, gossipsub::MessageId, multiaddr::Protocol, request_response::ResponseChannel};
pub use libp2p::{PeerId, gossipsub::MessageAcceptance};
pub use peers::peer_id;
use quorate_proto::{
    Network,
    ed25519::{NodeKey, PublicKey},
};
use tokio::sync::{mpsc, oneshot, watch};

/// Messages that wait for the node. Past this, more are dropped: their senders will try again.
const INBOX: usize = 4096;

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

pub struct Reply(ResponseChannel<Vec<u8>>);

enum Command {
    Admit(Vec<(u32, PublicKey)>),
    Publish(Vec<u8>),
    Judge(Ticket, MessageAcceptance),
    Request { peer: u32, bytes: Vec<u8>, answer: oneshot::Sender<Result<Vec<u8>, String>> },
    Respond(Reply, Vec<u8>),
}

/// The swarm runs on a task of its own until this is dropped. Peers are named by numbers, which for set 0 are their indexes.
pub struct P2p {
    commands: mpsc::UnboundedSender<Command>,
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
        let peers = peers::Peers::new(network.peers.iter().chain(extra_peers))?;
        let (mut swarm, topic) = behaviour::swarm(network.id(), key).map_err(|e| P2pError::Setup(e.to_string()))?;
        let cannot_listen =
            |cause: &dyn std::fmt::Display| P2pError::Listen { address: listen, cause: cause.to_string() };
        // libp2p listens with SO_REUSEPORT, and would silently share the port with another validator.
        drop(TcpListener::bind(listen).map_err(|error| cannot_listen(&error))?);
        swarm
            .listen_on(Multiaddr::from(listen.ip()).with(Protocol::Tcp(listen.port())))
            .map_err(|error| cannot_listen(&error))?;
        let (commands, command_inbox) = mpsc::unbounded_channel();
        let (events, event_inbox) = mpsc::channel(INBOX);
        let (announce, connected) = watch::channel(BTreeSet::new());
        tokio::spawn(driver::Driver::new(swarm, topic, peers, events, announce).run(command_inbox));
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

    pub fn judge(&self, ticket: Ticket, verdict: MessageAcceptance) {
        self.send(Command::Judge(ticket, verdict));
    }

    pub async fn request(&self, peer: u32, bytes: Vec<u8>) -> Result<Vec<u8>, P2pError> {
        let (answer, answered) = oneshot::channel();
        self.send(Command::Request { peer, bytes, answer });
        answered.await.unwrap_or(Err("it is not connected".into())).map_err(|cause| P2pError::NoAnswer { peer, cause })
    }

    pub fn respond(&self, reply: Reply, bytes: Vec<u8>) {
        self.send(Command::Respond(reply, bytes));
    }

    fn send(&self, command: Command) {
        // Fails only while the runtime shuts down.
        let _ = self.commands.send(command);
    }
}
