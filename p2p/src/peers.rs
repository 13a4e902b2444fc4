//! Who the members are, and where to dial them.

use std::collections::HashMap;

use libp2p::{Multiaddr, PeerId, identity, multiaddr::Protocol};
use quorate_proto::{ValidatorSet, ed25519::PublicKey};

use crate::P2pError;

/// `None` if the key is not a point on the curve.
pub fn peer_id(key: &PublicKey) -> Option<PeerId> {
    let key = identity::ed25519::PublicKey::try_from_bytes(key.as_slice()).ok()?;
    Some(identity::PublicKey::from(key).to_peer_id())
}

pub(crate) struct Peers {
    /// By index in the set.
    pub ids: Vec<PeerId>,
    pub indexes: HashMap<PeerId, u32>,
    pub addresses: HashMap<PeerId, Vec<Multiaddr>>,
}

impl Peers {
    pub fn new<'a>(set: &ValidatorSet, listed: impl Iterator<Item = &'a String>) -> Result<Self, P2pError> {
        let ids: Option<Vec<_>> = set.node_keys().iter().map(peer_id).collect();
        let ids = ids.ok_or_else(|| P2pError::Setup("a validator's Ed25519 key is not usable".into()))?;
        let indexes: HashMap<_, _> = ids.iter().copied().zip(0..).collect();
        let mut addresses: HashMap<_, Vec<_>> = HashMap::new();
        for text in listed {
            let address: Multiaddr = text.trim().parse().unwrap_or(Multiaddr::empty());
            match address.iter().last() {
                Some(Protocol::P2p(id)) if indexes.contains_key(&id) => addresses.entry(id).or_default().push(address),
                _ => return Err(P2pError::PeerAddress(text.clone())),
            }
        }
        Ok(Self { ids, indexes, addresses })
    }
}
