//! A faulty member, which writes whatever it likes on its streams and never reads a response.

use std::{io, time::Duration};

use alloy_primitives::B256;
use futures::{AsyncRead, AsyncWrite, AsyncWriteExt, StreamExt, future::pending};
use libp2p::{
    Multiaddr, StreamProtocol, SwarmBuilder,
    identity::Keypair,
    noise, ping,
    request_response::{self, ProtocolSupport},
    swarm::{NetworkBehaviour, SwarmEvent},
    tcp, yamux,
};
use prost::encoding::bytes;
use quorate_proto::ed25519::NodeKey;
use tokio::sync::mpsc;

type Writes = mpsc::Receiver<Vec<u8>>;

/// Dropping it closes its link.
pub struct Raw {
    pub topic: String,
    gossip: mpsc::Sender<Vec<u8>>,
    requests: mpsc::Sender<Writes>,
}

#[derive(NetworkBehaviour)]
struct Behaviour {
    ping: ping::Behaviour,
    gossip: request_response::Behaviour<Pipe>,
    requests: request_response::Behaviour<Pipe>,
}

impl Raw {
    pub fn dial(network_id: B256, key: &NodeKey, address: &str) -> Self {
        let speaking = |protocol, support| {
            let config = request_response::Config::default().with_request_timeout(Duration::from_secs(3600));
            request_response::Behaviour::new([(StreamProtocol::try_from_owned(protocol).unwrap(), support)], config)
        };
        let behaviour = Behaviour {
            ping: ping::Behaviour::default(),
            gossip: speaking("/meshsub/1.2.0".into(), ProtocolSupport::Full),
            requests: speaking(format!("/quorate/{network_id}/catch-up/1"), ProtocolSupport::Outbound),
        };
        let swarm = SwarmBuilder::with_existing_identity(Keypair::ed25519_from_bytes(key.seed().0).unwrap());
        let swarm = swarm.with_tokio().with_tcp(tcp::Config::default(), noise::Config::new, yamux::Config::default);
        let mut swarm = swarm.unwrap().with_behaviour(|_| behaviour).unwrap().build();
        swarm.dial(address.parse::<Multiaddr>().unwrap()).unwrap();
        let ((gossip, frames), (requests, mut asked)) = (mpsc::channel(16), mpsc::channel(1));
        tokio::spawn(async move {
            let peer_id = loop {
                match swarm.select_next_some().await {
                    SwarmEvent::ConnectionEstablished { peer_id, .. } => break peer_id,
                    SwarmEvent::OutgoingConnectionError { .. } => return,
                    _ => {}
                }
            };
            swarm.behaviour_mut().gossip.send_request(&peer_id, frames);
            loop {
                tokio::select! {
                    request = asked.recv() => match request {
                        Some(request) => _ = swarm.behaviour_mut().requests.send_request(&peer_id, request),
                        None => return,
                    },
                    event = swarm.select_next_some() => if matches!(event, SwarmEvent::ConnectionClosed { .. }) {
                        return;
                    },
                }
            }
        });
        Self { topic: format!("/quorate/{network_id}/attestations/1"), gossip, requests }
    }

    /// False once the link is closed.
    pub async fn send(&self, frames: impl IntoIterator<Item = Vec<u8>>) -> bool {
        self.gossip.send(frames.into_iter().flatten().collect()).await.is_ok()
    }

    /// False once the link is closed.
    pub async fn ask(&self, request: Vec<u8>) -> bool {
        let (write, writes) = mpsc::channel(1);
        write.send(request).await.is_ok() && self.requests.send(writes).await.is_ok()
    }

    pub async fn closed(&self) {
        self.requests.closed().await;
    }

    pub fn subscription(&self, subscribes: bool) -> Vec<u8> {
        frame(1, [vec![8, subscribes.into()], field(2, self.topic.as_str())].concat())
    }

    pub fn message(&self, data: Vec<u8>) -> Vec<u8> {
        publication(&self.topic, data, None)
    }
}

pub fn publication(topic: &str, data: Vec<u8>, key: Option<Vec<u8>>) -> Vec<u8> {
    frame(2, [field(2, data), field(4, topic), key.map(|key| field(6, key)).unwrap_or_default()].concat())
}

/// Gossipsub's RPC, with one field.
pub fn frame(number: u32, value: Vec<u8>) -> Vec<u8> {
    let (rpc, mut length) = (field(number, value), Vec::new());
    prost::encode_length_delimiter(rpc.len(), &mut length).unwrap();
    [length, rpc].concat()
}

pub fn field(number: u32, value: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut encoded = Vec::new();
    bytes::encode(number, &value.into(), &mut encoded);
    encoded
}

#[derive(Clone, Default)]
struct Pipe;

impl request_response::Codec for Pipe {
    type Protocol = StreamProtocol;
    type Request = Writes;
    type Response = ();

    async fn read_request<T: AsyncRead + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
    ) -> io::Result<Writes> {
        futures::io::copy(io, &mut futures::io::sink()).await?;
        Err(io::ErrorKind::UnexpectedEof.into())
    }

    async fn read_response<T: AsyncRead + Unpin + Send>(&mut self, _: &StreamProtocol, _: &mut T) -> io::Result<()> {
        pending().await
    }

    async fn write_request<T: AsyncWrite + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
        mut writes: Writes,
    ) -> io::Result<()> {
        while let Some(bytes) = writes.recv().await {
            io.write_all(&bytes).await?;
            io.flush().await?;
        }
        Ok(())
    }

    async fn write_response<T: AsyncWrite + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        _: &mut T,
        (): (),
    ) -> io::Result<()> {
        Ok(())
    }
}
