//! The libp2p protocols that we speak, and their settings.

use std::{error::Error, time::Duration};

use alloy_primitives::{B256, keccak256};
use libp2p::{
    StreamProtocol, Swarm, SwarmBuilder,
    allow_block_list::{self, AllowedPeers},
    connection_limits::{self, ConnectionLimits},
    gossipsub::{
        self, IdentTopic, IdentityTransform, MessageAuthenticity, MessageId, ValidationMode,
        WhitelistSubscriptionFilter,
    },
    identity::Keypair,
    noise, ping,
    request_response::{self, ProtocolSupport},
    swarm::NetworkBehaviour,
    tcp, yamux,
};
use quorate_proto::ed25519::NodeKey;

use crate::codec::Codec;

/// For a whole frame, which may hold several attestations and gossipsub's own control messages.
const MAX_GOSSIP_BYTES: usize = 64 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(NetworkBehaviour)]
pub(crate) struct Behaviour {
    pub members: allow_block_list::Behaviour<AllowedPeers>,
    limits: connection_limits::Behaviour,
    ping: ping::Behaviour,
    pub gossip: gossipsub::Behaviour<IdentityTransform, WhitelistSubscriptionFilter>,
    pub requests: request_response::Behaviour<Codec>,
}

pub(crate) fn swarm(network_id: B256, key: &NodeKey) -> Result<(Swarm<Behaviour>, IdentTopic), Box<dyn Error>> {
    let topic = IdentTopic::new(format!("/quorate/{network_id}/attestations/1"));
    // An attestation carries its own proof of origin. Gossipsub would check a signature on every copy that the mesh
    // brings; with ids by content, copies are dropped first.
    let gossip_config = gossipsub::ConfigBuilder::default()
        .validation_mode(ValidationMode::Anonymous)
        .message_id_fn(|message| MessageId::new(&keccak256(&message.data)[..20]))
        .validate_messages()
        .max_transmit_size(MAX_GOSSIP_BYTES)
        .heartbeat_initial_delay(Duration::from_millis(100))
        .build()?;
    let only_ours = WhitelistSubscriptionFilter([topic.hash()].into());
    let mut gossip =
        gossipsub::Behaviour::new_with_subscription_filter(MessageAuthenticity::Anonymous, gossip_config, only_ours)?;
    gossip.subscribe(&topic)?;

    let limits =
        ConnectionLimits::default().with_max_established_per_peer(Some(4)).with_max_pending_incoming(Some(128));
    let protocol = StreamProtocol::try_from_owned(format!("/quorate/{network_id}/catch-up/1"))?;
    let request_config =
        request_response::Config::default().with_request_timeout(REQUEST_TIMEOUT).with_max_concurrent_streams(16);
    let behaviour = Behaviour {
        members: Default::default(),
        limits: connection_limits::Behaviour::new(limits),
        ping: ping::Behaviour::default(),
        gossip,
        requests: request_response::Behaviour::new([(protocol, ProtocolSupport::Full)], request_config),
    };
    let swarm = SwarmBuilder::with_existing_identity(Keypair::ed25519_from_bytes(key.seed().0)?)
        .with_tokio()
        .with_tcp(tcp::Config::default().nodelay(true), noise::Config::new, yamux::Config::default)?
        .with_dns()?
        .with_behaviour(|_| behaviour)?
        // Members stay connected however quiet the network is; pings find the links that died.
        .with_swarm_config(|config| config.with_idle_connection_timeout(Duration::from_secs(u32::MAX.into())))
        .build();
    Ok((swarm, topic))
}
