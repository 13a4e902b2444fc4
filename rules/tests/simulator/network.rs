//! Carries attestations between validators, with loss, delay, duplication and partitions.

use std::collections::BTreeSet;

use quorate_proto::Attestation;
use quorate_rules::duties::Input;
use rand::RngExt;

use crate::{
    events::Event,
    hazards::Hazard,
    project::NETWORK_ID,
    signatures::Signatures,
    sim::{Sim, secs},
};

impl Sim {
    pub fn can_reach(&self, from: u32, to: u32) -> bool {
        let (from_node, to_node) = (self.node(from), self.node(to));
        from != to && from_node.is_up() && to_node.is_up() && from_node.is_cut_off == to_node.is_cut_off
    }

    /// These then reach each other, and nobody else.
    pub fn cut_off(&mut self, members: BTreeSet<u32>) {
        self.members().for_each(|member| self.node_mut(member).is_cut_off = members.contains(&member));
        self.topology += 1;
    }

    pub fn gossip(&mut self, set_id: u64, attestation: Attestation) {
        self.published += 1;
        self.send(set_id, attestation, |_| true);
    }

    pub fn send(&mut self, set_id: u64, attestation: Attestation, is_meant: impl Fn(u32) -> bool) {
        let (set, from) = (self.set(set_id), self.number_of(set_id, attestation.signer));
        if self.signatures == Signatures::Real {
            // Every receiver would read the same bytes alike, so they are read once.
            let wire = attestation.encode(NETWORK_ID, set, self.node(from).keys.identity.node_key(), self.now);
            assert_eq!(Attestation::authenticate(&wire, NETWORK_ID, set), Ok(attestation));
        }
        for to in self.members().filter(|&to| to != from && is_meant(to)) {
            if self.node(to).process.is_none() {
                continue;
            }
            if !self.can_reach(from, to) {
                self.hazards.met(Hazard::Partition);
                continue;
            }
            for _ in 0..=u32::from(self.meets(self.weather.duplication, Hazard::Duplication)) {
                if !self.meets(self.weather.loss, Hazard::Loss) {
                    let delay = self.rng.random_range(1..=self.weather.longest_delay);
                    if delay > secs(1) {
                        self.hazards.met(Hazard::DelayPastAResend);
                    }
                    self.after(delay, Event::Heard { to, set_id, attestation });
                }
            }
        }
    }

    /// Tells a validator of the peers that came and went.
    pub fn update_peers(&mut self, me: u32) {
        let topology = self.topology;
        if self.process(me).is_none_or(|process| std::mem::replace(&mut process.topology, topology) == topology) {
            return;
        }
        for peer in self.members() {
            let is_reachable = self.can_reach(me, peer);
            let Some(process) = self.process(me) else { return };
            if std::mem::replace(&mut process.peers[peer as usize], is_reachable) != is_reachable {
                self.feed(me, if is_reachable { Input::PeerJoined(peer) } else { Input::PeerLeft(peer) });
            }
        }
    }
}
