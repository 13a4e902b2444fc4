//! The task that owns the swarm. It only moves bytes: signature checks and disk reads happen elsewhere.

use std::{
    collections::{BTreeSet, HashMap},
    time::Instant,
};

use bytes::Bytes;
use futures::StreamExt;
use libp2p::{
    PeerId, Swarm,
    gossipsub::{self, MessageAcceptance},
    ping,
    request_response::{self, Message, OutboundRequestId},
    swarm::{DialError, SwarmEvent, dial_opts::DialOpts},
};
use quorate_limits::{Allowance, holding};
use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};

use crate::{
    Answer, Command, Event, Reply, Ticket, Verdict,
    addresses::{Addresses, FIRST_REDIAL},
    behaviour::{Behaviour, BehaviourEvent},
    codec::Request,
    limits,
    peers::Peers,
};

pub(crate) struct Driver {
    swarm: Swarm<Behaviour>,
    peers: Peers,
    addresses: Addresses,
    connected: watch::Sender<BTreeSet<u32>>,
    answers: HashMap<OutboundRequestId, (Answer, OwnedSemaphorePermit)>,
    publishing: Allowance,
}

impl Driver {
    pub fn new(swarm: Swarm<Behaviour>, addresses: Addresses, connected: watch::Sender<BTreeSet<u32>>) -> Self {
        let (peers, answers, publishing) = Default::default();
        Self { swarm, peers, addresses, connected, answers, publishing }
    }

    pub async fn run(mut self, mut commands: mpsc::Receiver<Command>, events: mpsc::Sender<Event>) {
        let mut redial = tokio::time::interval(FIRST_REDIAL);
        redial.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let has_mail = !self.swarm.behaviour().gossip.inbox.is_empty();
            tokio::select! {
                command = commands.recv() => match command {
                    Some(command) => self.on_command(command),
                    None => return,
                },
                Ok(room) = events.reserve(), if has_mail => {
                    if let Some(event) = self.swarm.behaviour_mut().gossip.inbox.pop() {
                        room.send(event);
                    }
                }
                event = self.swarm.select_next_some() => self.on_event(event),
                _ = redial.tick() => self.dial_missing(),
            }
            // Libp2p's channels never make a busy task yield.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn on_command(&mut self, command: Command) {
        match command {
            Command::Admit(members) => {
                for (id, removed) in self.peers.admit(&members) {
                    self.swarm.behaviour_mut().members.disallow_peer(id);
                    self.connected.send_if_modified(|peers| peers.remove(&removed.number));
                }
                self.peers.members.keys().for_each(|&id| _ = self.swarm.behaviour_mut().members.allow_peer(id));
                self.dial_missing();
            }
            Command::Publish(bytes) => self.publish(bytes),
            Command::Judge(ticket, verdict) => self.judge(ticket, verdict),
            Command::Request { peer, request, answer } => self.request(peer, request, answer),
            Command::Respond(Reply(channel, permit), bytes) => {
                drop(self.swarm.behaviour_mut().requests.send_response(channel, holding(bytes, permit)))
            }
        }
    }

    /// The duties resend until there is a certificate, so a lost message needs no care here.
    fn publish(&mut self, bytes: Vec<u8>) {
        let gossip = &mut self.swarm.behaviour_mut().gossip;
        if !self.publishing.spend(Instant::now(), limits::PUBLISHED, 1) {
            tracing::debug!("gossip not sent: it is more than peers take");
        } else if let Err(error) = gossip.inner.publish(gossip.topic.clone(), bytes) {
            tracing::debug!(%error, "gossip not sent");
        }
    }

