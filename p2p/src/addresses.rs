//! Where and when to dial. Addresses come only from the operator's files, never from peers.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use libp2p::{Multiaddr, PeerId, multiaddr::Protocol};

use crate::P2pError;

pub(crate) const FIRST_REDIAL: Duration = Duration::from_millis(500);
const SLOWEST_REDIAL: Duration = Duration::from_secs(8);
/// For an address at which another identity answers. If the member returns there sooner, it dials us.
const SET_ASIDE: Duration = Duration::from_secs(600);

/// Also of those who are not members yet, or any more.
pub(crate) struct Addresses(HashMap<PeerId, Entry>);

#[derive(Default)]
struct Entry {
    /// Each with the time until which it is set aside.
    addresses: Vec<(Multiaddr, Option<Instant>)>,
    /// When to dial next, and the pause that led there.
    redial: Option<(Instant, Duration)>,
}

impl Addresses {
    pub fn new<'a>(listed: impl Iterator<Item = &'a String>) -> Result<Self, P2pError> {
        let mut entries = HashMap::<_, Entry>::new();
        for text in listed {
            let address: Multiaddr = text.trim().parse().unwrap_or(Multiaddr::empty());
            match address.iter().last() {
                Some(Protocol::P2p(id)) => entries.entry(id).or_default().addresses.push((address, None)),
                _ => return Err(P2pError::PeerAddress(text.clone())),
            }
        }
        Ok(Self(entries))
    }

    /// The addresses to dial now, if it is the peer's time. Each dial doubles the pause before the next.
    pub fn due(&mut self, id: &PeerId, now: Instant) -> Option<Vec<Multiaddr>> {
        let entry = self.0.get_mut(id).filter(|entry| entry.redial.is_none_or(|(due, _)| due <= now))?;
        let pause = entry.redial.map_or(FIRST_REDIAL, |(_, pause)| SLOWEST_REDIAL.min(pause * 2));
        entry.redial = Some((now + pause, pause));
        let usable = entry.addresses.iter().filter(|(_, aside)| aside.is_none_or(|until| until <= now));
        Some(usable.map(|(address, _)| address.clone()).collect::<Vec<_>>()).filter(|usable| !usable.is_empty())
    }

    pub fn on_reached(&mut self, id: PeerId) {
        self.0.entry(id).and_modify(|entry| entry.redial = None);
    }

    /// A dial ends at the first address that answers, so a wrong one could hide a right one for ever.
    pub fn set_aside(&mut self, id: &PeerId, wrong: &Multiaddr, now: Instant) {
        let listed = self.0.get_mut(id).into_iter().flat_map(|entry| &mut entry.addresses);
        listed.filter(|(address, _)| address == wrong).for_each(|(_, aside)| *aside = Some(now + SET_ASIDE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dials_back_off_and_a_wrong_address_is_tried_again_after_ten_minutes() {
        let (id, start) = (crate::peer_id(&Default::default()).unwrap(), Instant::now());
        let listed = [1, 2].map(|port| format!("/ip4/127.0.0.1/tcp/{port}/p2p/{id}"));
        let mut addresses = Addresses::new(listed.iter()).unwrap();
        addresses.set_aside(&id, &listed[0].parse().unwrap(), start);
        let mut dialled_at = |millis| Some((millis, addresses.due(&id, start + Duration::from_millis(millis))?.len()));
        let dials: Vec<_> = (0..25_000).step_by(100).chain([599_000, 607_000]).filter_map(&mut dialled_at).collect();
        let times = [0, 500, 1500, 3500, 7500, 15_500, 23_500, 599_000];
        assert_eq!(dials, [times.map(|millis| (millis, 1)).as_slice(), &[(607_000, 2)]].concat());
    }
}
