//! Gossipsub, behind a guard that sees each frame first.
//!
//! Gossipsub stores a message before anyone has judged it, whatever its topic or size, and drops every later copy. So
//! a message that we will not look at must be refused before it gets there: else it would cost memory, and would shut
//! out the copy that another peer brings.

use std::{
    collections::HashMap,
    error::Error,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use alloy_primitives::{B256, keccak256};
use libp2p::{
    Multiaddr, PeerId,
    core::{Endpoint, transport::PortUse},
    gossipsub::{
        self, IdentTopic, IdentityTransform, MessageAuthenticity, MessageId, RawMessage, TopicHash, ValidationMode,
        WhitelistSubscriptionFilter,
    },
    swarm::{
        CloseConnection, ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, THandler, THandlerInEvent,
        THandlerOutEvent, ToSwarm,
    },
};
use quorate_limits::{Allowance, Turns};

use crate::{Event, limits};

type Gossipsub = gossipsub::Behaviour<IdentityTransform, WhitelistSubscriptionFilter>;
type HandlerEvent = THandlerOutEvent<Gossipsub>;

/// Gossipsub holds this against all that it has read ahead, which is up to 8 KiB past a frame.
const MAX_FRAME_BYTES: usize = 16 << 10;

pub(crate) struct Gossip {
    pub inner: Gossipsub,
    pub topic: TopicHash,
    /// What waits for the node, requests included.
    pub inbox: Turns<PeerId, Event>,
    /// Only members get this far.
    accounts: HashMap<PeerId, Account>,
    to_close: Vec<PeerId>,
}

#[derive(Default)]
struct Account {
    allowance: Allowance,
    cut_off_until: Option<Instant>,
}

impl Account {
    fn is_cut_off(&self, now: Instant) -> bool {
        self.cut_off_until.is_some_and(|until| now < until)
    }
}

impl Gossip {
    pub fn new(network_id: B256) -> Result<Self, Box<dyn Error>> {
        let topic = IdentTopic::new(format!("/quorate/{network_id}/attestations/1"));
        let config = gossipsub::ConfigBuilder::default()
            // An attestation carries its own proof of origin. Gossipsub would check a signature on every copy that the
            // mesh brings; with ids by content, copies are dropped first.
            .validation_mode(ValidationMode::Anonymous)
            .message_id_fn(|message| MessageId::new(&keccak256(&message.data)[..20]))
            .validate_messages()
            .heartbeat_initial_delay(Duration::from_millis(100))
            // No IHAVE or IWANT: resends and catch-up do their job. Without peer scores, gossipsub never forgets an id
            // that was advertised and not sent, and in a burst it advertises more than it lets a peer receive.
            .history_gossip(0)
            .max_ihave_messages_heartbeat(0)
            .gossip_retransimission(0)
            .history_length(3)
            .duplicate_cache_time(Duration::from_secs(10))
            .connection_handler_queue_len(4096)
            // It sends one message or one control message in a frame.
            .max_publish_messages(1)
            .max_control_message_size(256)
            .max_transmit_size(MAX_FRAME_BYTES)
            .build()?;
        let only_ours = WhitelistSubscriptionFilter([topic.hash()].into());
        let mut inner = Gossipsub::new_with_subscription_filter(MessageAuthenticity::Anonymous, config, only_ours)?;
        inner.subscribe(&topic)?;
        Ok(Self { inner, topic: topic.hash(), inbox: Turns::default(), accounts: HashMap::new(), to_close: Vec::new() })
    }

    /// Says whether the peer could pay. If not, it is cut off.
    pub fn charge(&mut self, peer: PeerId, cost: u32) -> bool {
        let (account, now) = (self.accounts.entry(peer).or_default(), Instant::now());
        if account.is_cut_off(now) {
            return false;
        }
        let has_paid = account.allowance.spend(now, limits::RECEIVED, cost);
        if !has_paid {
            let secs = limits::CUT_OFF.as_secs();
            tracing::warn!("the peer {peer} floods the gossip or sends invalid messages, and is cut off for {secs} s");
            account.cut_off_until = Some(now + limits::CUT_OFF);
            self.to_close.push(peer);
        }
        has_paid
    }

    fn check_welcome(&self, peer: PeerId) -> Result<(), ConnectionDenied> {
        match self.accounts.get(&peer).is_some_and(|account| account.is_cut_off(Instant::now())) {
            true => Err(ConnectionDenied::new("it is cut off")),
            false => Ok(()),
        }
    }

    /// Gossipsub would store and forward a `key` of any size, though the id does not cover it.
    fn is_plain(&self, message: &RawMessage) -> bool {
        message.topic == self.topic && message.data.len() <= limits::MESSAGE_BYTES && message.key.is_none()
    }
}

impl NetworkBehaviour for Gossip {
    type ConnectionHandler = THandler<Gossipsub>;
    type ToSwarm = gossipsub::Event;

    fn on_connection_handler_event(&mut self, peer: PeerId, link: ConnectionId, mut event: HandlerEvent) {
        if let HandlerEvent::Message { rpc, invalid_messages } = &mut event {
            let is_plain = invalid_messages.is_empty() && rpc.messages.iter().all(|message| self.is_plain(message));
            let cost = if is_plain && rpc.subscriptions.is_empty() { 1 } else { limits::PENALTY };
            if !self.charge(peer, cost) || !is_plain {
                return;
            }
            if self.inbox.waiting(&peer) >= limits::WAITING_MESSAGES {
                rpc.messages.clear();
            }
        }
        self.inner.on_connection_handler_event(peer, link, event);
    }

    fn poll(&mut self, cx: &mut Context) -> Poll<ToSwarm<gossipsub::Event, THandlerInEvent<Self>>> {
        match self.to_close.pop() {
            Some(peer_id) => Poll::Ready(ToSwarm::CloseConnection { peer_id, connection: CloseConnection::All }),
            None => self.inner.poll(cx),
        }
    }

    fn handle_established_inbound_connection(
        &mut self,
        link: ConnectionId,
        peer: PeerId,
        local: &Multiaddr,
        remote: &Multiaddr,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        self.check_welcome(peer)?;
        self.inner.handle_established_inbound_connection(link, peer, local, remote)
    }

    fn handle_established_outbound_connection(
        &mut self,
        link: ConnectionId,
        peer: PeerId,
        address: &Multiaddr,
        role: Endpoint,
        port_use: PortUse,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        self.check_welcome(peer)?;
        self.inner.handle_established_outbound_connection(link, peer, address, role, port_use)
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        self.inner.on_swarm_event(event);
    }
}
