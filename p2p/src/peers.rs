//! Who the members are, and where to dial them.

use std::collections::HashMap;

use libp2p::{Multiaddr, PeerId, identity, multiaddr::Protocol};
use quorate_proto::ed25519::PublicKey;

use crate::P2pError;

/// `None` if the key is not a point on the curve.
pub fn peer_id(key: &PublicKey) -> Option<PeerId> {
    let key = identity::ed25519::PublicKey::try_from_bytes(key.as_slice()).ok()?;
    Some(identity::PublicKey::from(key).to_peer_id())
}

#[derive(Default)]
pub(crate) struct Peers {
    /// Those who may connect, by their numbers.
    pub ids: HashMap<u32, PeerId>,
    pub numbers: HashMap<PeerId, u32>,
    /// Also of those who are not members yet, or any more.
    pub addresses: HashMap<PeerId, Vec<Multiaddr>>,
}

impl Peers {
    pub fn new<'a>(listed: impl Iterator<Item = &'a String>) -> Result<Self, P2pError> {
        let mut peers = Self::default();
        for text in listed {
            let address: Multiaddr = text.trim().parse().unwrap_or(Multiaddr::empty());
            match address.iter().last() {
                Some(Protocol::P2p(id)) => peers.addresses.entry(id).or_default().push(address),
                _ => return Err(P2pError::PeerAddress(text.clone())),
            }
        }
        Ok(peers)
    }

    pub fn admit(&mut self, members: &[(u32, PublicKey)]) {
        self.ids = members.iter().filter_map(|(number, key)| Some((*number, peer_id(key)?))).collect();
        self.numbers = self.ids.iter().map(|(&number, &id)| (id, number)).collect();
    }
}