    fn judge(&mut self, Ticket(id, source): Ticket, verdict: Verdict) {
        let gossip = &mut self.swarm.behaviour_mut().gossip;
        let share = limits::FORWARDED.divided(self.peers.forwarding.len() as u32);
        let mut has_share =
            |author| self.peers.forwarding.get_mut(&author).is_some_and(|left| left.spend(Instant::now(), share, 1));
        let acceptance = match verdict {
            Verdict::By(author) if has_share(author) => MessageAcceptance::Accept,
            Verdict::By(_) | Verdict::Unknown => MessageAcceptance::Ignore,
            Verdict::Invalid => {
                gossip.charge(source, limits::PENALTY);
                MessageAcceptance::Reject
            }
        };
        gossip.inner.report_message_validation_result(&id, &source, acceptance);
    }

    fn request(&mut self, peer: u32, request: Request, answer: Answer) {
        let Some(id) = self.peers.ids.get(&peer).filter(|id| self.swarm.is_connected(id)) else { return };
        let Ok(permit) = self.peers.members[id].our_requests.clone().try_acquire_owned() else {
            return drop(answer.send(Err(format!("{} earlier requests are unanswered", limits::REQUESTS_TO_PEER))));
        };
        self.answers.insert(self.swarm.behaviour_mut().requests.send_request(id, request), (answer, permit));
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
            SwarmEvent::OutgoingConnectionError {
                peer_id: Some(id),
                error: DialError::WrongPeerId { address, obtained },
                ..
            } => {
                tracing::warn!("the peer address {address} is wrong: {obtained} answers there");
                self.addresses.set_aside(&id, &address, Instant::now());
            }
            SwarmEvent::OutgoingConnectionError { peer_id, error, .. } => {
                tracing::debug!(?peer_id, %error, "dial failed")
            }
            _ => {}
        }
    }

    fn on_gossip(&mut self, event: gossipsub::Event) {
        match event {
            gossipsub::Event::Message { propagation_source: id, message_id, message } => {
                self.deliver(id, Event::Gossip { bytes: message.data, ticket: Ticket(message_id, id) });
            }
            gossipsub::Event::Subscribed { peer_id, .. } => self.set_connected(peer_id, true),
            gossipsub::Event::Unsubscribed { peer_id, .. } => self.set_connected(peer_id, false),
            _ => {}
        }
    }

    fn on_request(&mut self, event: request_response::Event<Request, Bytes>) {
        let (id, result) = match event {
            request_response::Event::Message { peer, message: Message::Request { request, channel, .. }, .. } => {
                if let Some(member) = self.peers.members.get(&peer)
                    && let Ok(permit) = member.its_requests.clone().try_acquire_owned()
                {
                    let reply = Reply(channel, permit);
                    self.deliver(peer, Event::Request { peer: member.number, bytes: request.bytes, reply });
                }
                return;
            }
            request_response::Event::Message { message: Message::Response { request_id, response }, .. } => {
                (request_id, Ok(response))
            }
            request_response::Event::OutboundFailure { request_id, error, .. } => (request_id, Err(error.to_string())),
            _ => return,
        };
        if let Some((answer, _permit)) = self.answers.remove(&id) {
            let _ = answer.send(result);
        }
    }

    fn deliver(&mut self, from: PeerId, event: Event) {
        self.swarm.behaviour_mut().gossip.inbox.push(from, event);
    }

    fn set_connected(&mut self, id: PeerId, connected: bool) {
        if connected {
            self.addresses.on_reached(id);
        }
        if let Some(peer) = self.peers.members.get(&id).map(|member| member.number) {
            self.connected.send_if_modified(|peers| if connected { peers.insert(peer) } else { peers.remove(&peer) });
        }
    }

    fn dial_missing(&mut self) {
        for &id in self.peers.members.keys() {
            if id != *self.swarm.local_peer_id()
                && !self.swarm.is_connected(&id)
                && let Some(addresses) = self.addresses.due(&id, Instant::now())
                // From our listening port, two members dialling each other at once would both act as the dialler.
                && let Err(error) = self.swarm.dial(DialOpts::peer_id(id).addresses(addresses).allocate_new_port().build())
            {
                tracing::debug!(%id, %error, "not dialled");
            }
        }
    }
}
