//! The task that owns the swarm. It only moves bytes: signature checks and disk reads happen elsewhere.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use futures::StreamExt;
use libp2p::{
    PeerId, Swarm,
    gossipsub::{self, IdentTopic},
    ping,
    request_response::{self, Message, OutboundRequestId},
    swarm::{SwarmEvent, dial_opts::DialOpts},
};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::Instant,
};

use crate::{
    Command, Event, Reply, Ticket,
    behaviour::{Behaviour, BehaviourEvent},
    peers::Peers,
};

const FIRST_REDIAL: Duration = Duration::from_millis(500);
const SLOWEST_REDIAL: Duration = Duration::from_secs(8);

pub(crate) struct Driver {
    swarm: Swarm<Behaviour>,
    topic: IdentTopic,
    peers: Peers,
    events: mpsc::Sender<Event>,
    connected: watch::Sender<BTreeSet<u32>>,
    answers: HashMap<OutboundRequestId, oneshot::Sender<Result<Vec<u8>, String>>>,
    /// When to dial next, and the pause that led there.
    redials: HashMap<PeerId, (Instant, Duration)>,
}

impl Driver {
    pub fn new(
        swarm: Swarm<Behaviour>,
        topic: IdentTopic,
        peers: Peers,
        events: mpsc::Sender<Event>,
        connected: watch::Sender<BTreeSet<u32>>,
    ) -> Self {
        Self { swarm, topic, peers, events, connected, answers: HashMap::new(), redials: HashMap::new() }
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut redial = tokio::time::interval(FIRST_REDIAL);
        loop {
            tokio::select! {
                command = commands.recv() => match command {
                    Some(command) => self.on_command(command),
                    None => return,
                },
                event = self.swarm.select_next_some() => self.on_event(event),
                now = redial.tick() => self.dial_missing(now),
            }
        }
    }

    fn on_command(&mut self, command: Command) {
        match command {
            Command::Admit(members) => {
                let before = std::mem::take(&mut self.peers.numbers);
                self.peers.admit(&members);
                for (id, number) in before.into_iter().filter(|(id, _)| !self.peers.numbers.contains_key(id)) {
                    self.swarm.behaviour_mut().members.disallow_peer(id);
                    self.connected.send_if_modified(|peers| peers.remove(&number));
                }
                self.peers.numbers.keys().for_each(|&id| _ = self.swarm.behaviour_mut().members.allow_peer(id));
                self.dial_missing(Instant::now());
            }
            Command::Publish(bytes) => {
                // The duties resend until there is a certificate, so a lost message needs no care here.
                if let Err(error) = self.swarm.behaviour_mut().gossip.publish(self.topic.hash(), bytes) {
                    tracing::debug!(%error, "gossip not sent");
                }
            }
            Command::Judge(Ticket(id, source), verdict) => {
                self.swarm.behaviour_mut().gossip.report_message_validation_result(&id, &source, verdict);
            }
            Command::Request { peer, bytes, answer } => {
                if let Some(id) = self.peers.ids.get(&peer).filter(|id| self.swarm.is_connected(id)) {
                    self.answers.insert(self.swarm.behaviour_mut().requests.send_request(id, bytes), answer);
                }
            }
            Command::Respond(Reply(channel), bytes) => {
                drop(self.swarm.behaviour_mut().requests.send_response(channel, bytes))
            }
        }
    }

    fn on_event(&mut self, event: SwarmEvent<BehaviourEvent>) {
        match event {
            SwarmEvent::Behaviour(BehaviourEvent::Gossip(event)) => self.on_gossip(event),
            SwarmEvent::Behaviour(BehaviourEvent::Requests(event)) => self.on_request(event),
            SwarmEvent::Behaviour(BehaviourEvent::Ping(ping::Event { connection, result: Err(_), .. })) => {
                self.swarm.close_connection(connection);
            }
            SwarmEvent::ConnectionClosed { peer_id, num_established: 0, .. } => self.set_connected(peer_id, false),
            // Gossipsub tells a peer its topics on the first connection only. A peer that restarted and came back
            // before its old link was seen to be dead would never hear them, so we start afresh.
            SwarmEvent::ConnectionClosed { peer_id, .. } => drop(self.swarm.disconnect_peer_id(peer_id)),
            SwarmEvent::OutgoingConnectionError { peer_id, error, .. } => {
                tracing::debug!(?peer_id, %error, "dial failed")
            }
            _ => {}
        }
    }

    fn on_gossip(&mut self, event: gossipsub::Event) {
        match event {
            gossipsub::Event::Message { propagation_source, message_id, message } => {
                let ticket = Ticket(message_id, propagation_source);
                self.deliver(Event::Gossip { bytes: message.data, ticket });
            }
            gossipsub::Event::Subscribed { peer_id, .. } => self.set_connected(peer_id, true),
            gossipsub::Event::Unsubscribed { peer_id, .. } => self.set_connected(peer_id, false),
            _ => {}
        }
    }

    fn on_request(&mut self, event: request_response::Event<Vec<u8>, Vec<u8>>) {
        let (id, result) = match event {
            request_response::Event::Message { peer, message: Message::Request { request, channel, .. }, .. } => {
                if let Some(&peer) = self.peers.numbers.get(&peer) {
                    self.deliver(Event::Request { peer, bytes: request, reply: Reply(channel) });
                }
                return;
            }
            request_response::Event::Message { message: Message::Response { request_id, response }, .. } => {
                (request_id, Ok(response))
            }
            request_response::Event::OutboundFailure { request_id, error, .. } => (request_id, Err(error.to_string())),
            _ => return,
        };
        if let Some(answer) = self.answers.remove(&id) {
            let _ = answer.send(result);
        }
    }

    fn deliver(&self, event: Event) {
        if self.events.try_send(event).is_err() {
            tracing::debug!("a peer's message was dropped: the node is busy");
        }
    }

    fn set_connected(&mut self, id: PeerId, connected: bool) {
        if connected {
            self.redials.remove(&id);
        }
        if let Some(&peer) = self.peers.numbers.get(&id) {
            self.connected.send_if_modified(|peers| if connected { peers.insert(peer) } else { peers.remove(&peer) });
        }
    }

    fn dial_missing(&mut self, now: Instant) {
        for (&id, addresses) in self.peers.addresses.iter().filter(|(id, _)| self.peers.numbers.contains_key(id)) {
            let (due, pause) = self.redials.entry(id).or_insert((now, FIRST_REDIAL / 2));
            if id == *self.swarm.local_peer_id() || self.swarm.is_connected(&id) || *due > now {
                continue;
            }
            *pause = SLOWEST_REDIAL.min(*pause * 2);
            *due = now + *pause;
            // From our listening port, two members dialling each other at once would both act as the dialler.
            let dial = DialOpts::peer_id(id).addresses(addresses.clone()).allocate_new_port().build();
            if let Err(error) = self.swarm.dial(dial) {
                tracing::debug!(%id, %error, "not dialled");
            }
        }
    }
}
