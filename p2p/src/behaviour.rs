//! The libp2p protocols that we speak, and their settings.

use std::{error::Error, time::Duration};

use alloy_primitives::B256;
use libp2p::{
    StreamProtocol, Swarm, SwarmBuilder,
    allow_block_list::{self, AllowedPeers},
    connection_limits::{self, ConnectionLimits},
    identity::Keypair,
    ping,
    request_response::{self, ProtocolSupport},
    swarm::NetworkBehaviour,
};
use quorate_limits::descriptors;
use quorate_proto::ed25519::NodeKey;

use crate::{codec::Codec, gossip::Gossip, limits, transport};

#[derive(NetworkBehaviour)]
pub(crate) struct Behaviour {
    pub members: allow_block_list::Behaviour<AllowedPeers>,
    limits: connection_limits::Behaviour,
    ping: ping::Behaviour,
    pub gossip: Gossip,
    pub requests: request_response::Behaviour<Codec>,
}

pub(crate) fn swarm(network_id: B256, key: &NodeKey) -> Result<Swarm<Behaviour>, Box<dyn Error>> {
    let handshakes = descriptors::handshakes();
    // A displaced handshake keeps its socket until its task next runs, so those are limited too.
    let connections = ConnectionLimits::default()
        .with_max_established_per_peer(Some(limits::LINKS_PER_PEER))
        .with_max_pending_incoming(Some(2 * handshakes as u32));
    let protocol = StreamProtocol::try_from_owned(format!("/quorate/{network_id}/catch-up/1"))?;
    let request_config = request_response::Config::default()
        .with_request_timeout(limits::REQUEST_TIMEOUT)
        .with_max_concurrent_streams(limits::REQUESTS_TO_PEER + limits::REQUESTS_FROM_PEER);
    let behaviour = Behaviour {
        members: Default::default(),
        limits: connection_limits::Behaviour::new(connections),
        ping: ping::Behaviour::default(),
        gossip: Gossip::new(network_id)?,
        requests: request_response::Behaviour::new([(protocol, ProtocolSupport::Full)], request_config),
    };
    let identity = Keypair::ed25519_from_bytes(key.seed().0)?;
    let transport = transport::new(&identity, handshakes)?;
    Ok(SwarmBuilder::with_existing_identity(identity)
        .with_tokio()
        .with_other_transport(|_| transport)?
        .with_dns()?
        .with_behaviour(|_| behaviour)?
        // Members stay connected however quiet the network is; pings find the links that died.
        .with_swarm_config(|config| config.with_idle_connection_timeout(Duration::from_secs(u32::MAX.into())))
        .with_connection_timeout(limits::HANDSHAKE_TIMEOUT)
        .build())
}
