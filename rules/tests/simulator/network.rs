//! Carries attestations between validators, with loss, delay, duplication and partitions.

use std::collections::BTreeSet;

use quorate_proto::Attestation;
use quorate_rules::duties::Input;
use rand::RngExt;

use crate::{
    project::NETWORK_ID,
    sim::{Event, Sim},
};

impl Sim {
    pub fn can_reach(&self, from: u32, to: u32) -> bool {
        let is_up = |member| self.liars.contains_key(&member) || self.node(member).process.is_some();
        from != to && is_up(from) && is_up(to) && self.cut_off.contains(&from) == self.cut_off.contains(&to)
    }

    pub fn gossip(&mut self, set_id: u64, attestation: Attestation) {
        let (set, from) = (self.set(set_id), self.number_of(set_id, attestation.signer));
        let wire = attestation.encode(NETWORK_ID, &set, self.node(from).identity.node_key(), self.now);
        // Every receiver would read the same bytes alike, so they are read once.
        let heard = Attestation::authenticate(&wire, NETWORK_ID, &set).unwrap();
        for to in self.honest() {
            let copies = 1 + u32::from(self.chance(self.weather.duplication));
            for _ in 0..copies {
                if self.can_reach(from, to) && !self.chance(self.weather.loss) {
                    let delay = self.rng.random_range(1..=self.weather.longest_delay);
                    self.after(delay, Event::Heard { to, set_id, attestation: heard });
                }
            }
        }
    }

    /// Tells a validator of the peers that came and went.
    pub fn update_peers(&mut self, me: u32) {
        let reachable: BTreeSet<u32> = self.members().filter(|&peer| self.can_reach(me, peer)).collect();
        let Some(process) = &mut self.node_mut(me).process else { return };
        let before = std::mem::replace(&mut process.peers, reachable.clone());
        before.difference(&reachable).for_each(|&peer| self.feed(me, Input::PeerLeft(peer)));
        reachable.difference(&before).for_each(|&peer| self.feed(me, Input::PeerJoined(peer)));
    }
}
